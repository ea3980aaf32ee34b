#include "pipeline/stream_sink.h"

#include "detect/stream.h"
#include "pipeline/chunk.h"
#include "pipeline/parser.h"
#include "pipeline/pipeline.h"
#include "pipeline/readings.h"
#include "verdict/limit.h"

static struct engine *engine_of(struct stream_sink *sink)
{
	return CONTAINER_OF(sink, struct engine, stream_sink);
}

static void on_data(struct stream_sink *sink, enum direction direction, struct span bytes, void *frame)
{
	match_set_direction(&engine_of(sink)->match, direction);
	pipeline_chunk(engine_of(sink), bytes, frame, false);
}

static void on_gap(struct stream_sink *sink, enum direction direction, uint64_t len)
{
	struct engine *engine = engine_of(sink);
	struct flow *flow = engine->match.flow;
	match_set_direction(&engine->match, direction);
	chunk_take_turn(engine, len);
	/* The gap has emptied a window whose bytes were waiting for the flow to be turned round. */
	if (UNLIKELY(engine->reversed_service) && flow->unparsed[direction] > len)
		limit_meet(&engine->verdict, LIMIT_stream_memory, COVERS_PAYLOAD);
	if (!(flow->flags & FLOW_PROBED))
		flow->unparsed[direction] = 0;
	parser_gap(engine, len);
	if (UNLIKELY(flow->has_readings))
		readings_gap(engine, direction, len);
}

static void on_close(struct stream_sink *sink, enum direction direction)
{
	struct engine *engine = engine_of(sink);
	match_set_direction(&engine->match, direction);
	detect_turn_end(&engine->detect);
	parser_close(engine);
	if (UNLIKELY(engine->match.flow->has_readings))
		readings_close(engine, direction);
}

static void on_stray(struct stream_sink *sink, enum direction direction)
{
	engine_of(sink)->match.is_stray = true;
}

static void on_finish(struct stream_sink *sink)
{
	flow_note_finished(engine_of(sink)->flows, engine_of(sink)->match.flow);
}

static void on_unverified(struct stream_sink *sink)
{
	engine_of(sink)->is_unverified = true;
}

static bool is_guarded(struct stream_sink *sink)
{
	return limit_drops_ambiguous(&engine_of(sink)->verdict);
}

const struct stream_sink stream_to_pipeline = {
	.data = on_data,
	.gap = on_gap,
	.close = on_close,
	.stray = on_stray,
	.finish = on_finish,
	.unverified = on_unverified,
	.is_guarded = is_guarded,
};
