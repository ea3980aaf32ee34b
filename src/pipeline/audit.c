#include "pipeline/audit.h"

#include "detect/packet.h"
#include "prefilter/candidates.h"
#include "stream/audit/audit.h"
#include "verdict/event_log.h"

/* Numbers from before a reload switched the audit off and on again would be stale. */
struct flow_audit {
	struct stream_audit stream;
	uint32_t epoch;
};

/* What reassembly notices anyway. A rise of the counter during a packet is that packet's event. */
static const struct {
	enum counter counter;
	enum packet_event event;
} counted[COUNTED_EVENTS] = {
	{ COUNTER_stream_gap, PACKET_EVENT_reassembly_seq_gap },
	{ COUNTER_stream_conflict, PACKET_EVENT_reassembly_overlap_different_data },
	{ COUNTER_stream_no_room, PACKET_EVENT_reassembly_insert_memcap },
};

void audit_plan(struct engine *engine)
{
	const unsigned logged = engine->verdict.events->anomalies;
	engine->audit_epoch += !(engine->audits & AUDIT_STREAM);
	engine->audits = engine->ruleset->audits;
	if (engine->settings->decode_events || logged & BIT(ANOMALY_DECODE))
		engine->audits |= AUDIT_DECODER;
	if (engine->settings->stream_events || logged & BIT(ANOMALY_STREAM))
		engine->audits |= AUDIT_STREAM;
}

/* NULL for a connection that has shown no SYN, or if there is no room: that costs events, and no verdict. */
static struct stream_audit *audit_of(struct engine *engine, const struct packet *packet, struct flow *flow)
{
	const bool is_syn = (packet->tcp_flags & (TCP_SYN | TCP_ACK)) == TCP_SYN;
	struct flow_storage *storage = is_syn ? flow_storage_get(flow, engine->arena) : flow->storage;
	if (storage && is_syn && !storage->audit)
		storage->audit = arena_zalloc(engine->arena, sizeof *storage->audit);
	if (!storage || !storage->audit)
		return NULL;
	if (storage->audit->epoch != engine->audit_epoch)
		*storage->audit = (struct flow_audit){ .epoch = engine->audit_epoch };
	return &storage->audit->stream;
}

static void try_rules(struct engine *engine, const struct packet_events *events)
{
	const struct ruleset *ruleset = engine->ruleset;
	for (size_t i = 0; i < ruleset->event_rule_count; i++)
		if (packet_events_has(events, ruleset->event_rules[i].event))
			candidates_consider(&engine->prefilter, ruleset->event_rules[i].rule);
	engine->match.events = events;
	detect_packet(&engine->detect, false);
	engine->match.events = NULL;
}

static void raise_all(struct engine *engine, const struct packet_events *events)
{
	const struct match *match = &engine->match;
	struct packet_events left = *events;
	enum packet_event event = packet_events_take(&left);
	if (event && !engine->fields_only)
		try_rules(engine, events);
	for (; event; event = packet_events_take(&left)) {
		counter_add(engine->counters, packet_event_table[event].counter, 1);
		event_log_anomaly(engine->verdict.events,
				  packet_event_audit(event) == AUDIT_STREAM ? ANOMALY_STREAM : ANOMALY_DECODE,
				  packet_event_table[event].name, match->packet, match->flow);
	}
}

NEVER_INLINE void audit_begin(struct engine *engine, enum direction direction)
{
	struct packet_audit *audit = &engine->audit;
	const struct packet *packet = engine->match.packet;
	struct flow *flow = engine->match.flow;
	*audit = (struct packet_audit){ .is_of_stream = engine->audits & AUDIT_STREAM && flow &&
							flow->ip_proto == IPPROTO_TCP &&
							packet_is_sound(packet) };
	if (engine->audits & AUDIT_DECODER)
		decode_audit(engine->settings, packet, &audit->events);
	if (!flow || !audit->is_of_stream)
		return;
	struct stream_audit unopened = { 0 }, *stream = audit_of(engine, packet, flow);
	stream_audit(stream ? stream : &unopened, packet, direction, engine->streams.is_inline,
		     &audit->events);
	for (size_t i = 0; i < COUNT_OF(counted); i++)
		audit->counts[i] = counter_read(engine->counters, counted[i].counter);
}

NEVER_INLINE void audit_end(struct engine *engine)
{
	struct packet_audit *audit = &engine->audit;
	struct match *match = &engine->match;
	for (size_t i = 0; audit->is_of_stream && i < COUNT_OF(counted); i++)
		if (counter_read(engine->counters, counted[i].counter) != audit->counts[i])
			packet_events_add(&audit->events, counted[i].event);
	if (match->flow) /* inspection may have left off in the other direction */
		match_set_direction(match, flow_direction(match->flow, match->packet));
	raise_all(engine, &audit->events);
}
