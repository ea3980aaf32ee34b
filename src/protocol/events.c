#include "protocol/events.h"

#include "protocol/mismatch.h"
#include "protocol/text.h"

/* Both the keyword's argument and the field's value. */
struct event_set {
	uint64_t events;
	uint64_t service; /* 0 for those of protocol detection */
};

/* 0 if the protocol has no such row. */
static uint64_t event_field_bit(const struct protocol *protocol)
{
	for (unsigned field = 0; field < protocol->field_count; field++)
		if (protocol->fields[field].test == event_field_test)
			return BIT(field);
	return 0;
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

static bool get_detection(struct parse *parse, struct message *message, const struct field_request *request,
			  struct span *value)
{
	const struct event_set set = { message->events };
	return give_copy(parse, &set, sizeof set, value);
}

bool parse_tests_events(const struct parse *parse, unsigned service)
{
	return parse->wanted[service] & event_field_bit(protocols[service]);
}

void parse_detection_event(struct parse *parse, unsigned event)
{
	struct message message;
	message_begin(parse, &message, parse->direction, get_detection);
	message.is_bare = true;
	message.events = BIT(event);
	message_fields(parse, &message, event_field_bit(protocols[parse->service]));
	message_end(parse, &message);
}

/* Older rule files have `not_a_request` for `not_request`. */
static bool is_named(const char *name, struct span text)
{
	const struct span known = text_of_string(name), old = SPAN("not_a_"), now = SPAN("not_");
	if (span_starts_nocase(text, old) && span_starts_nocase(known, now))
		return span_equal_nocase(span_from(text, old.len), span_from(known, now.len));
	return span_equal_nocase(text, known);
}

static uint64_t event_named(const char *const *names, unsigned count, struct span text)
{
	for (unsigned event = 0; event < count; event++)
		if (is_named(names[event], text))
			return BIT(event);
	return 0;
}

bool event_field_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	struct event_set *wanted = argument;
	struct span name = text_trim(text_of_string(text));
	const struct span prefix = span_take_until(&name, '.');

	*wanted =
		(struct event_set){ name.len ? 0 : event_named(detection_events, DETECTION_EVENTS, prefix) };
	for (unsigned service = 1; service < protocol_count; service++)
		if (span_equal_nocase(prefix, text_of_string(protocols[service]->name)))
			*wanted = (struct event_set){ event_named(protocols[service]->events,
								  protocols[service]->event_count, name),
						      service };
	return wanted->events || error_set(error, "no parser reports the event \"%s\"", text);
}

bool event_is_of_silent_protocol(struct span name)
{
	name = text_trim(name);
	const struct span prefix = span_take_until(&name, '.');
	for (unsigned service = 1; service < protocol_count; service++)
		if (span_equal_nocase(prefix, text_of_string(protocols[service]->name)))
			return !protocols[service]->event_count;
	return false;
}

bool event_field_test(const void *argument, struct span value)
{
	const struct event_set *wanted = argument;
	struct event_set met;
	memcpy(&met, value.data, sizeof met);
	return met.service == wanted->service && met.events & wanted->events;
}
