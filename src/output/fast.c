/* fast.log: one line of text for each alert. */
#include <ctype.h>

#include "output/format.h"

/* A rule's message must not be able to start a line of its own, or steer a terminal. */
static void put_printable(struct text *text, const char *string)
{
	for (; string && *string; string++)
		text_add(text, iscntrl((unsigned char)*string) ? "?" : string, 1);
}

static void put_endpoint(struct text *text, const struct record *record, address_t address, uint16_t port)
{
	text_address(text, address, record->ip_version);
	text_put(text, ":");
	text_number(text, port);
}

void fast_format(struct text *text, const struct record *record, struct format_context *context)
{
	static const char *const verdicts[] = {
		[EVENT_ALLOWED] = "", [EVENT_BLOCKED] = "[Drop] ", [EVENT_WOULD_BLOCK] = "[wDrop] "
	};
	if (record->type != EVENT_ALERT)
		return;
	const struct rule *rule = record->rule;
	text_time(text, record->time_us, "%m/%d/%Y-%H:%M:%S.", "  ");
	text_put(text, verdicts[record->verdict]);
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
	if (record->node) {
		text_put(text, "] [Node: ");
		text_number(text, record->node);
	}
	text_put(text, "] {");
	text_protocol(text, record->ip_proto);
	text_put(text, "} ");
	put_endpoint(text, record, record->source,
		     record->has_icmp ? record->icmp_type : record->source_port);
	text_put(text, " -> ");
	put_endpoint(text, record, record->destination,
		     record->has_icmp ? record->icmp_code : record->destination_port);
	text_put(text, "\n");
}
