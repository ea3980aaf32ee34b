/*
 * With many flows open, each packet would wait for memory half a dozen times in a row: for its bucket, flow,
 * parser, message and windows. So a burst is swept once for each of these, and the waits of a sweep overlap.
 * Prefetching between packets instead is up to a fifth slower: each holds up what follows until its page is
 * found.
 */
#pragma once

#include "pipeline/stages.h"

/* Each packet's flow_hash() and flow_prefetch(), or 0 and NULL if it has no flow. */
struct lookups {
	uint32_t hashes[MAX_BURST];
	struct flow *flows[MAX_BURST];
};

void prefetch_burst(const struct engine *engine, const struct packet *packets, unsigned count,
		    struct lookups *lookups);
