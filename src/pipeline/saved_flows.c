/*
 * Parsers and pending rules are not saved, since the next version lays them out in its own way. Instead a
 * flow takes along the bytes of a turn that is not finished. The new engine is told of a gap up to there, and
 * inspects them again with no effect, so a match that began before the change is still completed after it.
 */
#include "pipeline/saved_flows.h"

#include <endian.h>

#include "base/syntax.h"
#include "keywords/flowvars.h"
#include "pipeline/begin.h"
#include "pipeline/parser.h"
#include "pipeline/service.h"
#include "stream/saved_side.h"

enum { MAX_SAVED_TURN = 32 * 1024 };
static_assert((int)MAX_SAVED_TURN <= (int)MAX_CHUNK, "a turn is inspected as one chunk");

/* By their bit in the saved number. */
static const enum flow_flag saved_flags[] = { FLOW_BLOCKED, FLOW_PASSED, FLOW_ENCRYPTED,
					      FLOW_ALERTED, FLOW_PROBED, FLOW_DECIDED };

static void save_flags(struct saver *saver, unsigned flags)
{
	uint64_t number = 0;
	for (unsigned bit = 0; bit < COUNT_OF(saved_flags); bit++)
		number |= flags & saved_flags[bit] ? BIT(bit) : 0;
	save_number(saver, number);
}

static uint8_t read_flags(struct span *fields)
{
	const uint64_t number = saved_number(fields);
	uint8_t flags = 0;
	for (unsigned bit = 0; bit < COUNT_OF(saved_flags); bit++)
		flags |= number & BIT(bit) ? saved_flags[bit] : 0;
	return flags;
}

static size_t address_len(unsigned ip_version)
{
	return ip_version == 4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

static void save_key(const struct flow *flow, struct saver *saver)
{
	const size_t len = address_len(flow->ip_version);
	save_number(saver, flow->ip_version);
	save_number(saver, flow->ip_proto);
	for (unsigned end = 0; end < 2; end++) {
		const uint64_t halves[] = { htobe64((uint64_t)(flow->address[end] >> 64)),
					    htobe64((uint64_t)flow->address[end]) };
		save_bytes(saver, (struct span){ (const uint8_t *)halves + sizeof halves - len, len });
		save_number(saver, flow->port[end]);
		save_number(saver, flow->vlan[end]);
	}
}

bool flow_probe_read(struct flow_probe *probe, struct span *fields)
{
	enum { ADDRESSES_AT_V4 = 12, ADDRESSES_AT_V6 = 8 };
	struct packet *packet = &probe->packet;
	*probe = (struct flow_probe){ { .data = probe->header, .flags = PACKET_TRANSPORT } };
	packet->ip_version = (uint8_t)saved_number(fields);
	packet->ip_proto = (uint8_t)saved_number(fields);
	if ((packet->ip_version != 4 && packet->ip_version != 6) ||
	    (packet->ip_proto != IPPROTO_TCP && packet->ip_proto != IPPROTO_UDP))
		return false;
	uint8_t *at = probe->header + (packet->ip_version == 4 ? ADDRESSES_AT_V4 : ADDRESSES_AT_V6);
	for (unsigned end = 0; end < 2; end++) {
		const struct span address = saved_bytes(fields);
		if (address.len != address_len(packet->ip_version))
			return false;
		at = mempcpy(at, address.data, address.len);
		*(end ? &packet->destination_port : &packet->source_port) = (uint16_t)saved_number(fields);
		packet->vlan[end] = (uint16_t)saved_number(fields);
	}
	return true;
}

/* A request is kept even when it is whole, since rules and the parser pair it with its answer. */
static struct span unfinished_turn(struct engine *engine, const struct flow *flow)
{
	if (!flow->last_speaker || flow->flags & (FLOW_DECIDED | FLOW_ENCRYPTED) ||
	    stream_finished(&flow->stream))
		return (struct span){ 0 };
	const enum direction direction = flow->last_speaker - 1;
	const struct protocol *protocol = protocols[flow->service];
	if (direction == TO_CLIENT && protocol && protocol->open_message && !flow->deferred &&
	    !protocol->open_message(flow->parser, direction))
		return (struct span){ 0 };
	const struct window *window = &flow->stream.side[direction].window;
	const uint64_t len =
		min_u64(min_u64(flow->turn_len[direction], window->end - window->start), MAX_SAVED_TURN);
	return (struct span){
		len ? window_read(window, window->end - len, window->end, engine->stream_scratch) : NULL, len
	};
}

void engine_save_flow(struct engine *engine, const struct flow *flow, struct saver *saver)
{
	save_begin(saver, SAVED_FLOW);
	save_key(flow, saver);
	save_number(saver, flow->first_us);
	save_number(saver, flow->last_us);
	save_flags(saver, flow->flags);
	save_bytes(saver, span_of(flow->service ? protocols[flow->service]->name : ""));
	save_number(saver, flow->had_first_message);
	save_number(saver, flow->barred);
	save_number(saver, flow_blocker_sid(flow));
	for (unsigned direction = 0; direction < 2; direction++) {
		save_number(saver, flow->packets[direction]);
		save_number(saver, flow->bytes[direction]);
		save_flags(saver, flow->storage ? flow->storage->on_ack[direction] : 0);
	}
	if (engine->verdict.graph)
		engine->verdict.graph->save_flow(engine->verdict.graph, flow_index(engine->flows, flow),
						 saver);
	else
		save_bytes(saver, (struct span){ 0 });
	flowvars_save(flow->storage ? flow->storage->flowvars : NULL, saver);
	if (flow->ip_proto == IPPROTO_TCP) {
		side_save(&flow->stream.side[TO_SERVER], saver);
		side_save(&flow->stream.side[TO_CLIENT], saver);
		save_number(saver, flow->last_speaker);
		save_number(saver, flow->last_speaker ? flow->turn_len[flow->last_speaker - 1] : 0);
		save_bytes(saver, unfinished_turn(engine, flow));
	}
	save_end(saver);
}

void engine_save_flows(struct engine *engine, struct saver *saver)
{
	uint32_t cursor = 0;
	for (const struct flow *flow; (flow = flow_table_next(engine->flows, &cursor));)
		if ((flow->ip_proto == IPPROTO_TCP || flow->ip_proto == IPPROTO_UDP) &&
		    flow->place == PLACE_HOME && !flow->is_mirrored)
			engine_save_flow(engine, flow, saver);
}

/* 0 if this version has no such protocol. */
static unsigned service_named(struct span name, uint8_t ip_proto)
{
	for (unsigned service = 1; name.len && service < protocol_count; service++)
		if (protocols[service]->transports & (ip_proto == IPPROTO_TCP ? ON_TCP : ON_UDP) &&
		    span_equal(name, span_of(protocols[service]->name)))
			return service;
	return 0;
}

static struct flow *open_flow(struct engine *engine, struct flow_probe *probe)
{
	const size_t before = flow_table_count(engine->flows);
	enum direction direction;
	struct flow *flow = flow_get(engine->flows, &probe->packet, flow_hash(engine->flows, &probe->packet),
				     NULL, &direction);
	if (!flow || flow_table_count(engine->flows) == before)
		return NULL;
	if (direction != TO_SERVER)
		flow_reverse(flow);
	return flow;
}

/* The last process has logged what it counted. */
static void restore_counts(struct engine *engine, struct flow *flow, enum direction direction,
			   struct span *fields)
{
	flow->packets[direction] = (uint32_t)saved_number(fields);
	flow->bytes[direction] = saved_number(fields);
	const uint8_t on_ack = read_flags(fields);
	if ((on_ack || engine->verdict.events->wants_flows) && flow_storage_get(flow, engine->arena)) {
		flow->storage->on_ack[direction] = on_ack;
		flow->storage->logged.packets[direction] = flow->packets[direction];
		flow->storage->logged.bytes[direction] = flow->bytes[direction];
	}
}

static void inspect_again(struct engine *engine, struct flow *flow, struct span *fields)
{
	const enum direction speaker = saved_number(fields) == 1 + TO_CLIENT ? TO_CLIENT : TO_SERVER;
	const uint64_t turn_len = saved_number(fields);
	struct span turn = saved_bytes(fields);
	if (turn.len > min_u64(flow->stream.side[speaker].window.end, MAX_SAVED_TURN) ||
	    flow->flags & FLOW_ENCRYPTED)
		turn.len = 0;
	engine->detect.pass = PASS_REPLAY;
	engine->prefilter.has_seen_headers = true;
	engine->parse.inflated = 0;
	for (unsigned order = 0; order < 2; order++) {
		const enum direction direction = order ? speaker : !speaker;
		const uint64_t missing = flow->stream.side[direction].window.end - (order ? turn.len : 0);
		match_set_direction(&engine->match, direction);
		if (missing)
			parser_gap(engine, missing);
	}
	if (turn_len) {
		flow->last_speaker = 1 + speaker;
		flow->turn_len[speaker] = (uint32_t)(turn_len - min_u64(turn_len, turn.len));
	}
	if (turn.len) {
		side_restore_bytes(&engine->streams, &flow->stream.side[speaker], turn);
		engine->stream_sink.data(&engine->stream_sink, speaker, turn, NULL);
		service_settle_direction(engine);
	}
	engine->detect.pass = PASS_FIRST;
}

struct flow *engine_restore_flow(struct engine *engine, struct flow_probe *probe, struct span fields)
{
	const uint64_t first_us = saved_number(&fields);
	probe->packet.time_us = saved_number(&fields);
	struct flow *flow = open_flow(engine, probe);
	if (!flow)
		return NULL;
	flow->first_us = first_us;
	flow->flags = read_flags(&fields);
	const unsigned service = service_named(saved_bytes(&fields), flow->ip_proto);
	flow->had_first_message = saved_number(&fields);
	flow->barred = saved_number(&fields) & ON_BOTH;
	const uint32_t blocker_sid = (uint32_t)saved_number(&fields);
	restore_counts(engine, flow, TO_SERVER, &fields);
	restore_counts(engine, flow, TO_CLIENT, &fields);
	const struct span nodes = saved_bytes(&fields);
	if (engine->verdict.graph)
		engine->verdict.graph->restore_flow(engine->verdict.graph, flow_index(engine->flows, flow),
						    nodes);

	begin_inspection(engine, NULL, flow);
	match_set_direction(&engine->match, TO_SERVER);
	flowvars_restore(&engine->match, &fields);
	for (unsigned direction = 0; direction < 2 && flow->ip_proto == IPPROTO_TCP; direction++)
		side_restore(&flow->stream.side[direction], &fields);
	if (flow->flags & FLOW_DECIDED) {
		flow->service = (uint8_t)service;
		flow->blocker_sid = blocker_sid;
	} else {
		if (service)
			parser_start(engine, service);
		else
			regroup_flow(engine);
		if (flow->ip_proto == IPPROTO_TCP)
			inspect_again(engine, flow, &fields);
	}
	if (engine->flowvars && !(flow->flags & FLOW_DECIDED) && flow_storage_get(flow, engine->arena))
		flow->storage->flowvars = engine->flowvars;
	else
		flowvars_free(engine->arena, engine->flowvars);
	engine->flowvars = NULL;
	return flow;
}
