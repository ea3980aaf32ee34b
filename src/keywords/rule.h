/* The one form that rules of all three dialects take. Nothing here changes once it is loaded. */
#pragma once

#include <stdio.h>

#include "protocol/protocol.h"

/* Sorted, disjoint, inclusive. Equal sets are one object, so pointers can be compared. */
struct address_set {
	size_t count;
	struct address_range {
		address_t first, last;
	} * ranges;
};

struct port_set {
	size_t count;
	struct port_range {
		uint16_t first, last;
	} * ranges;
};

/* The range that holds the address, or NULL. */
const struct address_range *address_set_find(const struct address_set *set, address_t address);
/* NULL is `any`. */
bool address_set_has(const struct address_set *set, address_t address);
bool port_set_has(const struct port_set *set, uint16_t port);

enum buffer_source {
	SOURCE_PAYLOAD, /* the packet's payload, or the raw TCP stream */
	SOURCE_FIELD,	/* a protocol's field */
	SOURCE_MATCH,	/* made by the keywords themselves: packet headers, base64_data */
};

struct transform;

/* What options read. Equal buffers are one object. */
struct buffer {
	unsigned id; /* index in the rule list's `buffers` */
	enum buffer_source source;
	unsigned field;
	const char *parameter;
	const struct transform *transforms; /* NULL for none */
	const char *name;
	bool may_be_absent; /* if the message lacks the field, its view has no data */
};

#define LITERAL_ANYWHERE UINT32_MAX

/* Bytes that a buffer must hold, after its transforms, for the rule to match: from a content or a pcre. */
struct literal {
	const struct buffer *buffer; /* never SOURCE_MATCH */
	const uint8_t *bytes;
	uint32_t len;
	uint32_t first,
		last; /* where it may start, with relative chains worked through; or 0, LITERAL_ANYWHERE */
	uint16_t min_gap, max_gap; /* `is_tied`: bytes from the end of the literal before it to its start */
	bool follows;		   /* it must lie after the literal before it */
	bool is_tied;
	bool nocase;
	bool at_end;	   /* it must end the buffer */
	bool fast_pattern; /* the author's hint */
};

enum action { ACTION_PASS, ACTION_DROP, ACTION_REJECT, ACTION_ALERT };

extern const char *const action_words[];

enum rule_flag {
	RULE_NO_ALERT = 1 << 0,
	RULE_EITHER_WAY = 1 << 1, /* <> */
	RULE_ESTABLISHED = 1 << 2,
	RULE_NOT_ESTABLISHED = 1 << 3,
	RULE_PAYLOAD = 1 << 4,	   /* some option reads SOURCE_PAYLOAD */
	RULE_FIELDS = 1 << 5,	   /* some option reads SOURCE_FIELD */
	RULE_PACKET = 1 << 6,	   /* speaks of one packet: dsize, header tests, tcp-pkt, no_stream */
	RULE_STREAM_ONLY = 1 << 7, /* tcp-stream, only_stream */
	RULE_ANCHORED = 1 << 8,	   /* a payload option counts from the buffer's start or needs its size */
	RULE_END_SENSITIVE =
		1 << 9, /* more bytes can undo a match: negations, endswith, bsize, isdataat:!, $ */
	RULE_ADDRESSES_ONLY =
		1 << 10,	    /* tests only the header, so it runs once for each direction of a flow */
	RULE_READS_STATE = 1 << 11, /* tests flowbits, flowint or xbits */
	RULE_WRITES_STATE = 1 << 12,
	RULE_REJECT_SENDER = 1 << 13,
	RULE_REJECT_RECEIVER = 1 << 14,
	RULE_SERVICE_OR_PORTS =
		1 << 15, /* Snort: `services` replace the ports on a flow that has a service */
	RULE_BYPASS = 1 << 16,
	RULE_REPLACES = 1 << 17,
	RULE_SERVICE_ONLY =
		1 << 18, /* app-layer-protocol with no buffer: runs once a direction, when probed */
	RULE_RATE_FILTERED = 1 << 19, /* a rate_filter may turn its action into drop, reject or pass */
	RULE_ENFORCES = 1 << 20,  /* it can drop, or sets a flowbit for one that can; known once compiled */
	RULE_LOGS_PASS = 1 << 21, /* it has the keyword `alert` */
	RULE_ADDRESS_SETS = 1 << 22, /* it looks its addresses up in a dataset, or by iprep or geoip */
	RULE_READS_XBITS = 1 << 23,
};

/* A few rules take two to run. The second has the first's text and sid, and is not counted or listed. */
enum rule_part {
	PART_MAIN,
	PART_REQUEST, /* of a `=>` rule: it marks the transaction, and the main part tests the response */
	PART_NO_FILE, /* of `file.data; absent:or_else`: it matches a message that has no file */
};

/* In a set that has a candidate's rules beside those in force. */
enum only_in { IN_BOTH_SETS, ONLY_IN_FORCE, ONLY_IN_CANDIDATE };

struct rule_program;

struct rule {
	/* The header stage, which detect/ tests. match_rule() tests the rest. */
	uint32_t flags;
	uint8_t directions; /* ON_ bits, from `flow` and from the fields it reads */
	uint8_t ip_version; /* 0 for both */
	int16_t ip_proto;   /* -1 for any; IPPROTO_ICMP stands for ICMPv6 too */
	uint64_t services;  /* bits of the protocol table; 0 for any */
	const struct port_set *source_ports, *destination_ports;
	const struct address_set *sources, *destinations;

	/* What the options imply, so that detect/ can rule it out early. match_rule() still tests these. */
	uint32_t min_dsize, max_dsize;	   /* 0 and UINT32_MAX if free */
	uint8_t tcp_flags_mask, tcp_flags; /* flags & mask must equal */
	int16_t icmp_type;		   /* -1 if free */
	int16_t only_ip_proto;		   /* from `ip_proto`; -1 if free */
	uint32_t needs_bit;		   /* a flowbit that must be set, or 0 */
	uint8_t packet_event;		   /* enum packet_event: one that the packet must have, or 0 */
	uint8_t audits;			   /* AUDIT_ bits of all the events that it names */
	uint8_t only_in;		   /* enum only_in */
	uint64_t may_read;		   /* state_sign() of each flowbit, flowint or xbit that it tests */
	uint64_t may_write;		   /* state_sign() of each flowbit, flowint or xbit that it writes */
	uint32_t span; /* the distances that it states within one stream or body, added up */
	struct literal *literals;
	size_t literal_count;
	const struct buffer **buffers; /* each SOURCE_PAYLOAD and SOURCE_FIELD buffer it reads, once */
	size_t buffer_count;

	struct rule_program *program;

	enum action action;
	enum dialect dialect;
	uint32_t gid, sid, rev, priority;
	uint16_t node;			   /* of the policy graph; 0 without one */
	uint32_t tag_packets, tag_seconds; /* `tag`: how much more of the flow to log */
	uint8_t target;			   /* 0, or 1 for src_ip, 2 for dest_ip */
	uint8_t part;			   /* enum rule_part */
	const char *message, *classtype, *category;
	struct rule_metadata {
		const char *key, *value;
	} * metadata;
	size_t metadata_count;
	const char *text, *file;
	unsigned line;
};

/* Whether a match can drop or pass anything. */
static inline bool rule_has_verdict(const struct rule *rule)
{
	return rule->action != ACTION_ALERT || rule->flags & RULE_RATE_FILTERED;
}

/* Whether it has a threshold, a detection filter or a rate filter. */
bool rule_counts_matches(const struct rule *rule);

static inline uint64_t state_sign(uint32_t id)
{
	return BIT(id % 64);
}

enum { RULE_DIGEST_CHARS = 64, MAX_RULE_SPAN = 4 << 20 };

/* In the order of evaluation: by action, then writers of a flowbit before its readers, then by priority. */
struct rule_list {
	struct rule *rules;
	size_t count;
	size_t loaded; /* as users count them: the main parts */
	struct buffer **buffers;
	size_t buffer_count;
	size_t refused, disabled;
	size_t unsupported; /* of `refused`, those with a keyword that is left out on purpose */
	struct rule_refusal {
		const char *file, *reason;
		unsigned line;
		uint32_t sid;	  /* 0 if unknown */
		const char *text; /* by which a later load knows it again */
		uint16_t node;
		bool is_identified; /* it stands for the rule with `sid`, and for no other */
	} * refusals;
	struct rule_refusal *turned_off; /* `disabled` of them */
	struct rule_file {
		const char *path;
		size_t size;
		bool is_for_rules; /* and not for their classes or tuning */
	} * files;
	size_t file_count;
	char digest[RULE_DIGEST_CHARS + 1]; /* SHA-256 of the files that were read, one after another */
	struct span copy;		    /* of its rule files, if the loader was asked to keep one */
	struct rule_storage *storage;
	const struct catalog *catalog; /* the datasets that the rules use */
};
