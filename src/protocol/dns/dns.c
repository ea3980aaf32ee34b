/* DNS (RFC 1035) over UDP and TCP. */
#include <netinet/in.h>

#include "protocol/dns/dns.h"
#include "protocol/gather.h"
#include "protocol/value.h"

enum {
	DNS_PORT = 53,
	NETBIOS_NAME_PORT = 137,
	HEADER_LEN = 12,
	TCP_PREFIX_LEN = 2,
	QUESTION_TAIL_LEN = 4, /* type and class */
	MIN_QUESTION = 1 + QUESTION_TAIL_LEN,
	MIN_RECORD = 11,
	CLASS_INTERNET = 1,
	MAX_LABEL = 63,
	POINTER_MARK = 0xc0,
	/* Limits on what one message costs. Resolvers take one question, with a name of 255 bytes. */
	MAX_NAME = 1024,
	MAX_POINTERS = 128,
	MAX_QUESTIONS = 32,
};

enum { FLAG_RESPONSE = 0x8000, OPCODE_SHIFT = 11, FLAG_RECURSE = 0x0100, CODE_MASK = 0xf };
enum { DNS_QUERY, DNS_OPCODE, DNS_RCODE };

struct dns_header {
	uint16_t flags, questions;
	uint32_t records;
};

struct dns_message {
	struct message message;
	struct span bytes;
	struct dns_header header;
};

struct dns {
	struct gather gather[2];
};

static struct dns_header read_header(const uint8_t *at)
{
	return (struct dns_header){ .flags = load_be16(at + 2),
				    .questions = load_be16(at + 4),
				    .records = load_be16(at + 6) + load_be16(at + 8) + load_be16(at + 10) };
}

/* Passes over a question, and gives its type and class. */
static const uint8_t *skip_question(struct span *rest)
{
	const uint8_t *len;
	while ((len = span_take(rest, 1)) && *len && *len <= MAX_LABEL)
		if (!span_take(rest, *len))
			return NULL;
	if (!len || (*len && (*len < POINTER_MARK || !span_take(rest, 1))))
		return NULL;
	return span_take(rest, QUESTION_TAIL_LEN);
}

/* The labels at the front of `rest`, joined by dots. */
static bool give_name(struct parse *parse, struct span message, struct span rest, struct span *value)
{
	uint8_t name[MAX_NAME];
	size_t len = 0;

	for (unsigned pointers = 0; rest.len && rest.data[0];) {
		struct span label;
		if (rest.data[0] >= POINTER_MARK) {
			if (rest.len < 2 || ++pointers > MAX_POINTERS)
				return false;
			rest = span_from(message, load_be16(rest.data) - (POINTER_MARK << 8));
			continue;
		}
		if (rest.data[0] > MAX_LABEL || !span_take_vector(&rest, 1, &label))
			return false;
		if (len + 1 + label.len > sizeof name)
			break;
		if (len)
			name[len++] = '.';
		len = put_span(name + len, label) - name;
	}
	return rest.len && give_copy(parse, name, len, value);
}

static bool give_query(struct parse *parse, const struct dns_message *dns, unsigned index, struct span *value)
{
	struct span rest = span_from(dns->bytes, HEADER_LEN);
	if (index >= min_u64(dns->header.questions, MAX_QUESTIONS))
		return false;
	while (index--)
		if (!skip_question(&rest))
			return false;
	return give_name(parse, dns->bytes, rest, value);
}

static bool dns_get(struct parse *parse, struct message *message, const struct field_request *request,
		    struct span *value)
{
	const struct dns_message *dns = CONTAINER_OF(message, struct dns_message, message);
	switch (request->field) {
	case DNS_QUERY:
		return give_query(parse, dns, request->index, value);
	case DNS_OPCODE:
		return give_number(parse, dns->header.flags >> OPCODE_SHIFT & CODE_MASK, value);
	default:
		return give_number(parse, dns->header.flags & CODE_MASK, value);
	}
}

static void read_message(struct parse *parse, struct span bytes)
{
	if (bytes.len < HEADER_LEN) {
		COUNT(parse->counters, protocol_malformed);
		return;
	}
	struct dns_message dns = { .bytes = bytes, .header = read_header(bytes.data) };
	if (dns.header.questions > MAX_QUESTIONS && parse->direction == TO_SERVER)
		parse_over_limit(parse);
	message_whole(parse, &dns.message, dns_get,
		      BIT(DNS_OPCODE) | BIT(parse->direction == TO_SERVER ? DNS_QUERY : DNS_RCODE));
	record_log(parse, &dns.message);
}

static struct record_size measure_message(const uint8_t *header)
{
	uint32_t whole = TCP_PREFIX_LEN + load_be16(header);
	return (struct record_size){ whole, whole };
}

static const struct framing framing = { TCP_PREFIX_LEN, measure_message };

static size_t dns_parse(struct parse *parse, struct span bytes)
{
	struct dns *dns = parse->state;
	struct span rest = bytes, record;

	if (parse->ip_proto != IPPROTO_TCP)
		read_message(parse, bytes);
	else
		while (gather_next(parse, &dns->gather[parse->direction], &framing, &rest, &record) ==
		       GATHERED_RECORD)
			read_message(parse, span_from(record, TCP_PREFIX_LEN));
	return bytes.len;
}

/* If the gap hid a length, the next segment is taken to begin a message, as it nearly always does. */
static void dns_gap(struct parse *parse, uint64_t len)
{
	struct dns *dns = parse->state;
	gather_gap(parse, &dns->gather[parse->direction], &framing, len);
}

/* Off port 53 only an ordinary recursive query counts, which leaves out mDNS, LLMNR and chance. */
static enum probe probe_other_port(const struct parse *parse, struct span bytes, size_t whole)
{
	const struct dns_header header = read_header(bytes.data);
	struct span rest = span_from(bytes, HEADER_LEN);

	if ((header.flags & 0xff00) != FLAG_RECURSE || header.questions != 1 || header.records > 1 ||
	    on_port(parse, NETBIOS_NAME_PORT))
		return PROBE_NO;
	const uint8_t *tail = skip_question(&rest);
	if (!tail)
		return bytes.len < whole ? PROBE_MORE : PROBE_NO;
	return load_be16(tail + 2) == CLASS_INTERNET ? probe_sent_by(parse, true) : PROBE_NO;
}

static enum probe dns_probe(const struct parse *parse, struct span bytes)
{
	const bool usual_port = on_port(parse, DNS_PORT);
	size_t whole = bytes.len < MAX_PROBE_BYTES ? bytes.len : UINT16_MAX;

	if (!usual_port && !parse->settings->dns_any_port)
		return PROBE_NO;
	if (parse->ip_proto == IPPROTO_TCP) {
		if (!usual_port && bytes.data[0] > 1) /* no ordinary query is 512 bytes long */
			return PROBE_NO;
		if (bytes.len < TCP_PREFIX_LEN + HEADER_LEN)
			return PROBE_MORE;
		whole = load_be16(span_take(&bytes, TCP_PREFIX_LEN));
	}
	if (whole < HEADER_LEN)
		return PROBE_NO;
	if (!usual_port)
		return probe_other_port(parse, bytes, whole);
	const struct dns_header header = read_header(bytes.data);
	if (HEADER_LEN + (size_t)header.questions * MIN_QUESTION + (size_t)header.records * MIN_RECORD >
	    whole)
		return PROBE_NO;
	if (parse->ip_proto == IPPROTO_TCP && !parse->midstream)
		return PROBE_YES;
	return probe_sent_by(parse, !(header.flags & FLAG_RESPONSE));
}

static const struct field fields[] = {
	[DNS_QUERY] = { "dns.query",
			{ "dns.query dns_query" },
			.kind = FIELD_LIST,
			.directions = ON_TO_SERVER,
			.help = "each name that a request asks about" },
	[DNS_OPCODE] = { "dns.opcode", .kind = FIELD_NUMBER, .directions = ON_BOTH,
			 .help = "the kind of message; 0 is a query" },
	[DNS_RCODE] = { "dns.rcode", .kind = FIELD_NUMBER, .directions = ON_TO_CLIENT,
			.help = "a response's code; 3 is no such name" },
};

static void describe(struct parse *parse, struct message *message, struct record *record)
{
	const struct dns_message *dns = CONTAINER_OF(message, struct dns_message, message);
	struct span parts[2] = { dns->bytes };
	give_query(parse, dns, 0, &parts[1]);
	record_defer(record, dns_write, parts, COUNT_OF(parts));
}

static const struct record_type record_type = { "dns", .help = "each query and each answer",
						.describe = describe };

const struct protocol dns_protocol = {
	.name = "dns",
	.port = DNS_PORT,
	.rule_names = "dns",
	.transports = ON_TCP | ON_UDP,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.record = &record_type,
	.state_size = sizeof(struct dns),
	.probe = dns_probe,
	.parse = dns_parse,
	.gap = dns_gap,
	.finish = gather_finish_pair,
};
