/*
 * The prefilter: bytes and fields in, candidate rules out. A rule is a candidate if its fast pattern is
 * there, or it has none, and its header fits. Any test here may pass too much, and never too little.
 *
 *   payload.c      which groups of rules a packet or a chunk of stream meets
 *   candidates.c   one group's patterns, against some bytes
 *   header.c       one rule's addresses, ports, direction and service
 */
#pragma once

#include "compile/ruleset.h"
#include "keywords/match.h"
#include "prefilter/nodes.h"

/* How far the packet has got, for the `funnel.` counters. */
enum funnel { FUNNEL_SCANNED = 1, FUNNEL_PATTERN = 2, FUNNEL_HEADER = 4, FUNNEL_OPTIONS = 8 };

/* The part whose size depends on the rule set. */
struct prefilter_scratch {
	uint32_t *candidates;
	uint64_t *is_candidate; /* a bit for each rule */
	struct hits hits;
	struct hits chunk_hits; /* of the latest chunk of stream; they serve again for body bytes within it */
};

struct prefilter {
	const struct match *match;
	const struct ruleset *ruleset;
	struct graph_hooks *graph;
	bool is_inline;
	/* Optional: narrows the candidates down further. */
	bool (*admits)(const struct prefilter *prefilter, const struct rule *rule);

	/* Of the packet. */
	uint8_t funnel;
	uint8_t unusual_parts; /* the rule set's, if the packet has unusual flags */
	bool has_seen_headers;
	bool service_is_new; /* this is the first packet of its direction since probing ended */

	uint32_t count;			  /* of candidates */
	uint64_t may_write;		  /* of the candidates together */
	const struct mspm *chunk_matcher; /* that found `chunk_hits` */
	struct prefilter_scratch scratch;
};

static inline void prefilter_begin_packet(struct prefilter *prefilter, const struct packet *packet)
{
	bool is_unusual = packet && packet->ip_proto == IPPROTO_TCP && !packet_has_usual_flags(packet);
	prefilter->funnel = 0;
	prefilter->unusual_parts = is_unusual ? prefilter->ruleset->unusual_parts : 0;
	prefilter->has_seen_headers = prefilter->service_is_new = false;
}

static ALWAYS_INLINE void prefilter_count_funnel(const struct prefilter *prefilter, struct counters *counters)
{
	unsigned funnel = prefilter->funnel;
	counter_add(counters, COUNTER_funnel_scanned, funnel & FUNNEL_SCANNED);
	if (funnel <= FUNNEL_SCANNED)
		return;
	counter_add(counters, COUNTER_funnel_pattern, !!(funnel & FUNNEL_PATTERN));
	counter_add(counters, COUNTER_funnel_header, !!(funnel & FUNNEL_HEADER));
	counter_add(counters, COUNTER_funnel_options, !!(funnel & FUNNEL_OPTIONS));
}
