/* Kerberos 5 (RFC 4120): the exchanges with a key distribution centre. */
#include <netinet/in.h>

#include "protocol/argument.h"
#include "protocol/ber.h"
#include "protocol/events.h"
#include "protocol/kerberos/names.h"

enum {
	KERBEROS_PORT = 88,
	TCP_PREFIX_LEN = 4,
	MAX_MESSAGE = 4 << 20, /* past what any server takes; one too long to keep meets a limit */
	PROBE_LEN = 16,
	MAX_NAME_PARTS = 16
};
enum message_type { AS_REQUEST = 10, AS_REPLY, TGS_REQUEST, TGS_REPLY, ERROR = 30 };

/* The numbers of members in the sequences of RFC 4120, 5. */
enum {
	REQUEST_BODY = 4,
	BODY_CLIENT = 1,
	BODY_REALM = 2,
	BODY_SERVICE = 3,
	REPLY_REALM = 3,
	REPLY_CLIENT = 4,
	REPLY_TICKET = 5,
	REPLY_SEALED = 6,
	TICKET_SERVICE = 2,
	TICKET_SEALED = 3,
	SEALED_TYPE = 0,
	ERROR_CODE = 6,
	ERROR_REALM = 7,
	ERROR_CLIENT = 8,
	ERROR_SERVICE = 10,
	PRINCIPAL_PARTS = 1,
};

enum { KRB5_TYPE, KRB5_ERROR, KRB5_CLIENT, KRB5_SERVICE, KRB5_ENCRYPTION, KRB5_EVENT };
enum { EVENT_MALFORMED_DATA, EVENT_WEAK_ENCRYPTION };

/* AES and Camellia. */
#define STRONG_ENCRYPTIONS (FIELD_RANGE(17, 20) | FIELD_RANGE(25, 26))

struct kerberos {
	struct gather gather[2];
	uint64_t count;
	uint8_t last_request; /* its type */
};

struct kerberos_message {
	struct message message;
	unsigned type;
	struct span members;
	uint64_t tx_id;
};

static struct span ticket_member(const struct kerberos_message *kerberos, unsigned number)
{
	return ber_member(ber_inside(ber_inside(ber_member(kerberos->members, REPLY_TICKET))), number);
}

static bool is_reply(const struct kerberos_message *kerberos)
{
	return kerberos->type == AS_REPLY || kerberos->type == TGS_REPLY;
}

static struct span principal(const struct kerberos_message *kerberos, bool client)
{
	if (kerberos->type == ERROR)
		return ber_member(kerberos->members, client ? ERROR_CLIENT : ERROR_SERVICE);
	if (is_reply(kerberos))
		return client ? ber_member(kerberos->members, REPLY_CLIENT)
			      : ticket_member(kerberos, TICKET_SERVICE);
	return ber_member(ber_inside(ber_member(kerberos->members, REQUEST_BODY)),
			  client ? BODY_CLIENT : BODY_SERVICE);
}

/* Of the ticket in a reply, or of the part that is for the client. */
static bool encryption_of(const struct kerberos_message *kerberos, bool of_ticket, uint64_t *type)
{
	struct span element = ber_member(ber_inside(of_ticket ? ticket_member(kerberos, TICKET_SEALED)
							      : ber_member(kerberos->members, REPLY_SEALED)),
					 SEALED_TYPE);

	return is_reply(kerberos) && ber_take_integer(&element, type);
}

static bool is_weak(uint64_t encryption)
{
	return !(STRONG_ENCRYPTIONS & BIT(min_u64(encryption, 63)));
}

static bool give_name_part(struct parse *parse, struct span name, unsigned index, struct span *value)
{
	struct span parts = ber_inside(ber_member(ber_inside(name), PRINCIPAL_PARTS));
	for (unsigned i = 0; i <= index; i++)
		if (!ber_take(&parts, BER_GENERAL_STRING, value))
			return false;
	if (index >= MAX_NAME_PARTS)
		parse_over_limit(parse);
	return index < MAX_NAME_PARTS;
}

static bool give_integer(struct parse *parse, struct span element, struct span *value)
{
	uint64_t number;
	return ber_take_integer(&element, &number) && give_number(parse, number, value);
}

static bool kerberos_get(struct parse *parse, struct message *message, const struct field_request *request,
			 struct span *value)
{
	const struct kerberos_message *kerberos = CONTAINER_OF(message, struct kerberos_message, message);
	uint64_t type;

	switch (request->field) {
	case KRB5_TYPE:
		return give_number(parse, kerberos->type, value);
	case KRB5_ERROR:
		return kerberos->type == ERROR &&
		       give_integer(parse, ber_member(kerberos->members, ERROR_CODE), value);
	case KRB5_ENCRYPTION:
		return encryption_of(kerberos, true, &type) && give_number(parse, type, value);
	case KRB5_EVENT:
		return event_field_get(parse, message, value);
	default:
		return give_name_part(parse, principal(kerberos, request->field == KRB5_CLIENT),
				      request->index, value);
	}
}

static bool is_message_tag(uint8_t tag)
{
	return tag == BER_APPLICATION + ERROR ||
	       (tag >= BER_APPLICATION + AS_REQUEST && tag <= BER_APPLICATION + TGS_REPLY);
}

static void read_message(struct parse *parse, struct span bytes)
{
	struct kerberos *state = parse->state;
	struct kerberos_message kerberos = { .members = ber_inside(ber_inside(bytes)),
					     .tx_id = state->count };
	uint64_t type;
	if (!bytes.data || !kerberos.members.len || !is_message_tag(bytes.data[0])) {
		COUNT(parse->counters, protocol_malformed);
		parse_event(parse, EVENT_MALFORMED_DATA);
		return;
	}
	kerberos.type = bytes.data[0] & BER_NUMBER_MASK;
	state->count++;
	if (kerberos.type == AS_REQUEST || kerberos.type == TGS_REQUEST)
		state->last_request = (uint8_t)kerberos.type;
	message_begin(parse, &kerberos.message, parse->direction, kerberos_get);
	message_fields(parse, &kerberos.message, FIELD_RANGE(KRB5_TYPE, KRB5_ENCRYPTION));
	if (parse_wants_events(parse, KRB5_EVENT) && encryption_of(&kerberos, false, &type) && is_weak(type))
		message_events(parse, &kerberos.message, BIT(EVENT_WEAK_ENCRYPTION));
	message_end(parse, &kerberos.message);
	record_log(parse, &kerberos.message);
}

static struct record_size measure_message(const uint8_t *header)
{
	const uint32_t whole = TCP_PREFIX_LEN + load_be32(header);
	const bool valid = load_be32(header) <= MAX_MESSAGE && is_message_tag(header[TCP_PREFIX_LEN]);
	return (struct record_size){ valid ? whole : GATHER_MALFORMED, whole };
}

static const struct framing framing = { TCP_PREFIX_LEN + 1, measure_message, .seeks = true };

static size_t kerberos_parse(struct parse *parse, struct span bytes)
{
	struct gather *gathers = parse->state;
	struct span rest = bytes, record;

	if (parse->ip_proto != IPPROTO_TCP)
		read_message(parse, bytes);
	else
		while (gather_next(parse, &gathers[parse->direction], &framing, &rest, &record) ==
		       GATHERED_RECORD)
			read_message(parse, span_from(record, TCP_PREFIX_LEN));
	return bytes.len;
}

static void kerberos_gap(struct parse *parse, uint64_t len)
{
	gather_gap(parse, (struct gather *)parse->state + parse->direction, &framing, len);
}

static enum probe kerberos_probe(const struct parse *parse, struct span bytes)
{
	if (!on_port(parse, KERBEROS_PORT))
		return PROBE_NO;
	if (bytes.len < PROBE_LEN)
		return PROBE_MORE;
	if (parse->ip_proto == IPPROTO_TCP)
		span_take(&bytes, TCP_PREFIX_LEN);
	if (!is_message_tag(bytes.data[0]) || !span_starts(ber_content_so_far(bytes), SPAN("\x30")))
		return PROBE_NO;
	return probe_served_on(parse, KERBEROS_PORT);
}

/* A bit for each encryption type below 64: `weak`, `!weak`, or a list such as `23,!aes128-cts-hmac-sha1-96`.
 */
static bool encryption_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	struct span rest = argument_text(text);
	struct span item = argument_next(&rest, ",");
	uint64_t *types = argument;

	do {
		const bool negated = argument_take(&item, "!");
		const bool weak = span_equal(item, SPAN("weak"));
		uint32_t type = 0;
		if (!weak && !argument_name_or_number(item, kerberos_encryptions, 62, &type, error))
			return false;
		const uint64_t named = weak ? ~STRONG_ENCRYPTIONS : BIT(type);
		*types |= negated ? ~named : named;
		item = argument_next(&rest, ",");
	} while (item.len);
	return true;
}

static bool encryption_test(const void *argument, struct span value)
{
	return *(const uint64_t *)argument & BIT(min_u64(load_le64(value.data), 63));
}

static void describe_text(struct record *record, const char *key, struct span text)
{
	record_text(record, key, text.data ? text : SPAN("<empty>"));
}

static void describe_principal(struct record *record, const char *key, struct span name)
{
	struct span parts = ber_inside(ber_member(ber_inside(name), PRINCIPAL_PARTS)), part;
	uint8_t text[MAX_RECORD_TEXT], *end = text;

	for (; ber_take(&parts, BER_GENERAL_STRING, &part) && part.len < (size_t)(text + sizeof text - end);
	     *end++ = '/')
		end = put_span(end, part);
	describe_text(record, key, end > text ? (struct span){ text, end - 1 - text } : (struct span){ 0 });
}

static void describe(struct parse *parse, struct message *message, struct record *record)
{
	const struct kerberos_message *kerberos = CONTAINER_OF(message, struct kerberos_message, message);
	const struct kerberos *state = parse->state;
	struct span code = ber_member(kerberos->members, ERROR_CODE);
	const struct span realm =
		kerberos->type == ERROR ? ber_member(kerberos->members, ERROR_REALM)
		: is_reply(kerberos)
			? ber_member(kerberos->members, REPLY_REALM)
			: ber_member(ber_inside(ber_member(kerberos->members, REQUEST_BODY)), BODY_REALM);
	uint64_t number;

	record->tx_id = kerberos->tx_id;
	record_name(record, "krb5.msg_type", kerberos_types, kerberos->type);
	if (kerberos->type == ERROR && ber_take_integer(&code, &number)) {
		record_string(record, "krb5.failed_request",
			      name_of_number(kerberos_types, state->last_request));
		record_name(record, "krb5.error_code", kerberos_errors, (uint32_t)number);
	}
	describe_principal(record, "krb5.cname", principal(kerberos, true));
	describe_text(record, "krb5.realm", ber_inside(realm));
	describe_principal(record, "krb5.sname", principal(kerberos, false));

	const bool is_sealed = encryption_of(kerberos, false, &number);

	if (is_sealed)
		record_name(record, "krb5.encryption", kerberos_encryptions, (uint32_t)number);
	else
		record_string(record, "krb5.encryption", "<none>");
	record_bool(record, "krb5.weak_encryption", is_sealed && is_weak(number));
	if (encryption_of(kerberos, true, &number)) {
		record_name(record, "krb5.ticket_encryption", kerberos_encryptions, (uint32_t)number);
		record_bool(record, "krb5.ticket_weak_encryption", is_weak(number));
	}
}

/* clang-format off */
static const struct field fields[] = {
	[KRB5_TYPE] = { "krb5_msg_type", .kind = FIELD_NUMBER, .directions = ON_BOTH,
			.help = "the kind of message; 10 is an AS-REQ" },
	[KRB5_ERROR] = { "krb5_err_code", .kind = FIELD_NUMBER, .directions = ON_BOTH, .help = "an error's code" },
	[KRB5_CLIENT] = { "krb5.cname", { "krb5.cname krb5_cname" }, .kind = FIELD_LIST, .directions = ON_TO_CLIENT,
			  .help = "each part of the client's name" },
	[KRB5_SERVICE] = { "krb5.sname", { "krb5.sname krb5_sname" }, .kind = FIELD_LIST, .directions = ON_TO_CLIENT,
			   .help = "each part of the service's name" },
	[KRB5_ENCRYPTION] = { "krb5.ticket_encryption", .kind = FIELD_TEST, .directions = ON_TO_CLIENT,
			      .parse = encryption_parse, .test = encryption_test,
			      .help = "how a ticket is sealed: weak, or 23,rc4-hmac-exp" },
	[KRB5_EVENT] = EVENT_FIELD_ROW,
};
/* clang-format on */

static const char *const events[] = { "malformed_data", "weak_encryption" };

static const struct record_type record_type = { "krb5", .help = "each Kerberos request, reply and error",
						.describe = describe, .names_sender = true };

const struct protocol krb5_protocol = {
	.name = "krb5",
	.port = KERBEROS_PORT,
	.rule_names = "krb5 kerberos",
	.transports = ON_TCP | ON_UDP,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.record = &record_type,
	.events = events,
	.event_count = COUNT_OF(events),
	.state_size = sizeof(struct kerberos),
	.probe = kerberos_probe,
	.parse = kerberos_parse,
	.gap = kerberos_gap,
	.finish = gather_finish_pair,
};
