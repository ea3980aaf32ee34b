#include "pipeline/raw.h"

#include "detect/packet.h"
#include "detect/stream.h"
#include "prefilter/candidates.h"
#include "prefilter/payload.h"

static NEVER_INLINE void inspect_packet(struct engine *engine, bool is_streamed, bool has_payload)
{
	has_payload = has_payload && detect_has_time(&engine->detect, WORK_SMALL);
	if (has_payload && !is_streamed)
		counter_add(engine->counters, COUNTER_detect_raw_bytes, engine->match.packet->payload_len);
	prefilter_packet(&engine->prefilter, has_payload);
	detect_packet(&engine->detect, is_streamed);
}

ALWAYS_INLINE void raw_packet(struct engine *engine, bool is_streamed)
{
	const struct flow *flow = engine->match.flow;
	bool has_payload = engine->match.packet->payload_len && !(flow && flow->flags & FLOW_ENCRYPTED);
	if ((has_payload || prefilter_wants_headers(&engine->prefilter)) && LIKELY(!engine->fields_only))
		inspect_packet(engine, is_streamed, has_payload);
}

void raw_chunk(struct engine *engine, struct span bytes)
{
	if (UNLIKELY(engine->fields_only || !detect_has_time(&engine->detect, WORK_SMALL)))
		return;
	const bool is_payload = packet_has_payload_at(engine->match.packet, bytes);
	engine->has_seen_payload |= is_payload;
	engine->detect.chunk = bytes;
	counter_add(engine->counters, COUNTER_detect_raw_bytes, bytes.len);
	prefilter_chunk(&engine->prefilter, bytes, is_payload);
	detect_stream(&engine->detect);
}

void raw_replace(struct engine *engine)
{
	prefilter_replacers(&engine->prefilter);
	detect_replacers(&engine->detect);
}

static bool tests_what_was_set(const struct prefilter *prefilter, const struct rule *rule)
{
	const struct detect *detect = &CONTAINER_OF(prefilter, struct engine, prefilter)->detect;
	return rule->may_read & detect->written && rule_is_decisive(detect, rule);
}

NEVER_INLINE void raw_repeat(struct engine *engine, struct span bytes)
{
	const struct flow *flow = engine->match.flow;
	if (!engine->is_inline || engine->detect.pass != PASS_FIRST || !engine->match.packet ||
	    flow->flags & FLOW_ENCRYPTED)
		return;
	engine->detect.pass = PASS_REPEAT;
	engine->prefilter.admits = tests_what_was_set;
	engine->prefilter.has_seen_headers = false;
	if (flow->ip_proto == IPPROTO_TCP)
		raw_chunk(engine, bytes);
	else
		raw_packet(engine, false);
	engine->prefilter.admits = NULL;
	engine->detect.pass = PASS_FIRST;
}

NEVER_INLINE void raw_headers_first(struct engine *engine)
{
	enum direction direction = engine->match.direction;
	match_set_direction(&engine->match, engine->packet_direction);
	prefilter_packet(&engine->prefilter, false);
	detect_packet(&engine->detect, false);
	match_set_direction(&engine->match, direction);
}

void raw_service(struct engine *engine, enum direction direction)
{
	const struct flow *flow = engine->match.flow;
	const struct prechecks *rules = &engine->ruleset->by_service[flow->service][direction].packet.always;
	if (!flow->service || !rules->count || flow->service_checked & 1U << direction || engine->is_inline)
		return;
	match_set_direction(&engine->match, direction);
	candidates_from_prechecks(&engine->prefilter, rules);
	detect_service(&engine->detect);
}
