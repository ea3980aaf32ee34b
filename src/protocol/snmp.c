/* SNMP versions 1 (RFC 1157), 2c (RFC 1901) and 3 (RFC 3412). */
#include "base/json.h"
#include "protocol/ber.h"
#include "protocol/events.h"

enum { AGENT_PORT = 161, TRAP_PORT = 162, WIRE_VERSION_2C = 1, VERSION_3 = 3 };
enum { SNMP_VERSION, SNMP_COMMUNITY, SNMP_PDU_TYPE, SNMP_USER, SNMP_TRAP_TYPE, SNMP_EVENT };
enum { EVENT_MALFORMED_DATA, EVENT_UNKNOWN_SECURITY_MODEL, EVENT_VERSION_MISMATCH };
enum { PDU_TRAP_V1 = 4, MODEL_USER_BASED = 3 };

struct snmp {
	uint64_t count;
	uint64_t version; /* of the first message */
};

struct snmp_message {
	struct message message;
	uint64_t version;
	struct span community, user;
	uint8_t pdu_tag; /* 0 if it is encrypted */
	struct span pdu;
	uint64_t security_model, tx_id;
};

/* The content of a sequence's element at that place; no data if there is none. */
static struct span member(struct span members, unsigned place)
{
	struct span content;
	uint8_t tag;

	for (unsigned i = 0; i <= place; i++)
		if (!ber_take_any(&members, &tag, &content))
			return (struct span){ 0 };
	return content;
}

static uint64_t integer_of(struct span digits)
{
	uint64_t number = 0;

	for (size_t i = 0; i < digits.len; i++)
		number = number << 8 | digits.data[i];
	return number;
}

/* RFC 1157, 4.1.6: its members are an OID, an address, two types, a time and the variables. */
static bool is_old_trap(const struct snmp_message *snmp)
{
	return snmp->pdu_tag == BER_CONTEXT + PDU_TRAP_V1;
}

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
	struct span items, header, skipped, security, scoped;

	if (!ber_take(&bytes, BER_SEQUENCE, &items) || !ber_take_integer(&items, &snmp->version))
		return false;
	if (snmp->version <= WIRE_VERSION_2C) {
		snmp->version++;
		return ber_take(&items, BER_OCTET_STRING, &snmp->community) &&
		       ber_take_any(&items, &snmp->pdu_tag, &snmp->pdu);
	}
	if (snmp->version != VERSION_3 || !ber_take(&items, BER_SEQUENCE, &header) ||
	    !ber_take(&items, BER_OCTET_STRING, &security))
		return false;
	snmp->security_model = integer_of(member(header, 3));
	snmp->user = read_user(security);
	if (ber_take(&items, BER_SEQUENCE, &scoped) && ber_take(&scoped, BER_OCTET_STRING, &skipped) &&
	    ber_take(&scoped, BER_OCTET_STRING, &skipped))
		ber_take_any(&scoped, &snmp->pdu_tag, &snmp->pdu);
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
	case SNMP_TRAP_TYPE:
		return is_old_trap(snmp) && give_number(parse, integer_of(member(snmp->pdu, 2)), value);
	case SNMP_EVENT:
		return event_field_get(parse, message, value);
	default:
		return give_span(snmp->user, value);
	}
}

static size_t snmp_parse(struct parse *parse, struct span bytes)
{
	struct snmp *state = parse->state;
	struct snmp_message snmp = { .tx_id = state->count };
	uint64_t events = 0;

	if (!read_message(bytes, &snmp)) {
		COUNT(parse->counters, protocol_malformed);
		parse_event(parse, EVENT_MALFORMED_DATA);
		return bytes.len;
	}
	if (!state->count++)
		state->version = snmp.version;
	if (snmp.version != state->version)
		events |= BIT(EVENT_VERSION_MISMATCH);
	if (snmp.version == VERSION_3 && snmp.security_model != MODEL_USER_BASED)
		events |= BIT(EVENT_UNKNOWN_SECURITY_MODEL);
	message_begin(parse, &snmp.message, parse->direction, snmp_get);
	message_fields(parse, &snmp.message,
		       FIELD_RANGE(SNMP_VERSION, SNMP_TRAP_TYPE) |
			       message_note_events(parse, &snmp.message, events));
	message_end(parse, &snmp.message);
	record_log(parse, &snmp.message);
	return bytes.len;
}

/* clang-format off */
static const struct named_number pdu_types[] = {
	{ "get_request", 0 }, { "get_next_request", 1 }, { "response", 2 }, { "set_request", 3 },
	{ "trap_v1", PDU_TRAP_V1 }, { "get_bulk_request", 5 }, { "inform_request", 6 }, { "trap_v2", 7 },
	{ "report", 8 }, { 0 },
};

static const struct named_number trap_types[] = {
	{ "coldstart", 0 }, { "warmstart", 1 }, { "linkdown", 2 }, { "linkup", 3 },
	{ "authenticationfailure", 4 }, { "egpneighborloss", 5 }, { "enterprisespecific", 6 }, { 0 },
};
/* clang-format on */

/* X.690, 8.19: numbers of seven bits a byte, of which the first holds two arcs. */
static void as_oid(struct text *out, struct span bytes)
{
	enum { MORE = 0x80, ARCS_IN_FIRST = 40 };
	bool is_first = true;
	uint64_t arc = 0;

	json_open(out, NULL, '"');
	for (size_t i = 0; i < bytes.len; i++) {
		arc = arc << 7 | (bytes.data[i] & ~MORE);
		if (bytes.data[i] & MORE)
			continue;
		if (is_first) {
			const uint64_t top = min_u64(arc / ARCS_IN_FIRST, 2);

			text_number(out, top);
			arc -= top * ARCS_IN_FIRST;
		}
		text_put(out, ".");
		text_number(out, arc);
		is_first = false;
		arc = 0;
	}
	json_close(out, '"');
}

static void describe(struct parse *parse, struct message *message, struct record *record)
{
	const struct snmp_message *snmp = CONTAINER_OF(message, struct snmp_message, message);
	struct span variables = member(snmp->pdu, is_old_trap(snmp) ? 5 : 3), variable;

	record->tx_id = snmp->tx_id;
	record_number(record, "snmp.version", snmp->version);
	if (snmp->pdu_tag)
		record_name(record, "snmp.pdu_type", pdu_types, snmp->pdu_tag & BER_NUMBER_MASK);
	else
		record_string(record, "snmp.pdu_type", "encrypted");
	if (is_old_trap(snmp)) {
		record_name(record, "snmp.trap_type", trap_types, (uint32_t)integer_of(member(snmp->pdu, 2)));
		record_value(record, "snmp.trap_oid", member(snmp->pdu, 0), as_oid);
		record_value(record, "snmp.trap_address", member(snmp->pdu, 1), as_address);
	}
	while (ber_take(&variables, BER_SEQUENCE, &variable))
		record_value(record, "snmp.vars[]", member(variable, 0), as_oid);
	record_text(record, "snmp.community", snmp->community);
	record_text(record, "snmp.usm", snmp->user);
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
	[SNMP_COMMUNITY] = { "snmp.community", .directions = ON_BOTH,
			     .help = "the community, in versions 1 and 2c" },
	[SNMP_PDU_TYPE] = { "snmp.pdu_type", .kind = FIELD_NUMBER, .directions = ON_BOTH, .names = pdu_types,
			    .help = "the operation, by number or name: set_request" },
	[SNMP_USER] = { "snmp.usm", .directions = ON_BOTH,
			.help = "the user, in version 3" },
	[SNMP_TRAP_TYPE] = { "snmp.trap_type", .kind = FIELD_NUMBER, .directions = ON_BOTH, .names = trap_types,
			     .help = "the kind of a version 1 trap, by number or name: linkdown" },
	[SNMP_EVENT] = EVENT_FIELD_ROW,
};
/* clang-format on */

static const char *const events[] = { "malformed_data", "unknown_security_model", "version_mismatch" };

static const struct record_type record_type = { "snmp", .help = "each SNMP message", .describe = describe,
						.names_sender = true };

const struct protocol snmp_protocol = {
	.name = "snmp",
	.port = AGENT_PORT,
	.rule_names = "snmp",
	.transports = ON_UDP,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.record = &record_type,
	.events = events,
	.event_count = COUNT_OF(events),
	.state_size = sizeof(struct snmp),
	.probe = snmp_probe,
	.parse = snmp_parse,
};
