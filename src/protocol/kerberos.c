/* Kerberos 5 (RFC 4120): the exchanges with a key distribution centre. */
#include <netinet/in.h>

#include "protocol/argument.h"
#include "protocol/ber.h"
#include "protocol/gather.h"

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
	BODY_SERVICE = 3,
	REPLY_CLIENT = 4,
	REPLY_TICKET = 5,
	TICKET_SERVICE = 2,
	TICKET_SEALED = 3,
	SEALED_TYPE = 0,
	ERROR_CODE = 6,
	ERROR_CLIENT = 8,
	ERROR_SERVICE = 10,
	PRINCIPAL_PARTS = 1,
	MAX_MEMBERS = 13,
};

enum { KRB5_TYPE, KRB5_ERROR, KRB5_CLIENT, KRB5_SERVICE, KRB5_ENCRYPTION };

struct kerberos_message {
	struct message message;
	unsigned type;
	struct span members;
};

/* The content of the element at the front; no data if there is none. */
static struct span inside(struct span element)
{
	struct span content = { 0 };
	uint8_t tag;
	ber_take_any(&element, &tag, &content);
	return content;
}

/* The element that a sequence holds under this number. */
static struct span member(struct span members, unsigned number)
{
	struct span element;
	uint8_t tag;
	for (unsigned i = 0; i < MAX_MEMBERS && ber_take_any(&members, &tag, &element); i++)
		if (tag == BER_CONTEXT + number)
			return element;
	return (struct span){ 0 };
}

static struct span ticket_member(const struct kerberos_message *kerberos, unsigned number)
{
	return member(inside(inside(member(kerberos->members, REPLY_TICKET))), number);
}

static bool is_reply(const struct kerberos_message *kerberos)
{
	return kerberos->type == AS_REPLY || kerberos->type == TGS_REPLY;
}

static struct span principal(const struct kerberos_message *kerberos, bool client)
{
	if (kerberos->type == ERROR)
		return member(kerberos->members, client ? ERROR_CLIENT : ERROR_SERVICE);
	if (is_reply(kerberos))
		return client ? member(kerberos->members, REPLY_CLIENT)
			      : ticket_member(kerberos, TICKET_SERVICE);
	return member(inside(member(kerberos->members, REQUEST_BODY)), client ? BODY_CLIENT : BODY_SERVICE);
}

static bool give_name_part(struct parse *parse, struct span name, unsigned index, struct span *value)
{
	struct span parts = inside(member(inside(name), PRINCIPAL_PARTS));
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
	switch (request->field) {
	case KRB5_TYPE:
		return give_number(parse, kerberos->type, value);
	case KRB5_ERROR:
		return kerberos->type == ERROR &&
		       give_integer(parse, member(kerberos->members, ERROR_CODE), value);
	case KRB5_ENCRYPTION:
		return is_reply(kerberos) &&
		       give_integer(parse,
				    member(inside(ticket_member(kerberos, TICKET_SEALED)), SEALED_TYPE),
				    value);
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
	struct kerberos_message kerberos = { .members = inside(inside(bytes)) };
	if (!bytes.data || !kerberos.members.len || !is_message_tag(bytes.data[0])) {
		COUNT(parse->counters, protocol_malformed);
		return;
	}
	kerberos.type = bytes.data[0] & BER_NUMBER_MASK;
	message_whole(parse, &kerberos.message, kerberos_get, FIELD_RANGE(KRB5_TYPE, KRB5_ENCRYPTION));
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
	/* clang-format off */
	static const struct named_number names[] = {
		{ "des-cbc-crc", 1 }, { "des-cbc-md4", 2 }, { "des-cbc-md5", 3 }, { "des3-cbc-md5", 5 },
		{ "des3-cbc-sha1", 7 }, { "des3-cbc-sha1-kd", 16 }, { "aes128-cts-hmac-sha1-96", 17 },
		{ "aes256-cts-hmac-sha1-96", 18 }, { "aes128-cts-hmac-sha256-128", 19 },
		{ "aes256-cts-hmac-sha384-192", 20 }, { "rc4-hmac", 23 }, { "rc4-hmac-exp", 24 },
		{ "camellia128-cts-cmac", 25 }, { "camellia256-cts-cmac", 26 }, { 0 },
	};
	/* clang-format on */
	const uint64_t strong = FIELD_RANGE(17, 20) | FIELD_RANGE(25, 26); /* AES and Camellia */
	struct span rest = argument_text(text);
	struct span item = argument_next(&rest, ",");
	uint64_t *types = argument;

	do {
		const bool negated = argument_take(&item, "!");
		const bool weak = span_equal(item, SPAN("weak"));
		uint32_t type = 0;
		if (!weak && !argument_name_or_number(item, names, 62, &type, error))
			return false;
		const uint64_t named = weak ? ~strong : BIT(type);
		*types |= negated ? ~named : named;
		item = argument_next(&rest, ",");
	} while (item.len);
	return true;
}

static bool encryption_test(const void *argument, struct span value)
{
	return *(const uint64_t *)argument & BIT(min_u64(load_le64(value.data), 63));
}

/* clang-format off */
static const struct field fields[] = {
	[KRB5_TYPE] = { "krb5_msg_type", .kind = FIELD_NUMBER, .directions = ON_BOTH,
			.help = "the kind of message; 10 is an AS-REQ" },
	[KRB5_ERROR] = { "krb5_err_code", .kind = FIELD_NUMBER, .directions = ON_BOTH, .help = "an error's code" },
	[KRB5_CLIENT] = { "krb5.cname", { "krb5.cname krb5_cname" }, .kind = FIELD_LIST, .directions = ON_TO_CLIENT,
			  .event_key = "krb5.cname", .help = "each part of the client's name" },
	[KRB5_SERVICE] = { "krb5.sname", { "krb5.sname krb5_sname" }, .kind = FIELD_LIST, .directions = ON_TO_CLIENT,
			   .event_key = "krb5.sname", .help = "each part of the service's name" },
	[KRB5_ENCRYPTION] = { "krb5.ticket_encryption", .kind = FIELD_TEST, .directions = ON_TO_CLIENT,
			      .parse = encryption_parse, .test = encryption_test,
			      .help = "how a ticket is sealed: weak, or 23,rc4-hmac-exp" },
};
/* clang-format on */

const struct protocol krb5_protocol = {
	.name = "krb5",
	.port = KERBEROS_PORT,
	.rule_names = "krb5 kerberos",
	.transports = ON_TCP | ON_UDP,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.state_size = 2 * sizeof(struct gather),
	.probe = kerberos_probe,
	.parse = kerberos_parse,
	.gap = kerberos_gap,
	.finish = gather_finish_pair,
};
