/*
 * A compiled rule set. Each rule has one fast pattern: the cheapest test that can rule it out. Fast patterns
 * are gathered into filters, one for each place that bytes come from. Rules are named by their index in the
 * list.
 */
#pragma once

#include <netinet/in.h>

#include "compile/coverage.h"
#include "mspm/mspm.h"

enum matcher { MATCHER_HASH, MATCHER_AVX2, MATCHER_PORTABLE, MATCHER_HYPERSCAN, MATCHER_NONE };
enum transport { TRANSPORT_TCP, TRANSPORT_UDP, TRANSPORT_OTHER, TRANSPORTS };

/*
 * More of a rule's bytes, which must lie close to its floating pattern: the rest of that content, or one tied
 * to it by `within`. Looking for them there and then spares most pending rules, and most gathering of
 * windows.
 */
struct secondary {
	struct pattern pattern; /* of length 0 for none */
	int16_t from,
		to; /* it lies wholly between these, counted from the end of the fast pattern's pattern */
};

/* A rule that no literal fast patterns, with what can be tested without touching the rule. */
struct precheck {
	uint32_t rule, needs_bit;
	uint32_t min_dsize, max_dsize;
	uint8_t tcp_flags_mask, tcp_flags;
	int16_t icmp_type, ip_proto;
};

struct prechecks {
	struct precheck *items;
	uint32_t count;
};

struct filter {
	struct mspm *floating; /* may be shared with other filters, so that bytes are scanned once for all */
	uint32_t *pattern_start; /* each pattern's first index in `pattern_rules`, and one more */
	struct pattern_rule {
		uint32_t rule;
		struct secondary secondary;
	} * pattern_rules;
	struct anchored *anchored;
	struct prechecks always;
	struct prechecks by_flowbit; /* by `needs_bit` */
};

enum group_part { PART_PACKET = 1, PART_PAYLOAD = 2 };

/* A packet meets these groups, and the parts of each take two bits of a byte, in this order. */
enum { GROUP_ANY, GROUP_SERVICE, GROUP_CLIENT_PORT, GROUP_SERVER_PORT, MAX_GROUPS, EVERY_GROUP = 0x55 };

/* The rules for one direction of some class of flows. */
struct group {
	struct filter packet; /* those that need no payload; only prechecks */
	struct filter payload;
};

/* Rules that test only addresses, by the ranges of their narrower side. */
struct address_index {
	struct address_entry {
		address_t first, last;
		address_t max_last; /* the greatest `last` up to here */
		uint32_t rule;
	} * entries;
	size_t count;
	bool has_v6;
	uint64_t *occupied; /* a bit for each IPv4 /20 that some entry touches */
	struct broad_rule {
		uint32_t rule;
		int16_t ip_proto; /* -1 for any */
	} * broad;		  /* rules whose addresses are too many to go by */
	size_t broad_count;
};

/* How one protocol's fields meet the rules. */
struct service_rules {
	bool has_bodies;      /* that some rule reads */
	uint64_t bodies;      /* fields of some rule that are FIELD_STREAM */
	uint64_t passing;     /* fields of a client that some pass rule reads */
	uint64_t body_window; /* `detect.body-window`, or what its longest rule needs */
	uint64_t lists;	      /* fields that are FIELD_LIST */
	uint64_t filtered[2]; /* fields that have a filter, by direction */
	/* Those filters again, side by side in the order of their fields, since a message goes through all.
	 */
	struct field_filter {
		struct filter filter;
		const struct buffer *buffer;
	} * filters[2];
	uint32_t first_filter[2][MAX_PROTOCOL_FIELDS + 1];
	int8_t *field_of; /* by buffer id; -1 if the protocol lacks it */
};

enum { MAX_RULE_MAPS = 8, MAX_QUIET_LITERALS = 32 };
#define NO_RULE UINT32_MAX

/* An earlier rule set, which flows that have been idle since may still refer to. */
struct rule_map {
	uint16_t generation;
	bool has_same_rules; /* in force, so only a candidate has come or gone */
	size_t rule_count;
	uint32_t *new_ids; /* for each of its rules, the same rule in this set, or NO_RULE */
};

/* Which of a rule's possible fast patterns it has, so that the next rule set can choose the same. */
struct chosen {
	uint32_t number; /* from 1; 0 for none */
	float score;
};

struct ruleset {
	struct rule_list *list;
	const struct rule *rules; /* the list's */
	uint16_t generation; /* never 0; tells a flow that its groups and pending lists are of other rules */
	bool unfiltered;
	uint64_t snort_services; /* protocols that Snort recognises too */
	uint64_t http_services;
	uint32_t *quiet_literals; /* by rule */
	struct chosen *chosen;	  /* by rule */
	struct coverage coverage;
	uint64_t verdicts_read;		/* `may_read` of the raw and header rules that do not just alert */
	const struct rule **long_rules; /* raw ones that state more than `stream.window`, the longest first */
	size_t long_rule_count;
	struct address_index addresses;
	struct group any[TRANSPORTS][2];
	struct group with_bodies[2]; /* any[TRANSPORT_TCP] again, with a matcher that bodies share */
	struct group (*by_service)[2];
	struct group (*by_port)[2]; /* number 0 is empty */
	size_t port_group_count;
	/* Which parts each of these groups has: most have few, and these bytes stay in the cache. */
	uint8_t any_parts[TRANSPORTS][2], service_parts[MAX_PROTOCOLS][2], (*port_parts)[2];
	uint8_t unusual_parts; /* that they may also have, for TCP flags other than ACK and PSH */
	uint16_t (
		*port_group_of)[2][UINT16_MAX + 1]; /* by TCP or UDP, then the port's owner as a direction */
	struct filter (*by_buffer)[2];
	struct event_rule {
		uint32_t rule, event;
	} * event_rules; /* those with `decode-event` or `stream-event` */
	size_t event_rule_count;
	uint8_t audits; /* AUDIT_ bits that they need */
	struct filter replacers;
	bool has_replacers;
	struct service_rules *services;
	/* By protocol: the fields that some rule reads. */
	uint64_t wanted[MAX_PROTOCOLS], wanted_but_bodies[MAX_PROTOCOLS];
	uint64_t wanted_in_force[MAX_PROTOCOLS]; /* without a candidate's rules */
	struct mspm **matchers;			 /* every filter's `floating` */
	size_t matcher_count;
	struct pool pool;			  /* has all that packets are led through */
	struct rule_map rule_maps[MAX_RULE_MAPS]; /* the latest first */
};

struct field_filters {
	const struct field_filter *first, *end;
};

static ALWAYS_INLINE struct field_filters service_filters(const struct service_rules *rules,
							  enum direction direction, unsigned field)
{
	const uint32_t *first = &rules->first_filter[direction][field];
	const struct field_filter *filters = rules->filters[direction];
	return filters ? (struct field_filters){ filters + first[0], filters + first[1] }
		       : (struct field_filters){ 0 };
}

static inline bool buffer_is_stream(const struct buffer *buffer)
{
	return buffer->source == SOURCE_FIELD && field_row(buffer->field)->kind == FIELD_STREAM;
}

/* How far apart the rule's contents may lie, where that of any rule is `window`. */
static inline uint64_t rule_window(const struct rule *rule, uint64_t window)
{
	return UNLIKELY(rule->span > window) ? window + rule->span : window;
}

static inline bool rule_needs_service(const struct rule *rule)
{
	return rule->services && !(rule->flags & RULE_SERVICE_OR_PORTS);
}

static inline uint8_t ruleset_parts(const struct ruleset *ruleset, enum transport transport, unsigned service,
				    const uint16_t port_groups[2], enum direction direction)
{
	return ruleset->any_parts[transport][direction] |
	       ruleset->service_parts[service][direction] << 2 * GROUP_SERVICE |
	       ruleset->port_parts[port_groups[TO_SERVER]][direction] << 2 * GROUP_CLIENT_PORT |
	       ruleset->port_parts[port_groups[TO_CLIENT]][direction] << 2 * GROUP_SERVER_PORT;
}

static inline bool literal_is_quiet(const struct ruleset *ruleset, uint32_t rule, size_t literal)
{
	return literal < MAX_QUIET_LITERALS && ruleset->quiet_literals[rule] & BIT(literal);
}

static inline enum transport transport_of(int ip_proto)
{
	return ip_proto == IPPROTO_TCP	 ? TRANSPORT_TCP
	       : ip_proto == IPPROTO_UDP ? TRANSPORT_UDP
					 : TRANSPORT_OTHER;
}

/* Both are by the port's owner. */
static inline void ruleset_port_groups(const struct ruleset *ruleset, enum transport transport,
				       const uint16_t ports[2], uint16_t groups[2])
{
	for (unsigned owner = 0; owner < 2 && transport != TRANSPORT_OTHER; owner++)
		groups[owner] = ruleset->port_group_of[transport][owner][ports[owner]];
}

/* NULL if that generation is too old. */
const struct rule_map *ruleset_rule_map(const struct ruleset *ruleset, uint16_t generation);

void address_index_prefetch(const struct address_index *index, address_t address);
/* Returns whether it found any. */
bool address_index_lookup(const struct address_index *index, address_t address, anchored_found_fn *found,
			  void *user);
