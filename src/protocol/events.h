/*
 * A protocol's events: oddities that its parser meets. Rules name them in `app-layer-event:dns.z_flag_set`,
 * and logs get them as `anomaly` records.
 *
 * List their names in the protocol's `events`, and give its field table an EVENT_FIELD_ROW.
 */
#pragma once

#include "protocol/record/record.h"

enum { MAX_PROTOCOL_EVENTS = 64 };

#define EVENT_FIELD_ROW                                                                                      \
	{                                                                                                    \
		"app-layer-event", .kind = FIELD_TEST, .directions = ON_BOTH, .parse = event_field_parse,    \
				   .test = event_field_test,                                                 \
				   .help = "an oddity that the parser met, such as http.missing_host_header" \
	}

/* Whether a rule or a log would take notice. Ask before a test that costs anything. */
static inline bool parse_wants_events(const struct parse *parse, unsigned event_field)
{
	return parse->records.has_anomalies || parse_wants(parse, BIT(event_field));
}

/* Reports an event, by its index in `events`, that belongs to no open message. */
void parse_event(struct parse *parse, unsigned event);

/*
 * Reports events, as BIT(index), of an open message, so that rules can test them together with its other
 * fields and their alerts show its record. Each counts once. `get` must answer the row by event_field_get().
 */
void message_events(struct parse *parse, struct message *message, uint64_t events);
/* The same, but it returns the field's bit, or 0, for the caller to announce along with others. */
uint64_t message_note_events(struct parse *parse, struct message *message, uint64_t events);

/* For the pipeline: whether a rule on that protocol tests any event, and one of protocol/mismatch.h's. */
bool parse_tests_events(const struct parse *parse, unsigned service);
void parse_detection_event(struct parse *parse, unsigned event);

bool event_field_get(struct parse *parse, const struct message *message, struct span *value);
/* Whether it is an event, such as mqtt.invalid_qos_level, of a protocol whose parser reports none. */
bool event_is_of_silent_protocol(struct span name);
bool event_field_parse(const char *text, enum dialect dialect, void *argument, struct error *error);
bool event_field_test(const void *argument, struct span value);
