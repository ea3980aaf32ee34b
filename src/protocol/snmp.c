/* SNMP versions 1 (RFC 1157), 2c (RFC 1901) and 3 (RFC 3412). */
#include "protocol/ber.h"

enum { AGENT_PORT = 161, TRAP_PORT = 162, WIRE_VERSION_2C = 1, VERSION_3 = 3 };
enum { SNMP_VERSION, SNMP_COMMUNITY, SNMP_PDU_TYPE, SNMP_USER };

struct snmp_message {
	struct message message;
	uint64_t version;
	struct span community, user;
	uint8_t pdu_tag; /* 0 if it is encrypted */
};

/* RFC 3414, 2.4: the engine's id, boots and time, then the user. */
static struct span read_user(struct span security)
{
	struct span items, skipped, user = { 0 };
	if (ber_take(&security, BER_SEQUENCE, &items) && ber_take(&items, BER_OCTET_STRING, &skipped) &&
	    ber_take(&items, BER_INTEGER, &skipped) && ber_take(&items, BER_INTEGER, &skipped))
		ber_take(&items, BER_OCTET_STRING, &user);
	return user;
}

static bool read_message(struct span bytes, struct snmp_message *snmp)
{
	struct span items, skipped, security, scoped;

	if (!ber_take(&bytes, BER_SEQUENCE, &items) || !ber_take_integer(&items, &snmp->version))
		return false;
	if (snmp->version <= WIRE_VERSION_2C) {
		snmp->version++;
		return ber_take(&items, BER_OCTET_STRING, &snmp->community) &&
		       ber_take_any(&items, &snmp->pdu_tag, &skipped);
	}
	if (snmp->version != VERSION_3 || !ber_take(&items, BER_SEQUENCE, &skipped) ||
	    !ber_take(&items, BER_OCTET_STRING, &security))
		return false;
	snmp->user = read_user(security);
	if (ber_take(&items, BER_SEQUENCE, &scoped) && ber_take(&scoped, BER_OCTET_STRING, &skipped) &&
	    ber_take(&scoped, BER_OCTET_STRING, &skipped))
		ber_take_any(&scoped, &snmp->pdu_tag, &skipped);
	return true;
}

static bool snmp_get(struct parse *parse, struct message *message, const struct field_request *request,
		     struct span *value)
{
	const struct snmp_message *snmp = CONTAINER_OF(message, struct snmp_message, message);
	switch (request->field) {
	case SNMP_VERSION:
		return give_number(parse, snmp->version, value);
	case SNMP_COMMUNITY:
		return give_span(snmp->community, value);
	case SNMP_PDU_TYPE:
		return snmp->pdu_tag && give_number(parse, snmp->pdu_tag & BER_NUMBER_MASK, value);
	default:
		return give_span(snmp->user, value);
	}
}

static size_t snmp_parse(struct parse *parse, struct span bytes)
{
	struct snmp_message snmp = { 0 };
	if (read_message(bytes, &snmp))
		message_whole(parse, &snmp.message, snmp_get, FIELD_RANGE(SNMP_VERSION, SNMP_USER));
	else
		COUNT(parse->counters, protocol_malformed);
	return bytes.len;
}

static enum probe snmp_probe(const struct parse *parse, struct span bytes)
{
	if (!on_port(parse, AGENT_PORT) && !on_port(parse, TRAP_PORT))
		return PROBE_NO;
	const struct span items = ber_content_so_far(bytes);
	return bytes.data[0] == BER_SEQUENCE && span_starts(items, SPAN("\x02\x01")) ? PROBE_YES : PROBE_NO;
}

/* clang-format off */
static const struct field fields[] = {
	[SNMP_VERSION] = { "snmp.version", .kind = FIELD_NUMBER, .directions = ON_BOTH, .help = "1, 2 or 3" },
	[SNMP_COMMUNITY] = { "snmp.community", .directions = ON_BOTH, .event_key = "snmp.community",
			     .help = "the community, in versions 1 and 2c" },
	[SNMP_PDU_TYPE] = { "snmp.pdu_type", .kind = FIELD_NUMBER, .directions = ON_BOTH,
			    .help = "the operation; 0 is a get and 3 a set" },
	[SNMP_USER] = { "snmp.usm", .directions = ON_BOTH, .event_key = "snmp.usm",
			.help = "the user, in version 3" },
};
/* clang-format on */

const struct protocol snmp_protocol = {
	.name = "snmp",
	.port = AGENT_PORT,
	.rule_names = "snmp",
	.transports = ON_UDP,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.probe = snmp_probe,
	.parse = snmp_parse,
};
