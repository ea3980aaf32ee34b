/* DHCP (RFC 2131) and its options (RFC 2132). */
#include "protocol/events.h"
#include "protocol/value.h"

enum { SERVER_PORT = 67, CLIENT_PORT = 68, BOOT_REQUEST = 1, BOOT_REPLY = 2, TYPE_ACK = 5 };
enum { AT_ID = 4, AT_CLIENT_IP = 12, AT_ASSIGNED_IP = 16, AT_SERVER_IP = 20, AT_RELAY_IP = 24, AT_MAC = 28 };
enum { AT_COOKIE = 236, AT_OPTIONS = 240, IPV4_LEN = 4, MAC_LEN = 6 };
enum {
	OPTION_PAD = 0,
	OPTION_MASK = 1,
	OPTION_ROUTERS = 3,
	OPTION_DNS_SERVERS = 6,
	OPTION_HOSTNAME = 12,
	OPTION_REQUESTED_IP = 50,
	OPTION_LEASE = 51,
	OPTION_TYPE = 53,
	OPTION_PARAMETERS = 55,
	OPTION_RENEWAL = 58,
	OPTION_REBINDING = 59,
	OPTION_VENDOR_CLASS = 60,
	OPTION_CLIENT_ID = 61,
	OPTION_END = 255,
};
enum { DHCP_LEASE, DHCP_RENEWAL, DHCP_REBINDING, DHCP_EVENT };
enum { EVENT_TRUNCATED_OPTIONS, EVENT_MALFORMED_OPTIONS };
enum { LOG_EXTENDED };

struct dhcp_message {
	struct message message;
	struct span bytes;
	uint64_t tx_id;
};

/* Takes the next option. False at the end mark, which it leaves, and where the options break off. */
static bool take_option(struct span *rest, uint8_t *code, struct span *body)
{
	while (rest->len && rest->data[0] == OPTION_PAD)
		span_take(rest, 1);
	if (!rest->len || rest->data[0] == OPTION_END)
		return false;
	*code = *span_take(rest, 1);
	if (span_take_vector(rest, 1, body))
		return true;
	rest->len = 0;
	return false;
}

/* The first with that code; it has no data if there is none. */
static struct span option(struct span bytes, uint8_t wanted)
{
	struct span rest = span_from(bytes, AT_OPTIONS), body;

	for (uint8_t code; take_option(&rest, &code, &body);)
		if (code == wanted)
			return body;
	return (struct span){ 0 };
}

static bool is_time(uint8_t code)
{
	return code == OPTION_LEASE || code == OPTION_RENEWAL || code == OPTION_REBINDING;
}

static uint64_t events_of(struct span bytes)
{
	struct span rest = span_from(bytes, AT_OPTIONS), body;
	uint64_t events = 0;

	for (uint8_t code; take_option(&rest, &code, &body);)
		if ((is_time(code) && body.len != sizeof(uint32_t)) ||
		    (code == OPTION_CLIENT_ID && body.len < 2))
			events = BIT(EVENT_MALFORMED_OPTIONS);
	return rest.len ? events : events | BIT(EVENT_TRUNCATED_OPTIONS);
}

static bool dhcp_get(struct parse *parse, struct message *message, const struct field_request *request,
		     struct span *value)
{
	static const uint8_t codes[] = { OPTION_LEASE, OPTION_RENEWAL, OPTION_REBINDING };

	if (request->field == DHCP_EVENT)
		return event_field_get(parse, message, value);

	const struct span body =
		option(CONTAINER_OF(message, struct dhcp_message, message)->bytes, codes[request->field]);

	return body.len == sizeof(uint32_t) && give_number(parse, load_be32(body.data), value);
}

static size_t dhcp_parse(struct parse *parse, struct span bytes)
{
	uint64_t *count = parse->state;
	struct dhcp_message dhcp = { .bytes = bytes, .tx_id = (*count)++ };

	if (bytes.len < AT_OPTIONS) {
		COUNT(parse->counters, protocol_malformed);
		return bytes.len;
	}
	message_begin(parse, &dhcp.message, parse->direction, dhcp_get);
	message_fields(
		parse, &dhcp.message,
		FIELD_RANGE(DHCP_LEASE, DHCP_REBINDING) |
			message_note_events(parse, &dhcp.message,
					    parse_wants_events(parse, DHCP_EVENT) ? events_of(bytes) : 0));
	message_end(parse, &dhcp.message);
	record_log(parse, &dhcp.message);
	return bytes.len;
}

/* clang-format off */
static const struct named_number types[] = {
	{ "discover", 1 }, { "offer", 2 }, { "request", 3 }, { "decline", 4 }, { "ack", TYPE_ACK },
	{ "nak", 6 }, { "release", 7 }, { "inform", 8 }, { 0 },
};

static const struct named_number parameters[] = {
	{ "subnet_mask", OPTION_MASK }, { "router", OPTION_ROUTERS }, { "dns_server", OPTION_DNS_SERVERS },
	{ "domain", 15 }, { "arp_timeout", 35 }, { "ntp_server", 42 }, { "tftp_server_name", 66 },
	{ "tftp_server_ip", 150 }, { 0 },
};
/* clang-format on */

static void describe_time(struct record *record, const char *key, struct span body)
{
	if (body.len == sizeof(uint32_t))
		record_number(record, key, load_be32(body.data));
}

/* The first address, or all of them if the key is an array's. */
static void describe_addresses(struct record *record, const char *key, struct span body)
{
	for (; body.len >= IPV4_LEN; span_take(&body, strchr(key, '[') ? IPV4_LEN : body.len))
		record_value(record, key, span_part(body, 0, IPV4_LEN), as_address);
}

static void describe_extended(struct record *record, struct span bytes)
{
	const struct span asked = option(bytes, OPTION_PARAMETERS);

	describe_addresses(record, "client_ip", span_from(bytes, AT_CLIENT_IP));
	if (bytes.data[0] == BOOT_REPLY) {
		describe_addresses(record, "relay_ip", span_from(bytes, AT_RELAY_IP));
		describe_addresses(record, "next_server_ip", span_from(bytes, AT_SERVER_IP));
	}
	describe_addresses(record, "requested_ip", option(bytes, OPTION_REQUESTED_IP));
	describe_addresses(record, "subnet_mask", option(bytes, OPTION_MASK));
	describe_addresses(record, "routers[]", option(bytes, OPTION_ROUTERS));
	describe_addresses(record, "dns_servers[]", option(bytes, OPTION_DNS_SERVERS));
	describe_time(record, "lease_time", option(bytes, OPTION_LEASE));
	describe_time(record, "rebinding_time", option(bytes, OPTION_REBINDING));
	record_text(record, "vendor_class_identifier", option(bytes, OPTION_VENDOR_CLASS));
	for (size_t i = 0; i < asked.len; i++)
		record_string(record, "params[]", name_of_number(parameters, asked.data[i]));
}

static bool needs_extended(struct text *out, const struct span *parts, const struct record_options *options)
{
	return record_option_is_on(options, LOG_EXTENDED);
}

static void describe(struct parse *parse, struct message *message, struct record *record)
{
	const struct dhcp_message *dhcp = CONTAINER_OF(message, struct dhcp_message, message);
	const struct span bytes = dhcp->bytes, type = option(bytes, OPTION_TYPE),
			  id = option(bytes, OPTION_CLIENT_ID);

	record->tx_id = dhcp->tx_id;
	if (!record->is_for_alert && (!type.len || type.data[0] != TYPE_ACK))
		record_defer(record, needs_extended, NULL, 0);
	record_open(record, "dhcp");
	record_string(record, "type", bytes.data[0] == BOOT_REQUEST ? "request" : "reply");
	record_number(record, "id", load_be32(bytes.data + AT_ID));
	record_value(record, "client_mac", span_part(bytes, AT_MAC, MAC_LEN), as_colon_hex);
	describe_addresses(record, "assigned_ip", span_from(bytes, AT_ASSIGNED_IP));
	if (type.len)
		record_name(record, "dhcp_type", types, type.data[0]);
	if (id.len > 1)
		record_value(record, "client_id", span_from(id, 1), as_colon_hex);
	record_text(record, "hostname", option(bytes, OPTION_HOSTNAME));
	describe_time(record, "renewal_time", option(bytes, OPTION_RENEWAL));
	if (record_if(record, LOG_EXTENDED)) {
		describe_extended(record, bytes);
		record_close(record);
	}
	record_close(record);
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
	[DHCP_EVENT] = EVENT_FIELD_ROW,
};

static const char *const events[] = { "truncated_options", "malformed_options" };

static const struct record_option options[] = {
	[LOG_EXTENDED] = { "extended", "no", "log every DHCP message, with its addresses and options",
			   .is_on_in_alerts = true },
};

static const struct record_type record_type = {
	"dhcp",
	.help = "each lease that a server acknowledges",
	.describe = describe,
	.options = options,
	.option_count = COUNT_OF(options),
	.names_sender = true,
};

const struct protocol dhcp_protocol = {
	.name = "dhcp",
	.rule_names = "dhcp",
	.transports = ON_UDP,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.record = &record_type,
	.events = events,
	.event_count = COUNT_OF(events),
	.state_size = sizeof(uint64_t),
	.probe = dhcp_probe,
	.parse = dhcp_parse,
};
