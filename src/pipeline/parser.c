#include "pipeline/parser.h"

#include "detect/stream.h"
#include "flow/history.h"
#include "pipeline/begin.h"
#include "protocol/events.h"
#include "protocol/file.h"
#include "protocol/mismatch.h"
#include "protocol/worker.h"
#include "verdict/event_log.h"
#include "verdict/limit.h"

ALWAYS_INLINE struct parse *parser_prepare(struct engine *engine)
{
	const struct flow *flow = engine->match.flow;
	const enum direction direction = engine->match.direction;
	struct parse *parse = &engine->parse;
	parse->state = flow->service ? flow->parser : NULL;
	memcpy(parse->address, flow->address, sizeof parse->address);
	parse->is_mirrored = flow->is_mirrored;
	memcpy(parse->port, flow->port, sizeof parse->port);
	parse->time_us = engine->match.time_us;
	parse->ip_proto = flow->ip_proto;
	parse->service = flow->service;
	parse->direction = (uint8_t)direction;
	parse->midstream = flow->ip_proto == IPPROTO_TCP && stream_midstream(&flow->stream, direction);
	parse->is_encrypted = flow->flags & FLOW_ENCRYPTED;
	parse->limit = LIMIT_none;
	parse->hand_over = false;
	parse->next_protocol = parse->legacy = NULL;
	parse->deferrable = (struct deferrable){ 0 };
	trace_stage(engine->tracer, STAGE_protocol);
	return parse;
}

static NEVER_INLINE void set_encrypted(struct engine *engine, bool is_encrypted)
{
	struct flow *flow = engine->match.flow;
	flow->flags ^= FLOW_ENCRYPTED;
	for (unsigned direction = 0; direction < 2 && flow->ip_proto == IPPROTO_TCP; direction++) {
		match_set_direction(&engine->match, direction);
		detect_turn_end(&engine->detect);
		stream_set_encrypted(&engine->streams, &flow->stream, direction, is_encrypted);
	}
}

/* The rules in force would not have had the body decoded. */
static bool is_met_only_for_trial(const struct engine *engine)
{
	const struct parse *parse = &engine->parse;
	const bool is_of_body = parse->limit == LIMIT_http_codings ||
				parse->limit == LIMIT_http_undecodable ||
				parse->limit == LIMIT_http_inflate_ratio || parse->limit == LIMIT_mime;
	return is_of_body && !parse->records.has_anomalies &&
	       parse_files_are_for_trial(parse, engine->ruleset->services[parse->service].bodies);
}

/* Acts on what the parser has set, and turns back to the direction that it was called for. */
static ALWAYS_INLINE void parse_done(struct engine *engine, enum direction direction)
{
	if (UNLIKELY(engine->parse.limit) && !is_met_only_for_trial(engine))
		limit_note(&engine->verdict, engine->parse.limit, COVERS_FIELDS);
	if (UNLIKELY(engine->parse.is_encrypted != !!(engine->match.flow->flags & FLOW_ENCRYPTED)))
		set_encrypted(engine, engine->parse.is_encrypted);
	match_keep_direction(&engine->match, direction);
	trace_stage(engine->tracer, STAGE_filter);
}

NEVER_INLINE unsigned parser_probe(struct engine *engine, struct span bytes, bool may_grow)
{
	struct flow *flow = engine->match.flow;
	uint8_t service = 0;
	bytes.len = min_u64(bytes.len, MAX_PROBE_BYTES);
	enum probe answer = protocol_probe(parser_prepare(engine), bytes, &service);
	trace_stage(engine->tracer, STAGE_filter);
	if (answer == PROBE_NO || (answer == PROBE_MORE && (!may_grow || bytes.len == MAX_PROBE_BYTES)))
		flow->probed |= 1U << engine->match.direction;
	if (flow->probed == ON_BOTH)
		flow->flags |= FLOW_PROBED;
	if (answer == PROBE_REVERSED) {
		engine->reversed_service = service;
		engine->streams.keeps_all = true;
	}
	return answer == PROBE_YES ? service : 0;
}

void parser_check_second_side(struct engine *engine, struct span bytes)
{
	const struct flow *flow = engine->match.flow;
	struct event_sink *events = engine->verdict.events;
	const bool is_tested = parse_tests_events(&engine->parse, flow->service);
	uint8_t other;

	if (!is_tested && !events->wants_history && !(events->anomalies & BIT(ANOMALY_DETECTION)))
		return;
	const enum detection_event event = mismatch_find(parser_prepare(engine), bytes, &other);
	struct flow_history *history = flow_history(engine->flows, flow);
	if (history)
		history->sender[engine->match.direction].other_service = other;
	if (event != DETECTION_EVENTS && engine->match.packet)
		event_log_anomaly(events, ANOMALY_DETECTION, detection_events[event], engine->match.packet,
				  flow);
	if (event != DETECTION_EVENTS && is_tested)
		parse_detection_event(&engine->parse, event);
	trace_stage(engine->tracer, STAGE_filter);
}

NEVER_INLINE void parser_start(struct engine *engine, unsigned service)
{
	struct flow *flow = engine->match.flow;
	size_t size = protocols[service]->state_size;
	flow->parser = size ? arena_zalloc(engine->arena, size) : NULL;
	/* Still unprobed, so that the limit is weighed against the rules for the protocol that it hides. */
	if (size && !flow->parser)
		limit_meet(&engine->verdict, LIMIT_memory, COVERS_PAYLOAD);
	else
		flow->service = (uint8_t)service;
	flow->flags |= FLOW_PROBED;
	regroup_flow(engine);
}

void parser_finish(struct engine *engine)
{
	struct flow *flow = engine->match.flow;
	enum direction direction = engine->match.direction;
	if (!flow->service)
		return;
	if (protocols[flow->service]->finish) {
		engine->parse.is_finishing = true;
		protocols[flow->service]->finish(parser_prepare(engine));
		engine->parse.is_finishing = false;
		parse_done(engine, direction);
	}
	arena_free(engine->arena, flow->parser);
	flow->parser = NULL;
}

static NEVER_INLINE void hand_over(struct engine *engine, const char *next_protocol, void *legacy)
{
	struct flow *flow = engine->match.flow;
	enum direction direction = engine->match.direction;
	parser_finish(engine);
	if (flow_history(engine->flows, flow))
		flow_history(engine->flows, flow)->first_service = flow->service;
	flow->service = flow->probed = flow->service_checked = 0;
	flow->had_first_message = false;
	flow->flags &= ~FLOW_PROBED;
	regroup_flow(engine);
	for (unsigned service = 1; next_protocol && service < protocol_count; service++) {
		if (strcmp(protocols[service]->name, next_protocol) != 0 ||
		    !(protocols[service]->transports & ON_TCP) ||
		    engine->parse.worker->choice.off_on_tcp & BIT(service))
			continue;
		parser_start(engine, service);
		if (legacy) {
			protocols[service]->inherit(parser_prepare(engine), legacy);
			parse_done(engine, direction);
		}
		return;
	}
}

ALWAYS_INLINE struct span parser_feed(struct engine *engine, struct span bytes)
{
	const struct flow *flow = engine->match.flow;
	enum direction direction = engine->match.direction;
	while (bytes.len && flow->service) {
		size_t used = protocols[flow->service]->parse(parser_prepare(engine), bytes);
		parse_done(engine, direction);
		if (LIKELY(!engine->parse.hand_over))
			return (struct span){ 0 };
		span_take(&bytes, min_u64(used, bytes.len));
		hand_over(engine, engine->parse.next_protocol, engine->parse.legacy);
	}
	return bytes;
}

static NEVER_INLINE void feed_next_protocol(struct engine *engine, struct span bytes)
{
	struct flow *flow = engine->match.flow;
	while (bytes.len && !(flow->flags & FLOW_PROBED)) {
		flow->unparsed[engine->match.direction] = (uint32_t)bytes.len;
		unsigned service = parser_probe(engine, bytes, true);
		if (!service)
			return;
		parser_start(engine, service);
		bytes = parser_feed(engine, bytes);
	}
}

ALWAYS_INLINE void parser_feed_stream(struct engine *engine, struct span bytes)
{
	if (!engine->match.flow->service)
		return;
	bytes = parser_feed(engine, bytes);
	if (UNLIKELY(bytes.len))
		feed_next_protocol(engine, bytes);
}

void parser_gap(struct engine *engine, uint64_t len)
{
	const struct flow *flow = engine->match.flow;
	enum direction direction = engine->match.direction;
	if (flow_has_parser(flow) && protocols[flow->service]->gap) {
		protocols[flow->service]->gap(parser_prepare(engine), len);
		parse_done(engine, direction);
	}
}

void parser_close(struct engine *engine)
{
	const struct flow *flow = engine->match.flow;
	enum direction direction = engine->match.direction;
	if (flow_has_parser(flow) && protocols[flow->service]->close) {
		protocols[flow->service]->close(parser_prepare(engine));
		parse_done(engine, direction);
	}
}

struct message *parser_open_message(struct engine *engine)
{
	const struct flow *flow = engine->match.flow;
	if (!flow_has_parser(flow) || !protocols[flow->service]->open_message)
		return NULL;
	return protocols[flow->service]->open_message(parser_prepare(engine)->state, engine->match.direction);
}

NEVER_INLINE void parser_describe_alerts(struct engine *engine)
{
	struct message *message = parser_open_message(engine);
	if (message)
		descriptions_update(engine->verdict.descriptions, &engine->parse, message, false);
	trace_stage(engine->tracer, STAGE_filter);
}
