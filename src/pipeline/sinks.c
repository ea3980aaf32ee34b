#include "pipeline/sinks.h"

#include "detect/buffers.h"
#include "detect/message.h"
#include "pipeline/evidence.h"
#include "verdict/alerts.h"
#include "verdict/effort.h"
#include "verdict/event_log.h"
#include "verdict/limit.h"

enum { MAX_PARSER_SCRATCH = 1 << 20 };

static struct engine *engine_of(const struct parse *parse)
{
	return CONTAINER_OF(parse, struct engine, parse);
}

static void on_fields(struct parse *parse, struct message *message, uint64_t fields)
{
	detect_fields(&engine_of(parse)->detect, message, fields);
}

static void on_stream(struct parse *parse, struct message *message, unsigned field, struct span bytes)
{
	if (bytes.len && parse_wants(parse, BIT(field)))
		detect_body(&engine_of(parse)->detect, message, field, bytes);
}

static void on_stream_end(struct parse *parse, struct message *message, unsigned field)
{
	detect_body_end(&engine_of(parse)->detect, message, field);
}

static void on_end(struct parse *parse, struct message *message)
{
	struct engine *engine = engine_of(parse);
	detect_message_end(&engine->detect, message);
	if (UNLIKELY(engine->verdict.alert_count))
		descriptions_update(engine->verdict.descriptions, parse, message, true);
}

static void on_log(struct parse *parse, struct message *message, const char *anomaly)
{
	struct engine *engine = engine_of(parse);
	const size_t used = engine->detect.values_used;
	if (!engine->match.real_flow)
		event_log_message(engine->verdict.events, parse, message, anomaly, engine->match.packet,
				  engine->match.flow);
	engine->detect.values_used = used;
}

static void on_log_file(struct parse *parse, struct message *message)
{
	struct engine *engine = engine_of(parse);
	const size_t used = engine->detect.values_used;
	if (!engine->match.real_flow)
		event_log_file(engine->verdict.events, parse, message, engine->match.packet,
			       engine->match.flow);
	engine->detect.values_used = used;
}

static bool sees_both_sides(const struct parse *parse)
{
	return flow_is_answered(engine_of(parse)->match.flow);
}

static bool may_go_on(struct parse *parse)
{
	return detect_has_time(&engine_of(parse)->detect, WORK_LARGE);
}

static uint8_t *scratch(struct parse *parse, size_t len)
{
	return buffers_scratch(&engine_of(parse)->detect, len > MAX_PARSER_SCRATCH ? SIZE_MAX : len);
}

const struct parse_sink parse_to_detect = {
	.fields = on_fields,
	.stream = on_stream,
	.stream_end = on_stream_end,
	.end = on_end,
	.log = on_log,
	.log_file = on_log_file,
	.sees_both_sides = sees_both_sides,
	.may_go_on = may_go_on,
	.scratch = scratch,
};

static struct verdict *verdict_of(struct detect_sink *sink)
{
	return &CONTAINER_OF(sink, struct engine, detect_sink)->verdict;
}

static void on_match(struct detect_sink *sink, const struct rule *rule, bool holds_for_flow)
{
	struct engine *engine = CONTAINER_OF(sink, struct engine, detect_sink);
	const size_t used = engine->detect.values_used;
	alerts_add(&engine->verdict, rule, holds_for_flow, &engine->parse, engine->detect.message);
	if (engine->last_match && rule->action != ACTION_PASS && rule_is_decisive(&engine->detect, rule))
		evidence_note_match(engine, rule);
	engine->detect.values_used = used;
}

static bool has_matched(struct detect_sink *sink, const struct rule *rule)
{
	return alerts_have(verdict_of(sink), rule);
}

static void on_limit(struct detect_sink *sink, enum limit limit, const struct rule *rule)
{
	if (rule)
		limit_meet_rule(verdict_of(sink), limit, rule);
	else
		limit_meet(verdict_of(sink), limit, COVERS_PAYLOAD);
}

static bool has_time(struct detect_sink *sink)
{
	return effort_check(verdict_of(sink));
}

struct detect_sink detect_to_verdict(bool is_timed)
{
	return (struct detect_sink){ on_match, has_matched, on_limit, is_timed ? has_time : NULL };
}
