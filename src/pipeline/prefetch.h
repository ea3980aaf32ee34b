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

/*
 * A NIC puts frames into the cache. For a mapped file, each packet fetches as many bytes as it has from
 * further on. A whole burst's at once would only wait for memory, while these come during the packet's
 * inspection.
 */
static ALWAYS_INLINE void prefetch_mapped(const struct packet *packet)
{
	enum { AHEAD = 64 * KIB, STEP_BYTES = 4 * CACHE_LINE };
	if (!(packet->flags & PACKET_MAPPED))
		return;
	const uint8_t *at = packet->data + AHEAD, *end = at + packet->len;
	for (; at < end; at += STEP_BYTES)
#pragma GCC unroll 4
		for (size_t line = 0; line < STEP_BYTES; line += CACHE_LINE)
			prefetch_far(at + line);
}
