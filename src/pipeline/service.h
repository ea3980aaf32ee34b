/* Finds out a flow's protocol, and has its rules and its parser catch up on the bytes that came before. */
#pragma once

#include "pipeline/stages.h"

void service_probe_datagram(struct engine *engine);

/* Whether a datagram with a bad checksum is parsed all the same. */
bool service_parses_damaged(struct engine *engine);

/* Whether a chunk of this length must go to service_probe_chunk() first. */
static inline bool service_is_in_doubt(const struct engine *engine, size_t len)
{
	const struct flow *flow = engine->match.flow;
	return flow_is_unprobed(flow, engine->match.direction) || engine->reversed_service ||
	       engine_window(engine)->end == len || (flow->storage && flow->storage->in_proxy_header);
}

/* Returns whether it has inspected the chunk, or put that off until the flow is turned round. */
bool service_probe_chunk(struct engine *engine, struct span bytes);
/* Turns the flow round, if a probe has asked for that. Not while its stream is delivering. */
void service_settle_direction(struct engine *engine);

/* Makes the current direction's last `len` bytes the chunk again. Any that are forgotten are a gap to the
 * parser. */
struct span service_recall(struct engine *engine, size_t len);
