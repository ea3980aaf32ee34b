/* `decode-event`, `stream-event` and `engine-event`. */
#include "decode/events.h"

#include <stdio.h>

#include "keywords/builder.h"

enum { MAX_NAME_BYTES = 96 };

/* Suricata's own rules spell these out, where its counters and logs do not. */
static const char *const aliases[][2] = {
	{ "stream.3whs_synack_resend_with_different_ack", "stream.3whs_synack_resend_with_diff_ack" },
	{ "stream.est_synack_resend_with_different_ack", "stream.est_synack_resend_with_diff_ack" },
};

static enum packet_event event_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(aliases); i++)
		if (syntax_is(name, aliases[i][0]))
			name = aliases[i][1];
	for (enum packet_event event = PACKET_EVENT_none + 1; event < PACKET_EVENTS; event++)
		if (syntax_is(name, packet_event_table[event].name))
			return event;
	return PACKET_EVENT_none;
}

static bool event_test(const void *data, const struct match *match)
{
	const struct packet_event_info *info = data;
	return match->events && packet_events_has(match->events, info - packet_event_table);
}

static bool event_parse(struct builder *builder, char *value)
{
	char name[MAX_NAME_BYTES];
	snprintf(name, sizeof name, "%s%s", (const char *)builder->keyword->data, value);
	const enum packet_event event = event_named(name);
	if (!event)
		return REFUSE(builder, "`%.60s` is no event; `weir --list-counters` names them", value);
	builder->rule->flags |= RULE_PACKET;
	builder->rule->packet_event = event;
	builder->rule->audits |= packet_event_audit(event);
	return builder_check(builder, event_test, &packet_event_table[event]);
}

const struct keyword event_keywords[] = {
	{ "decode-event", IN_SURICATA, TAKES_VALUE, event_parse,
	  "an oddity in a packet's headers, such as `ipv4.trunc_pkt`", "decoder." },
	{ "stream-event", IN_SURICATA, TAKES_VALUE, event_parse,
	  "a segment that does not fit its TCP connection, such as `est_invalid_ack`", "stream." },
	{ "engine-event", IN_SURICATA, TAKES_VALUE, event_parse,
	  "a decoder or stream event by its full name, such as `decoder.ipv4.trunc_pkt`", "" },
	{ 0 },
};
