/* Telnet (RFC 854) has no fields. It is recognised by its option negotiation, for rules that name the
 * service. */
#include "protocol/protocol.h"

enum { WILL = 251, DONT = 254, INTERPRET_AS_COMMAND = 255, LAST_ASSIGNED_OPTION = 49 };

static enum probe telnet_probe(const struct parse *parse, struct span bytes)
{
	if (bytes.data[0] != INTERPRET_AS_COMMAND)
		return PROBE_NO;
	if (bytes.len < 3)
		return PROBE_MORE;
	bool negotiates =
		bytes.data[1] >= WILL && bytes.data[1] <= DONT && bytes.data[2] <= LAST_ASSIGNED_OPTION;
	return negotiates ? PROBE_YES : PROBE_NO;
}

static size_t telnet_parse(struct parse *parse, struct span bytes)
{
	return bytes.len;
}

const struct protocol telnet_protocol = {
	.name = "telnet",
	.rule_names = "telnet",
	.transports = ON_TCP,
	.has_urgent_data = true,
	.probe = telnet_probe,
	.parse = telnet_parse,
};
