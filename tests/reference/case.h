/* A generated case: rules and traffic, in a form that owes nothing to the engine's. */
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdio.h>

#include "test.h"

enum { MAX_RULES = 48, MAX_CHAINS = 2, MAX_OPTIONS = 4, MAX_WORDS = 40, MAX_WORD = 20 };
enum { MAX_FLOWS = 6, MAX_PACKETS = 16384, MAX_STREAM = 1 << 17 };

/* Only the last flowbit is ever unset. */
enum { FLOWBITS = 3, UNSET_FLOWBIT = FLOWBITS - 1 };

/* Traffic comes in bouts, with a pause between. A short period ends in the pause; a long one outlasts it. */
enum { SHORT_SECONDS = 10, PAUSE_SECONDS = 100, LONG_SECONDS = 1000 };

enum side { CLIENT, SERVER, SIDES };
enum { HTTP_PORT = 80, OTHER_PORT = 7777, FIRST_CLIENT_PORT = 40000, CLIENTS = 2 };

enum ref_dialect { SURICATA, SNORT2, SNORT3, REF_DIALECTS };
enum ref_action { ALERT, DROP, PASS };

enum ref_buffer {
	PAYLOAD,
	METHOD,
	URI,
	SNORT_URI,
	RAW_URI,
	STATUS,
	HOST,
	USER_AGENT,
	COOKIE,
	HEADERS,
	RAW_HEADERS,
	FILE_DATA,
	SNORT_FILE_DATA,
	REQUEST_BODY,
	RESPONSE_BODY,
	CLIENT_BODY,
	RAW_BODY,
	REF_BUFFERS,
};

enum part { START_LINE, HEADER_LINES, BODY };

static inline enum part part_of(enum ref_buffer buffer)
{
	return buffer >= FILE_DATA ? BODY : buffer >= HOST ? HEADER_LINES : START_LINE;
}

static inline bool is_body(enum ref_buffer buffer)
{
	return part_of(buffer) == BODY;
}

struct ref_option {
	enum { CONTENT, PCRE, ISDATAAT } kind;
	bool is_negated, is_relative, nocase, endswith;
	int skip;      /* offset or distance; isdataat's number */
	unsigned room; /* depth or within; 0 for none */
	char text[3 * MAX_WORD + 16];
	char sample[3 * MAX_WORD + 16]; /* bytes that `text` matches */
	pcre2_code *regex;
};

/* The options on one buffer. */
struct chain {
	enum ref_buffer buffer;
	unsigned count;
	struct ref_option options[MAX_OPTIONS];
};

struct ref_filter {
	enum { UNFILTERED, LIMIT, EVERY, BOTH, DETECTION_FILTER, RATE_FILTER, SUPPRESS } kind;
	enum { BY_SRC, BY_DST, BY_BOTH, BY_RULE, BY_FLOW, BY_EITHER } track;
	unsigned count, seconds, timeout;
	enum ref_action new_action;
	unsigned client;   /* whose address is suppressed; 0 for all */
	bool is_line;	   /* in threshold.config, not in the rule */
	bool replaces_own; /* the rule has a threshold too, which the line overrides */
};

struct ref_rule {
	enum ref_dialect dialect;
	enum ref_action action;
	bool is_udp, noalert, is_established;
	bool from[SIDES];
	unsigned client, port; /* 0 for any */
	unsigned chain_count;
	struct chain chains[MAX_CHAINS]; /* a body comes last */
	enum { NO_TEST, ISSET, ISNOTSET } test;
	enum { NO_WRITE, SET, UNSET } write;
	unsigned tested_bit, written_bit;
	struct ref_filter filter;
};

/* A rule's sid is its index plus one. */
struct ref_rules {
	unsigned count, word_count;
	struct ref_rule rules[MAX_RULES];
	char words[MAX_WORDS][MAX_WORD + 1];
	size_t stream_window, body_window;
};

static inline enum ref_buffer last_buffer(const struct ref_rule *rule)
{
	return rule->chains[rule->chain_count - 1].buffer;
}

static inline bool is_anchored(const struct ref_rule *rule)
{
	const struct ref_option *first = rule->chains[0].options;
	return last_buffer(rule) == PAYLOAD && (first->skip || first->room);
}

/* It stands in for the rule's port. */
static inline bool has_service(const struct ref_rule *rule)
{
	return rule->dialect != SURICATA && last_buffer(rule) != PAYLOAD;
}

static inline bool can_drop(const struct ref_rule *rule)
{
	return rule->action == DROP || (rule->filter.kind == RATE_FILTER && rule->filter.new_action == DROP);
}

struct bytes {
	size_t len;
	uint8_t data[MAX_STREAM];
};

struct ref_flow {
	enum { RAW_TCP, HTTP, UDP } kind;
	unsigned client, port;
	struct bytes sent[SIDES];
};

struct ref_packet {
	enum { SYN, SYN_ACK, ACK, DATA, FIN, PAUSE /* no packet: all flows end, and time passes */ } kind;
	unsigned flow;
	enum side side;
	size_t offset, len; /* in what its side sends */
	size_t acked;	    /* of what the other side sends */
};

/* Its last packet is a PAUSE. */
struct traffic {
	unsigned flow_count, packet_count;
	struct ref_flow flows[MAX_FLOWS];
	struct ref_packet packets[MAX_PACKETS];
};

static inline bool one_in(uint64_t *seed, unsigned count)
{
	return !random_below(seed, count);
}

#define PICK(seed, ...)                                                                                      \
	(((const int[]){ __VA_ARGS__ })[random_below(seed, COUNT_OF(((int[]){ __VA_ARGS__ })))])

void rules_make(struct ref_rules *rules, uint64_t seed);
void rules_free(struct ref_rules *rules);
void traffic_make(struct traffic *traffic, const struct ref_rules *rules, uint64_t seed);

void print_rules(FILE *out, const struct ref_rules *rules, enum ref_dialect dialect);
void print_threshold_config(FILE *out, const struct ref_rules *rules);
void print_packet(FILE *out, const struct traffic *traffic, const struct ref_packet *packet);
