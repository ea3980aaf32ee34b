#include "pipeline/chunk.h"

#include "detect/stream.h"
#include "pipeline/parser.h"
#include "pipeline/raw.h"
#include "verdict/limit.h"

static NEVER_INLINE void end_other_turn(struct engine *engine, uint64_t len)
{
	const enum direction direction = engine->match.direction;
	match_set_direction(&engine->match, !direction);
	detect_turn_end(&engine->detect);
	match_set_direction(&engine->match, direction);
	/* The window has the new bytes already, but a flowbit set just now came before them. */
	const uint64_t before = engine_window(engine)->end - min_u64(engine_window(engine)->end, len);
	struct flow_storage *storage = engine->match.flow->storage;
	struct flowbit_history *histories[] = { &storage->history,
						storage->trial ? &storage->trial->history : NULL };
	for (size_t i = 0; i < COUNT_OF(histories) && histories[i]; i++)
		histories[i]->changes[0].at[direction] =
			min_u64(histories[i]->changes[0].at[direction], before);
}

ALWAYS_INLINE void chunk_take_turn(struct engine *engine, uint64_t len)
{
	struct flow *flow = engine->match.flow;
	const enum direction direction = engine->match.direction;
	if (flow->last_speaker != 1 + direction && flow->storage && flow->storage->pending[!direction])
		end_other_turn(engine, len);
	flow_note_turn(flow, direction, len);
	if (!(flow->flags & FLOW_PROBED))
		flow->unparsed[direction] = (uint32_t)min_u64(flow->unparsed[direction] + len, UINT32_MAX);
}

ALWAYS_INLINE void chunk_check_window(struct engine *engine, size_t len)
{
	const struct window *window = engine_window(engine);
	const uint64_t depth = engine->settings->stream_window;
	/* Making room for these very bytes may have taken older ones. */
	if (UNLIKELY(window->shrunk) && window->end - window->start < len + depth + window->span)
		limit_meet(&engine->verdict, LIMIT_stream_memory, COVERS_PAYLOAD);
	if (UNLIKELY(window->end - depth <= len))
		detect_fit_windows(&engine->detect);
}

NEVER_INLINE void chunk_inspect_encrypted(struct engine *engine, struct span bytes, void *frame)
{
	parser_feed_stream(engine, bytes);
	if (engine->match.flow->flags & FLOW_ENCRYPTED) {
		counter_add(engine->counters, COUNTER_detect_encrypted_bytes, bytes.len);
		return;
	}
	struct window *window = engine_window(engine);
	window_clear(engine->streams.store, window, 0);
	window->start = window->end -= bytes.len;
	window_append(engine->streams.store, window, bytes, frame);
	raw_chunk(engine, bytes);
}
