#include "pipeline/deferred.h"

#include "pipeline/parser.h"
#include "pipeline/service.h"
#include "verdict/limit.h"

static NEVER_INLINE struct span take_deferred(struct engine *engine)
{
	struct flow *flow = engine->match.flow;
	const size_t len = flow->deferred;
	flow->deferred = flow->max_deferred = 0;
	const struct span bytes = service_recall(engine, len);
	if (bytes.len < len)
		limit_meet(&engine->verdict, LIMIT_stream_memory, COVERS_PAYLOAD);
	return bytes;
}

NEVER_INLINE void deferred_flush(struct engine *engine)
{
	const enum direction direction = engine->match.direction;
	match_set_direction(&engine->match, engine->match.flow->last_speaker - 1);
	parser_feed_stream(engine, take_deferred(engine));
	detect_set_chunk(&engine->detect, (struct span){ 0 }, NULL);
	match_set_direction(&engine->match, direction);
}

static ALWAYS_INLINE void start_deferring(struct engine *engine, struct flow *flow)
{
	const struct deferrable deferrable = engine->parse.deferrable;
	if (!deferrable.len || engine->prefilter.graph || engine->needs_of_all)
		return;
	flow->max_deferred =
		(uint8_t)min_u64(min_u64(deferrable.len, UINT8_MAX), engine->settings->stream_window);
	flow->defers_to_line_end = deferrable.ends_with_line;
}

/* Rules that pair fields with raw bytes get a look at these, if the parser gives them none. */
static NEVER_INLINE void parse_awaited(struct engine *engine, struct span bytes, bool *awaits_raw)
{
	*awaits_raw = false;
	parser_feed_stream(engine, bytes);
	struct message *message = *awaits_raw ? NULL : parser_open_message(engine);
	if (message)
		message_fields(&engine->parse, message, 0);
	trace_stage(engine->tracer, STAGE_filter);
}

ALWAYS_INLINE void deferred_parse(struct engine *engine, struct span bytes, bool may_wait)
{
	struct flow *flow = engine->match.flow;
	bool *awaits_raw = flow->storage ? &flow->storage->awaits_raw[engine->match.direction] : NULL;
	const bool is_awaited = awaits_raw && *awaits_raw;
	if (may_wait && flow->max_deferred) {
		flow->deferred += bytes.len;
		if (engine->prefilter.funnel == FUNNEL_SCANNED &&
		    !engine->prefilter.scratch.chunk_hits.count && !is_awaited)
			return;
		bytes = take_deferred(engine);
	}
	if (UNLIKELY(is_awaited)) {
		parse_awaited(engine, bytes, awaits_raw);
	} else if (flow->service && bytes.len) {
		parser_feed_stream(engine, bytes);
		if (may_wait)
			start_deferring(engine, flow);
	}
}
