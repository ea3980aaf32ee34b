#include "hostile/gate.h"

#include "base/heap.h"
#include "base/text.h"
#include "rules/load.h"

static const uint64_t START_US = UINT64_C(1700000000000000);

/* References that windows have to frames. */
static uint64_t frames_in_windows;

void gate_fail(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: required: %s\n", file, line, condition);
	abort();
}

struct gate_frame *gate_frame_create(struct span bytes, enum link_type link, uint8_t port)
{
	struct gate_frame *frame =
		malloc(max_u64(offsetof(struct gate_frame, data) + bytes.len, sizeof *frame));
	REQUIRE(frame);
	*frame = (struct gate_frame){ 1, (uint32_t)bytes.len, port, (uint8_t)link };
	memcpy(frame->data, bytes.data, bytes.len);
	return frame;
}

void gate_frame_release(void *frame)
{
	if (!--((struct gate_frame *)frame)->references)
		free(frame);
}

static void window_hold(void *frame)
{
	frames_in_windows++;
	((struct gate_frame *)frame)->references++;
}

static void window_release(void *frame)
{
	frames_in_windows--;
	gate_frame_release(frame);
}

static const struct frame_ops window_references = { window_hold, window_release };

static void on_refusal(void *user, const char *text)
{
	gate_fail(__FILE__, __LINE__, text);
}

struct ruleset *gate_compile(const char *rules, const struct settings *settings)
{
	struct error error;
	struct rule_loader *loader = rule_loader_create(on_refusal, NULL);
	rule_loader_text(loader, "gate.rules", (struct span){ (const uint8_t *)rules, strlen(rules) });
	struct ruleset *ruleset = ruleset_compile(rule_loader_finish(loader), settings, &error);
	REQUIRE(ruleset);
	return ruleset;
}

struct settings gate_tiny_settings(void)
{
	struct settings tiny = settings_default;
	tiny.uninspected = UNINSPECTED_DROP;
	tiny.worker_memory = 4 * MIB;
	tiny.flow_capacity = 4;
	tiny.defrag_memory = 128 * KIB;
	tiny.defrag_frames = 16;
	tiny.stream_frames = 2;
	tiny.stream_memory = 8 * KIB;
	tiny.stream_reorder_memory = 2 * KIB;
	tiny.stream_unacked = tiny.stream_history = 256;
	tiny.max_pending = 2;
	tiny.http_head_size = 256;
	tiny.http_pipeline = tiny.http_inflaters = tiny.http2_streams = 1;
	tiny.match_work = 4 * KIB;
	tiny.match_regex_steps = 100;
	tiny.match_table_entries = 8;
	return tiny;
}

/* As the output thread would, for a log with every option on. */
static void format_record(const struct transaction *transaction)
{
	const struct record_type *type =
		transaction->service ? protocols[transaction->service]->record : NULL;
	struct record_options options = { .on = UINT32_MAX };
	struct text text = { 0 };
	for (unsigned i = 0; type && i < type->option_count; i++)
		options.text[i] = type->options[i].preset;
	record_write(&text, transaction->record, &options);
	text_fini(&text);
}

static void on_event(struct event_sink *sink, const struct event *event)
{
	struct gate *gate = CONTAINER_OF(sink, struct gate, sink);
	format_record(&event->transaction);
	gate->alerts += event->type == EVENT_ALERT;
	if (event->type == EVENT_ALERT && gate->alert)
		gate->alert(gate->user, event);
}

static void inspect(void *user, struct packet *packet)
{
	struct gate *gate = user;
	uint8_t reply[MAX_REJECT_BYTES];
	if (gate->settings.checksums == CHECKSUMS_ALL && packet->ip_version)
		checksum_verify(&gate->decoder, packet);
	if (gate->walker)
		walker_inspect(gate->walker, packet);
	else
		engine_inspect(gate->engine, packet, 1);
	if (packet->flags & (PACKET_REJECT | PACKET_REJECT_PEER))
		reject_build(packet, packet->flags & PACKET_REJECT, reply);
	if (packet->flags & PACKET_MALFORMED && !packet->drop)
		packet->drop = engine_meet_limit(gate->engine, packet, LIMIT_malformed);
}

static enum drop_reason meet_limit(void *user, const struct packet *packet, enum limit limit)
{
	return engine_meet_limit(((struct gate *)user)->engine, packet, limit);
}

static void dispatch(struct gate *gate, struct gate_frame *frame, enum drop_reason drop)
{
	gate->drops[drop] += drop != DROP_none;
	gate->dropped += drop != DROP_none;
	gate->forwarded += drop == DROP_none;
	if (!drop && gate->forward)
		gate->forward(gate->user, frame);
	gate_frame_release(frame);
}

static void settle(void *user, void *frame, uint8_t port, enum drop_reason drop)
{
	struct gate *gate = user;
	gate->held--;
	dispatch(gate, frame, drop);
}

static struct gate *create(const struct ruleset *ruleset, const struct settings *settings, bool is_inline,
			   bool logs, uint64_t (*clock_ns)(void))
{
	struct gate *gate = heap_zalloc(1, sizeof *gate);
	gate->now_us = START_US;
	gate->settings = *settings;
	gate->decoder = (struct decoder){ &gate->settings, &gate->counters };
	gate->sink.emit = on_event;
	if (logs) {
		gate->sink.record_room = malloc(MAX_RECORD_BYTES);
		gate->sink.anomalies = UINT8_MAX;
		gate->sink.records = (struct record_plan){ .services = UINT64_MAX, .has_anomalies = true };
		for (unsigned service = 1; service < protocol_count; service++) {
			gate->sink.records.options[service] = UINT32_MAX;
			gate->sink.records.services &=
				protocols[service]->record ? UINT64_MAX : ~BIT(service);
		}
	}
	gate->arena = arena_create(arena_size_for(settings));
	gate->shared = match_shared_create(&gate->settings);
	gate->engine = engine_create(&(struct engine_config){ .settings = &gate->settings,
							      .ruleset = ruleset,
							      .shared = gate->shared,
							      .arena = gate->arena,
							      .counters = &gate->counters,
							      .events = &gate->sink,
							      .frames = &window_references,
							      .is_inline = is_inline,
							      .clock_ns = clock_ns });
	gate->defrag = defrag_create(&(struct defrag_config){ &gate->decoder, gate->arena, is_inline, gate,
							      inspect, settle, meet_limit });
	REQUIRE(gate->engine && gate->defrag);
	return gate;
}

struct gate *gate_create(const struct ruleset *ruleset, const struct settings *settings, bool is_inline)
{
	return create(ruleset, settings, is_inline, false, NULL);
}

struct gate *gate_create_logging(const struct ruleset *ruleset, const struct settings *settings,
				 bool is_inline)
{
	return create(ruleset, settings, is_inline, true, NULL);
}

struct gate *gate_create_live(const struct ruleset *ruleset, const struct settings *settings,
			      uint64_t (*clock_ns)(void))
{
	return create(ruleset, settings, true, false, clock_ns);
}

void gate_use_policy(struct gate *gate, const struct policy *policy)
{
	gate->walker = walker_create(&(struct walker_config){ policy, &gate->settings, gate->engine,
							      &gate->counters, &gate->sink, true });
}

void gate_destroy(struct gate *gate)
{
	gate_drain(gate);
	defrag_destroy(gate->defrag);
	walker_destroy(gate->walker);
	engine_destroy(gate->engine);
	match_shared_destroy(gate->shared);
	arena_destroy(gate->arena);
	free(gate->sink.record_room);
	free(gate);
}

static void receive(struct gate *gate, struct gate_frame *frame, struct packet *packet)
{
	*packet = (struct packet){ .data = frame->data,
				   .frame = frame,
				   .time_us = gate->now_us,
				   .len = frame->len,
				   .link = frame->link,
				   .port = frame->port };
	gate->received++;
	decode_packet(&gate->decoder, packet);
}

void gate_send(struct gate *gate, struct gate_frame *frame)
{
	struct packet packet;
	receive(gate, frame, &packet);
	if (!defrag_wants(&packet)) {
		inspect(gate, &packet);
		if (packet.flags & PACKET_REWRITTEN)
			checksum_mend(&packet);
		dispatch(gate, frame, packet.drop);
	} else if (defrag_inspect(gate->defrag, &packet)) {
		gate->held++;
	} else {
		dispatch(gate, frame, packet.drop);
	}
	if (gate->received % MAX_BURST == 0) {
		engine_tick(gate->engine, gate->now_us);
		defrag_expire(gate->defrag, gate->now_us);
	}
	REQUIRE(gate->received == gate->forwarded + gate->dropped + gate->held);
}

void gate_send_burst(struct gate *gate, struct gate_frame *const *frames, unsigned count)
{
	struct packet packets[MAX_BURST];
	for (unsigned i = 0; i < count; i++) {
		receive(gate, frames[i], &packets[i]);
		checksum_verify(&gate->decoder, &packets[i]);
	}
	engine_inspect(gate->engine, packets, count);
	for (unsigned i = 0; i < count; i++)
		dispatch(gate, frames[i], packets[i].drop);
	engine_tick(gate->engine, gate->now_us);
}

void gate_drain(struct gate *gate)
{
	defrag_flush(gate->defrag);
	engine_flush(gate->engine);
	REQUIRE(!gate->held && gate->received == gate->forwarded + gate->dropped);
	REQUIRE(!frames_in_windows);
	REQUIRE(!arena_used(gate->arena));
}
