/* DHCP (RFC 2131), and the lease times among its options (RFC 2132, 9). */
#include "protocol/value.h"

enum { SERVER_PORT = 67, CLIENT_PORT = 68, AT_COOKIE = 236, AT_OPTIONS = 240, BOOT_REPLY = 2 };
enum { OPTION_PAD = 0, OPTION_LEASE = 51, OPTION_RENEWAL = 58, OPTION_REBINDING = 59, OPTION_END = 255 };
enum { DHCP_LEASE, DHCP_RENEWAL, DHCP_REBINDING };

struct dhcp_message {
	struct message message;
	struct span options;
};

static bool dhcp_get(struct parse *parse, struct message *message, const struct field_request *request,
		     struct span *value)
{
	static const uint8_t codes[] = { OPTION_LEASE, OPTION_RENEWAL, OPTION_REBINDING };
	struct span rest = CONTAINER_OF(message, struct dhcp_message, message)->options, body;

	for (const uint8_t *code; (code = span_take(&rest, 1)) && *code != OPTION_END;) {
		if (*code == OPTION_PAD)
			continue;
		if (!span_take_vector(&rest, 1, &body))
			break;
		if (*code == codes[request->field] && body.len == sizeof(uint32_t))
			return give_number(parse, load_be32(body.data), value);
	}
	return false;
}

static size_t dhcp_parse(struct parse *parse, struct span bytes)
{
	struct dhcp_message dhcp = { .options = span_from(bytes, AT_OPTIONS) };
	message_whole(parse, &dhcp.message, dhcp_get, FIELD_RANGE(DHCP_LEASE, DHCP_REBINDING));
	return bytes.len;
}

static enum probe dhcp_probe(const struct parse *parse, struct span bytes)
{
	const bool usual_port = on_port(parse, SERVER_PORT) || on_port(parse, CLIENT_PORT);
	return usual_port && bytes.data[0] <= BOOT_REPLY &&
			       span_starts(span_from(bytes, AT_COOKIE), SPAN("\x63\x82\x53\x63"))
		       ? PROBE_YES
		       : PROBE_NO;
}

#define SECONDS .kind = FIELD_NUMBER, .directions = ON_BOTH

static const struct field fields[] = {
	[DHCP_LEASE] = { "dhcp.leasetime", SECONDS, .help = "seconds that a lease lasts" },
	[DHCP_RENEWAL] = { "dhcp.renewal_time", SECONDS, .help = "seconds until a lease is renewed" },
	[DHCP_REBINDING] = { "dhcp.rebinding_time", SECONDS, .help = "seconds until any server is asked" },
};

const struct protocol dhcp_protocol = {
	.name = "dhcp",
	.rule_names = "dhcp",
	.transports = ON_UDP,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.probe = dhcp_probe,
	.parse = dhcp_parse,
};
