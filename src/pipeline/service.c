#include "pipeline/service.h"

#include "detect/pending.h"
#include "flow/history.h"
#include "pipeline/begin.h"
#include "pipeline/parser.h"
#include "pipeline/raw.h"
#include "verdict/limit.h"

/* The last `len` bytes of the current direction, as far as the window still has them. */
static struct span recent_bytes(struct engine *engine, uint64_t len)
{
	const struct window *window = engine_window(engine);
	const struct span chunk = engine->detect.chunk;
	if (len <= chunk.len)
		return (struct span){ chunk.data + chunk.len - len, len };
	len = min_u64(min_u64(len, window->end - window->start), MAX_CHUNK);
	/* Always a copy, since the parser's calls may move the window's pieces. */
	memmove(engine->stream_scratch,
		window_read(window, window->end - len, window->end, engine->stream_scratch), len);
	return (struct span){ engine->stream_scratch, len };
}

struct span service_recall(struct engine *engine, size_t len)
{
	const struct span bytes = len ? recent_bytes(engine, len) : (struct span){ 0 };
	if (bytes.len < len)
		parser_gap(engine, len - bytes.len);
	if (bytes.len)
		detect_set_chunk(&engine->detect, bytes,
				 bytes.data == engine->stream_scratch ? NULL : engine->detect.chunk_frame);
	return bytes;
}

static void replay(struct engine *engine, uint32_t len)
{
	const struct span bytes = service_recall(engine, len);
	/* One segment may have unlocked more than can be read at once. */
	if (bytes.len == MAX_CHUNK && len > MAX_CHUNK)
		limit_meet(&engine->verdict, LIMIT_stream_memory, COVERS_PAYLOAD);
	if (!bytes.len)
		return;
	raw_chunk(engine, bytes);
	parser_feed_stream(engine, bytes);
}

/* The protocol is known at last: its rules and its parser see what came before, the other side's bytes first.
 */
static NEVER_INLINE void catch_up(struct engine *engine, unsigned service)
{
	struct match *match = &engine->match;
	enum direction direction = match->direction;
	uint32_t own = match->flow->unparsed[direction], other = match->flow->unparsed[!direction];
	parser_start(engine, service);
	if (!engine->is_inline && match->packet)
		raw_service(engine, !direction);
	if (other) {
		struct span chunk = engine->detect.chunk;
		void *frame = engine->detect.chunk_frame;
		detect_set_chunk(&engine->detect, (struct span){ 0 }, NULL);
		match_set_direction(match, !direction);
		replay(engine, other);
		detect_set_chunk(&engine->detect, chunk, frame);
	}
	match_keep_direction(match, direction);
	replay(engine, own);
}

/* Returns the service that asked for it. */
static NEVER_INLINE unsigned turn_round(struct engine *engine)
{
	struct flow *flow = engine->match.flow;
	unsigned service = engine->reversed_service;
	for (unsigned direction = 0; direction < 2 && flow->storage; direction++)
		pending_keep(&engine->detect, &flow->storage->pending[direction], 0);
	flow_reverse(flow);
	if (flow_history(engine->flows, flow))
		flow_history_reverse(flow_history(engine->flows, flow));
	regroup_flow(engine);
	match_set_direction(&engine->match, !engine->match.direction);
	engine->reversed_service = 0;
	engine->streams.keeps_all = false;
	return service;
}

ALWAYS_INLINE void service_settle_direction(struct engine *engine)
{
	if (UNLIKELY(engine->reversed_service))
		catch_up(engine, turn_round(engine));
}

NEVER_INLINE void service_probe_datagram(struct engine *engine)
{
	unsigned service =
		parser_probe(engine, proxy_header_strip(packet_payload(engine->match.packet)), false);
	if (engine->reversed_service)
		service = turn_round(engine);
	if (service)
		parser_start(engine, service);
}

/*
 * Only in a passive run, where such checksums mostly come from the capturing host, and as Suricata does.
 * Never where datagrams are joined, since one that the receiver discards could then hide the next.
 */
NEVER_INLINE bool service_parses_damaged(struct engine *engine)
{
	const struct flow *flow = engine->match.flow;
	if (engine->is_inline || !(engine->match.packet->flags & PACKET_TRANSPORT))
		return false;
	if (flow_is_unprobed(flow, engine->match.direction))
		service_probe_datagram(engine);
	return flow->service && !protocols[flow->service]->joins_datagrams;
}

/* A transfer that was announced is a file, whatever it begins with. */
static bool is_announced(struct engine *engine, struct span bytes)
{
	uint8_t service;
	bytes.len = 1;
	const bool is_known = flow_is_unprobed(engine->match.flow, TO_SERVER) &&
			      protocol_probe(parser_prepare(engine), bytes, &service) == PROBE_YES;
	trace_stage(engine->tracer, STAGE_filter);
	return is_known;
}

/* How many of the client's last bytes are known to lie past any PROXY headers. */
static uint32_t bytes_past_proxy_header(struct engine *engine)
{
	const struct flow *flow = engine->match.flow;
	const uint64_t end = flow->stream.side[TO_SERVER].window.end;
	for (uint64_t at = flow->storage ? flow->storage->proxy_header_end : 0; at < end;) {
		const struct span rest = recent_bytes(engine, end - at);
		size_t len;
		const enum probe answer = rest.len == end - at ? proxy_header_probe(rest, &len) : PROBE_NO;
		if (answer == PROBE_NO || is_announced(engine, rest) || !limit_storage(&engine->verdict))
			return (uint32_t)rest.len;
		if (answer == PROBE_MORE)
			break;
		at = flow->storage->proxy_header_end = at + len;
	}
	return 0;
}

/*
 * Only raw rules see a load balancer's PROXY header. The probes, the parser and the client's first turn begin
 * after it. Returns false, having done nothing with the bytes, if they are the first and no such header.
 */
static bool pass_proxy_header(struct engine *engine, struct span bytes)
{
	struct flow *flow = engine->match.flow;
	const uint32_t len = bytes_past_proxy_header(engine);

	if (flow->storage)
		flow->storage->in_proxy_header = !len;
	if (len == bytes.len && len == flow->stream.side[TO_SERVER].window.end)
		return false;
	if (len < bytes.len)
		raw_chunk(engine, bytes);
	if (!(flow->flags & FLOW_PROBED))
		flow->unparsed[TO_SERVER] = len;
	if (!len)
		return true;
	flow->turn_len[TO_SERVER] = (uint32_t)min_u64(flow->turn_len[TO_SERVER], len);
	const unsigned service =
		flow_is_unprobed(flow, TO_SERVER) ? parser_probe(engine, recent_bytes(engine, len), true) : 0;
	if (service)
		catch_up(engine, service);
	else if (!engine->reversed_service)
		replay(engine, len);
	return true;
}

NEVER_INLINE bool service_probe_chunk(struct engine *engine, struct span bytes)
{
	const struct flow *flow = engine->match.flow;
	const enum direction direction = engine->match.direction;
	const bool may_be_proxied =
		engine_window(engine)->end == bytes.len || (flow->storage && flow->storage->in_proxy_header);
	if (engine->reversed_service ||
	    (direction == TO_SERVER && may_be_proxied && pass_proxy_header(engine, bytes)))
		return true;
	if (flow->service && engine_window(engine)->end == bytes.len && !engine->match.real_flow)
		parser_check_second_side(engine, bytes);
	const unsigned service =
		flow_is_unprobed(flow, direction)
			? parser_probe(engine, recent_bytes(engine, flow->unparsed[direction]), true)
			: 0;
	if (service)
		catch_up(engine, service);
	return service || engine->reversed_service;
}
