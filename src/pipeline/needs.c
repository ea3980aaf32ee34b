#include "pipeline/needs.h"

#include "prefilter/payload.h"

unsigned needs_of_all(const struct engine *engine)
{
	bool is_observed = engine->lane || engine->audits || engine->ruleset->unfiltered;
	for (const struct tracer *tracer = engine->tracer; tracer; tracer = tracer->next)
		is_observed |= tracer->wants_every_packet;
	return is_observed ? NEEDS_OBSERVER : 0;
}

static unsigned segment_needs(const struct flow *flow)
{
	const bool is_ciphertext =
		flow->flags & FLOW_ENCRYPTED && flow->service && protocols[flow->service]->skip;
	return is_ciphertext && !flow->has_readings ? NEEDS_RECORD_CHECK : NEEDS_INSPECTION;
}

static unsigned datagram_needs(const struct engine *engine, const struct flow *flow, enum direction direction)
{
	if (flow->ip_proto != IPPROTO_UDP || !flow_has_one_group(flow, direction) ||
	    flow_is_unprobed(flow, direction) || engine->ruleset->has_replacers ||
	    (flow->storage && (flow->storage->flowvars || flow->storage->trial)))
		return NEEDS_INSPECTION;
	if (!flow->service)
		return NEEDS_RAW_SCAN;
	return protocols[flow->service]->skip ? NEEDS_RAW_SCAN | NEEDS_RECORD_CHECK : NEEDS_INSPECTION;
}

static unsigned storage_needs(const struct flow_storage *storage, enum direction direction)
{
	return (storage->tag_packets || storage->on_ack[!direction] ? NEEDS_VERDICT : 0) |
	       (storage->paced_until_us[direction] ? NEEDS_INSPECTION : 0) |
	       (storage->pending[!direction] ? NEEDS_TURN_END : 0);
}

ALWAYS_INLINE void needs_update(const struct engine *engine, struct flow *flow)
{
	const unsigned always =
		engine->needs_of_all | (flow->flags & FLOW_BLOCKED || flow->place ? NEEDS_VERDICT : 0);
	if (UNLIKELY(flow->flags & FLOW_DECIDED)) {
		flow->needs[TO_SERVER] = flow->needs[TO_CLIENT] =
			(uint8_t)(always | (flow->storage && flow->storage->trial ? NEEDS_VERDICT : 0));
		return;
	}
	const unsigned of_segments = flow->ip_proto == IPPROTO_TCP ? segment_needs(flow) : 0;
#pragma GCC unroll 2
	for (unsigned direction = 0; direction < 2; direction++)
		flow->needs[direction] =
			(uint8_t)(always |
				  (of_segments ? of_segments : datagram_needs(engine, flow, direction)) |
				  (flow_has_header_rules(flow, direction) ? NEEDS_HEADER_RULES : 0) |
				  (flow->storage ? storage_needs(flow->storage, direction) : 0));
}
