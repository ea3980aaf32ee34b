#include "pipeline/needs.h"

#include "prefilter/payload.h"

unsigned needs_of_all(const struct engine *engine)
{
	bool is_watched = engine->lane || engine->audits || engine->ruleset->unfiltered;
	for (const struct tracer *tracer = engine->tracer; tracer; tracer = tracer->next)
		is_watched |= tracer->wants_every_packet;
	return is_watched ? NEEDS_WATCHER : 0;
}

static unsigned payload_needs(const struct flow *flow)
{
	const bool is_ciphertext =
		flow->flags & FLOW_ENCRYPTED && flow->service && protocols[flow->service]->skip;
	return is_ciphertext && !flow->has_readings ? NEEDS_RECORD_CHECK : NEEDS_INSPECTION;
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
		flow->needs[TO_SERVER] = flow->needs[TO_CLIENT] = (uint8_t)always;
		return;
	}
	const unsigned both = always | payload_needs(flow);
#pragma GCC unroll 2
	for (unsigned direction = 0; direction < 2; direction++)
		flow->needs[direction] =
			(uint8_t)(both | (flow_has_header_rules(flow, direction) ? NEEDS_HEADER_RULES : 0) |
				  (flow->storage ? storage_needs(flow->storage, direction) : 0));
}
