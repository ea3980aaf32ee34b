#include "protocol/events.h"

#include "protocol/text.h"

/* Both the keyword's argument and the field's value. */
struct event_set {
	uint64_t events, service;
};

static uint64_t event_field_bit(const struct protocol *protocol)
{
	unsigned field = 0;
	while (protocol->fields[field].test != event_field_test)
		field++;
	return BIT(field);
}

uint64_t message_note_events(struct parse *parse, struct message *message, uint64_t events)
{
	const struct protocol *protocol = protocols[message->service];
	events &= ~message->events;
	if (!events)
		return 0;
	message->events |= events;
	for (; events && parse->records.has_anomalies; events &= events - 1)
		message_log(parse, message, protocol->events[__builtin_ctzll(events)]);
	return event_field_bit(protocol);
}

void message_events(struct parse *parse, struct message *message, uint64_t events)
{
	const uint64_t field = message_note_events(parse, message, events);
	if (field)
		message_fields(parse, message, field);
}

bool event_field_get(struct parse *parse, const struct message *message, struct span *value)
{
	const struct event_set set = { message->events, message->service };
	return give_copy(parse, &set, sizeof set, value);
}

static bool get(struct parse *parse, struct message *message, const struct field_request *request,
		struct span *value)
{
	return event_field_get(parse, message, value);
}

void parse_event(struct parse *parse, unsigned event)
{
	struct message message;
	message_begin(parse, &message, parse->direction, get);
	message.is_bare = true;
	message_events(parse, &message, BIT(event));
	message_end(parse, &message);
}

bool event_field_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	struct span name = text_trim(text_of_string(text));
	const struct span prefix = span_take_until(&name, '.');
	for (unsigned service = 1; service < protocol_count; service++) {
		const struct protocol *protocol = protocols[service];
		if (!span_equal_nocase(prefix, text_of_string(protocol->name)))
			continue;
		for (unsigned event = 0; event < protocol->event_count; event++) {
			if (span_equal_nocase(name, text_of_string(protocol->events[event]))) {
				*(struct event_set *)argument = (struct event_set){ BIT(event), service };
				return true;
			}
		}
	}
	return error_set(error, "no parser reports the event \"%s\"", text);
}

bool event_field_test(const void *argument, struct span value)
{
	const struct event_set *wanted = argument;
	struct event_set met;
	memcpy(&met, value.data, sizeof met);
	return met.service == wanted->service && met.events & wanted->events;
}
