/* What events say of messages, and the events that are not alerts: drops, messages and the ends of flows. */
#include "detect/detector.h"

/* One side of a TLS handshake, kept until the other can be logged with it. The values' bytes follow. */
struct half_event {
	uint64_t time_us;
	enum direction direction;
	unsigned value_count;
	struct event_value values[MAX_EVENT_VALUES];
};

bool journal_value(struct detector *detector, struct message *message, unsigned field,
		   struct event_value *value)
{
	const struct protocol *protocol = protocols[message->service];
	const struct field *row = &protocol->fields[field];
	bool is_of_request = protocol->recalls_request && message->direction == TO_CLIENT &&
			     row->directions == ON_TO_SERVER;
	*value = (struct event_value){ row->event_key, .is_number = row->kind == FIELD_NUMBER };
	if (!row->event_key || !(message->ready & BIT(field) || is_of_request) ||
	    !message->get(&detector->parse, message, &(struct field_request){ field }, &value->bytes))
		return false;
	value->bytes.len = min_u64(value->bytes.len, MAX_EVENT_VALUE_BYTES);
	return value->bytes.len;
}

static struct event event_of(const struct detector *detector, enum event_type type, uint64_t time_us)
{
	return (struct event){ .type = type,
			       .time_us = time_us,
			       .packet = detector->match.packet,
			       .flow = detector->match.flow };
}

static void emit(struct detector *detector, const struct event *event)
{
	detector->events->emit(detector->events, event);
}

/* Where both sides have a value, as for the version, the server's stands. */
static void join_half(struct event *event, const struct half_event *half)
{
	for (const struct event_value *value = half->values; value < half->values + half->value_count;
	     value++) {
		unsigned at = 0;
		while (at < event->value_count && strcmp(event->values[at].key, value->key) != 0)
			at++;
		if (at < event->value_count ? half->direction == TO_CLIENT : at < MAX_EVENT_VALUES)
			event->values[at] = *value;
		event->value_count += at == event->value_count && at < MAX_EVENT_VALUES;
	}
}

static void emit_joined(struct detector *detector, struct event *event)
{
	struct detect_flow *state = detector->match.flow->detect;
	join_half(event, state->half_event);
	emit(detector, event);
	arena_free(detector->arena, state->half_event);
	state->half_event = NULL;
}

void journal_flush(struct detector *detector)
{
	const struct detect_flow *state = detector->match.flow->detect;
	if (!state || !state->half_event)
		return;
	struct event event = event_of(detector, EVENT_TLS, state->half_event->time_us);
	emit_joined(detector, &event);
}

/* A lack of room is no reason to give up on the packet, so this does not use detector_flow_state(). */
static bool keep_half(struct detector *detector, const struct event *event, enum direction direction)
{
	struct flow *flow = detector->match.flow;
	size_t size = sizeof(struct half_event);
	for (unsigned i = 0; i < event->value_count; i++)
		size += event->values[i].bytes.len;
	if (!flow->detect)
		flow->detect = arena_zalloc(detector->arena, sizeof *flow->detect);
	struct half_event *half = flow->detect ? arena_zalloc(detector->arena, size) : NULL;
	if (!half)
		return false;
	*half = (struct half_event){ event->time_us, direction, event->value_count };
	uint8_t *room = (uint8_t *)(half + 1);
	for (unsigned i = 0; i < event->value_count; i++) {
		half->values[i] = event->values[i];
		half->values[i].bytes.data = room;
		room = mempcpy(room, event->values[i].bytes.data, event->values[i].bytes.len);
	}
	flow->detect->half_event = half;
	return true;
}

static void log_half(struct detector *detector, struct event *event, enum direction direction)
{
	const struct detect_flow *state = detector->match.flow->detect;
	if (state && state->half_event && state->half_event->direction != direction) {
		emit_joined(detector, event);
		return;
	}
	journal_flush(detector);
	if (!keep_half(detector, event, direction))
		emit(detector, event);
}

void message_log(struct parse *parse, struct message *message, enum message_log log, struct span wire)
{
	static const enum event_type types[] = {
		[MESSAGE_LOG_HTTP] = EVENT_HTTP, [MESSAGE_LOG_DNS] = EVENT_DNS, [MESSAGE_LOG_TLS] = EVENT_TLS
	};
	struct detector *detector = CONTAINER_OF(parse, struct detector, parse);
	if (detector->real_flow)
		return;
	struct event event = event_of(detector, types[log], detector->match.time_us);
	size_t scratch_used = detector->scratch_used;
	event.wire = wire;
	for (unsigned field = 0;
	     field < protocols[message->service]->field_count && event.value_count < MAX_EVENT_VALUES;
	     field++)
		event.value_count +=
			journal_value(detector, message, field, &event.values[event.value_count]);
	if (log == MESSAGE_LOG_TLS)
		log_half(detector, &event, message->direction);
	else
		emit(detector, &event);
	detector->scratch_used = scratch_used;
}

void journal_drop(struct detector *detector, const struct packet *packet, const struct flow *flow)
{
	const struct rule *rule = packet->drop == DROP_rule ? detector->blocker : NULL;
	if (packet->drop != DROP_policy && drop_is_logged_early(packet->drop) &&
	    event_drop_is_due(detector->events, packet->drop, packet->time_us))
		event_emit_drop(detector->events, packet, flow, rule, rule ? rule->node : 0);
}

static bool has_news(const struct flow *flow)
{
	return !flow->detect ||
	       memcmp(flow->packets, flow->detect->logged_packets, sizeof flow->packets) != 0;
}

void journal_idle_flow(struct detector *detector, struct flow *flow)
{
	if (!flow->detect)
		flow->detect = arena_zalloc(detector->arena, sizeof *flow->detect);
	if (!flow->detect)
		return;
	journal_flow(detector, flow);
	memcpy(flow->detect->logged_bytes, flow->bytes, sizeof flow->bytes);
	memcpy(flow->detect->logged_packets, flow->packets, sizeof flow->packets);
}

void journal_flow(struct detector *detector, const struct flow *flow)
{
	/* The worker that a flow was handed to logs it. */
	if ((flow->place != PLACE_HOME && flow->place != PLACE_SHED) || !has_news(flow))
		return;
	struct flow news = *flow;
	for (unsigned direction = 0; direction < 2 && flow->detect; direction++) {
		news.bytes[direction] -= flow->detect->logged_bytes[direction];
		news.packets[direction] -= flow->detect->logged_packets[direction];
	}
	enum event_verdict if_blocked = detector->is_inline ? EVENT_BLOCKED : EVENT_WOULD_BLOCK;
	emit(detector, &(struct event){ .type = EVENT_FLOW,
					.verdict = flow->flags & FLOW_BLOCKED ? if_blocked : EVENT_ALLOWED,
					.time_us = max_u64(flow->first_us, flow->last_us),
					.flow = &news });
}
