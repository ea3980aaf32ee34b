/* DNS (RFC 1035) over UDP and TCP, and multicast DNS (RFC 6762). */
#include "protocol/dns/dns.h"

enum {
	DNS_PORT = 53,
	NETBIOS_NAME_PORT = 137,
	MDNS_PORT = 5353,
	TCP_PREFIX_LEN = 2,
	MIN_QUESTION = 5,
	MIN_RECORD = 11,
	CLASS_INTERNET = 1,
	MAX_OPCODE = 6,
};

enum {
	MALFORMED_DATA,
	NOT_REQUEST,
	NOT_RESPONSE,
	Z_FLAG_SET,
	INVALID_OPCODE,
	NAME_TOO_LONG,
	INFINITE_LOOP,
	TOO_MANY_LABELS,
	INVALID_ADDITIONALS,
	INVALID_AUTHORITIES,
};

static const char *const events[] = {
	[MALFORMED_DATA] = "malformed_data",
	[NOT_REQUEST] = "not_request",
	[NOT_RESPONSE] = "not_response",
	[Z_FLAG_SET] = "z_flag_set",
	[INVALID_OPCODE] = "invalid_opcode",
	[NAME_TOO_LONG] = "name_too_long",
	[INFINITE_LOOP] = "infinite_loop",
	[TOO_MANY_LABELS] = "too_many_labels",
	[INVALID_ADDITIONALS] = "invalid_additionals",
	[INVALID_AUTHORITIES] = "invalid_authorities",
};

struct dns {
	struct gather gather[2];
	uint32_t messages;
};

static uint64_t broken_section(unsigned section)
{
	return BIT(section == DNS_ADDITIONALS	? INVALID_ADDITIONALS
		   : section == DNS_AUTHORITIES ? INVALID_AUTHORITIES
						: MALFORMED_DATA);
}

static uint64_t audit_name(struct span message, struct span at, unsigned section)
{
	struct dns_name name;
	if (!dns_name_read(message, at, &name))
		return broken_section(section);
	return (name.faults & DNS_NAME_TOO_LONG ? BIT(NAME_TOO_LONG) : 0) |
	       (name.faults & DNS_NAME_LOOPS ? BIT(INFINITE_LOOP) : 0) |
	       (name.faults & DNS_NAME_TOO_MANY_POINTERS ? BIT(TOO_MANY_LABELS) : 0);
}

/* In multicast DNS every host sends both kinds of message. */
static uint64_t audit(const struct parse *parse, struct span message, bool is_multicast)
{
	struct dns_reader reader = dns_reader_of(message);
	const uint16_t flags = reader.header.flags;
	uint64_t found = (flags & DNS_RESERVED ? BIT(Z_FLAG_SET) : 0) |
			 (dns_opcode(flags) > MAX_OPCODE ? BIT(INVALID_OPCODE) : 0);

	if (!is_multicast && !(flags & DNS_RESPONSE) != (parse->direction == TO_SERVER))
		found |= BIT(parse->direction == TO_SERVER ? NOT_REQUEST : NOT_RESPONSE);
	for (struct dns_entry entry; dns_next(&reader, &entry);) {
		found |= audit_name(message, entry.name, entry.section);
		if (dns_data_name(&entry).len)
			found |= audit_name(message, dns_data_name(&entry), entry.section);
	}
	return found | (reader.section < DNS_SECTIONS ? broken_section(reader.section) : 0);
}

static ALWAYS_INLINE void read_message(struct parse *parse, struct span bytes, bool is_multicast)
{
	if (bytes.len < DNS_HEADER_LEN) {
		COUNT(parse->counters, protocol_malformed);
		parse_event(parse, MALFORMED_DATA);
		return;
	}
	const struct dns_header header = dns_header_read(bytes.data);
	const bool is_response = is_multicast ? header.flags & DNS_RESPONSE : parse->direction == TO_CLIENT;
	uint64_t fields = FIELD_RANGE(DNS_QUESTION_NAMES, DNS_ADDITIONAL_NAMES) |
			  (is_response ? BIT(DNS_RESPONSE_NAMES) : 0);
	struct dns_message dns;

	dns.bytes = bytes;
	dns.number = ((struct dns *)parse->state)->messages++;
	dns.cursor.index = 0;
	if (!is_multicast)
		fields |= FIELD_RANGE(DNS_OPCODE, DNS_TYPES) | (is_response ? 0 : BIT(DNS_QUERY));
	if (fields & BIT(DNS_QUERY) && header.count[DNS_QUESTIONS] > MAX_DNS_QUESTIONS)
		parse_over_limit(parse);
	message_begin(parse, &dns.message, parse->direction, dns_get);
	if (parse_wants_events(parse, DNS_EVENTS))
		fields |= message_note_events(parse, &dns.message, audit(parse, bytes, is_multicast));
	message_fields(parse, &dns.message, fields);
	message_end(parse, &dns.message);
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
		read_message(parse, bytes, false);
	else
		while (gather_next(parse, &dns->gather[parse->direction], &framing, &rest, &record) ==
		       GATHERED_RECORD)
			read_message(parse, span_from(record, TCP_PREFIX_LEN), false);
	return bytes.len;
}

static size_t mdns_parse(struct parse *parse, struct span bytes)
{
	read_message(parse, bytes, true);
	return bytes.len;
}

/* If the gap hid a length, the next segment is taken to begin a message, as it nearly always does. */
static void dns_gap(struct parse *parse, uint64_t len)
{
	struct dns *dns = parse->state;
	gather_gap(parse, &dns->gather[parse->direction], &framing, len);
}

static size_t record_count(const struct dns_header *header)
{
	return (size_t)header->count[DNS_ANSWERS] + header->count[DNS_AUTHORITIES] +
	       header->count[DNS_ADDITIONALS];
}

static bool counts_fit(const struct dns_header *header, size_t whole)
{
	return DNS_HEADER_LEN + (size_t)header->count[DNS_QUESTIONS] * MIN_QUESTION +
		       record_count(header) * MIN_RECORD <=
	       whole;
}

/* Off port 53 only an ordinary recursive query counts, which leaves out mDNS, LLMNR and chance. */
static enum probe probe_other_port(const struct parse *parse, struct span bytes, size_t whole)
{
	struct dns_reader reader = dns_reader_of(bytes);
	struct dns_entry question;

	if ((reader.header.flags & 0xff00) != DNS_RECURSION_DESIRED ||
	    reader.header.count[DNS_QUESTIONS] != 1 || record_count(&reader.header) > 1 ||
	    on_port(parse, NETBIOS_NAME_PORT))
		return PROBE_NO;
	if (!dns_next(&reader, &question))
		return bytes.len < whole ? PROBE_MORE : PROBE_NO;
	return question.class == CLASS_INTERNET ? probe_sent_by(parse, true) : PROBE_NO;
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
		if (bytes.len < TCP_PREFIX_LEN + DNS_HEADER_LEN)
			return PROBE_MORE;
		whole = load_be16(span_take(&bytes, TCP_PREFIX_LEN));
	}
	if (whole < DNS_HEADER_LEN)
		return PROBE_NO;
	if (!usual_port)
		return probe_other_port(parse, bytes, whole);
	const struct dns_header header = dns_header_read(bytes.data);
	if (!counts_fit(&header, whole))
		return PROBE_NO;
	if (parse->ip_proto == IPPROTO_TCP && !parse->midstream)
		return PROBE_YES;
	return probe_sent_by(parse, !(header.flags & DNS_RESPONSE));
}

static enum probe mdns_probe(const struct parse *parse, struct span bytes)
{
	if (!on_port(parse, MDNS_PORT) || bytes.len < DNS_HEADER_LEN)
		return PROBE_NO;
	const struct dns_header header = dns_header_read(bytes.data);
	return counts_fit(&header, bytes.len < MAX_PROBE_BYTES ? bytes.len : UINT16_MAX) ? PROBE_YES
											 : PROBE_NO;
}

const struct protocol dns_protocol = {
	.name = "dns",
	.port = DNS_PORT,
	.rule_names = "dns",
	.transports = ON_TCP | ON_UDP,
	.fields = dns_fields,
	.field_count = DNS_FIELDS,
	.record = &dns_record,
	.events = events,
	.event_count = COUNT_OF(events),
	.state_size = sizeof(struct dns),
	.probe = dns_probe,
	.parse = dns_parse,
	.gap = dns_gap,
	.finish = gather_finish_pair,
};

const struct protocol mdns_protocol = {
	.name = "mdns",
	.port = MDNS_PORT,
	.rule_names = "mdns",
	.transports = ON_UDP,
	.fields = mdns_fields,
	.field_count = MDNS_FIELDS,
	.record = &mdns_record,
	.events = events,
	.event_count = COUNT_OF(events),
	.state_size = sizeof(struct dns),
	.probe = mdns_probe,
	.parse = mdns_parse,
};
