/* fast.log: one line of text for each alert. */
#include <ctype.h>

#include "output/format.h"

/* A rule's message must not be able to start a line of its own, or steer a terminal. */
static void put_printable(struct text *text, const char *string)
{
	for (; string && *string; string++)
		text_add(text, iscntrl((unsigned char)*string) ? "?" : string, 1);
}

static void put_endpoint(struct text *text, const struct queued *event, address_t address, uint16_t port)
{
	text_address(text, address, event->ip_version);
	text_put(text, ":");
	text_number(text, port);
}

void fast_format(struct text *text, const struct queued *event, struct format_context *context)
{
	static const char *const verdicts[] = {
		[EVENT_ALLOWED] = "", [EVENT_BLOCKED] = "[Drop] ", [EVENT_WOULD_BLOCK] = "[wDrop] "
	};
	if (event->type != EVENT_ALERT)
		return;
	const struct rule *rule = event->rule;
	text_time(text, event->time_us, "%m/%d/%Y-%H:%M:%S.", "  ");
	text_put(text, verdicts[event->verdict]);
	text_put(text, "[**] [");
	text_number(text, rule->gid);
	text_put(text, ":");
	text_number(text, rule->sid);
	text_put(text, ":");
	text_number(text, rule->rev);
	text_put(text, "] ");
	put_printable(text, rule->message);
	text_put(text, " [**] [Classification: ");
	put_printable(text, rule->category && *rule->category ? rule->category : "(null)");
	text_put(text, "] [Priority: ");
	text_number(text, rule->priority);
	if (event->node) {
		text_put(text, "] [Node: ");
		text_number(text, event->node);
	}
	text_put(text, "] {");
	text_protocol(text, event->ip_proto);
	text_put(text, "} ");
	put_endpoint(text, event, event->source, event->has_icmp ? event->icmp_type : event->source_port);
	text_put(text, " -> ");
	put_endpoint(text, event, event->destination,
		     event->has_icmp ? event->icmp_code : event->destination_port);
	text_put(text, "\n");
}
