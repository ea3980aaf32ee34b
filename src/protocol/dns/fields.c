/* The DNS keywords, and their values. */
#include "protocol/dns/dns.h"

/* Takes the place of the list's next name. */
static bool next_name(struct dns_cursor *cursor, struct span *name)
{
	const bool is_all = cursor->field == DNS_RESPONSE_NAMES;
	const unsigned section = cursor->field == DNS_QUERY ? DNS_QUESTIONS : cursor->field;
	struct dns_entry entry;

	*name = cursor->data_name;
	cursor->data_name = (struct span){ 0 };
	while (!name->len && dns_next(&cursor->reader, &entry) && (is_all || entry.section <= section)) {
		if (is_all)
			cursor->data_name = dns_data_name(&entry);
		if (is_all || entry.section == section)
			*name = entry.name;
	}
	cursor->index++;
	return name->len;
}

/* A name that cannot be read whole gives what it has, so that it does not hide those after it. */
static bool give_name(struct parse *parse, struct dns_message *dns, const struct field_request *request,
		      struct span *value)
{
	struct dns_cursor *cursor = &dns->cursor;
	struct span at = span_from(dns->bytes, DNS_HEADER_LEN);
	struct dns_name name;

	if (request->field == DNS_QUERY &&
	    request->index >=
		    min_u64(dns_header_read(dns->bytes.data).count[DNS_QUESTIONS], MAX_DNS_QUESTIONS))
		return false;
	if (request->field == DNS_QUERY && !request->index)
		return dns_name_read(dns->bytes, at, &name) && give_copy(parse, name.text, name.len, value);
	if (!cursor->index || cursor->field != request->field || cursor->index > request->index)
		*cursor = (struct dns_cursor){ dns_reader_of(dns->bytes), .field = request->field };
	while (cursor->index <= request->index)
		if (!next_name(cursor, &at))
			return false;
	dns_name_read(dns->bytes, at, &name);
	return give_copy(parse, name.text, name.len, value);
}

/* A request's questions, or a response's answers. */
static bool give_types(struct parse *parse, const struct dns_message *dns, struct span *value)
{
	const unsigned section = dns->message.direction == TO_SERVER ? DNS_QUESTIONS : DNS_ANSWERS;
	struct dns_reader reader = dns_reader_of(dns->bytes);
	uint8_t *types = parse_scratch(parse, reader.header.count[section] * sizeof(uint64_t)), *out = types;

	for (struct dns_entry entry; types && dns_next(&reader, &entry) && entry.section <= section;)
		if (entry.section == section)
			out = mempcpy(out, &(uint64_t){ entry.type }, sizeof(uint64_t));
	return out != types && give_span((struct span){ types, out - types }, value);
}

bool dns_get(struct parse *parse, struct message *message, const struct field_request *request,
	     struct span *value)
{
	struct dns_message *dns = CONTAINER_OF(message, struct dns_message, message);
	switch (request->field) {
	case DNS_EVENTS:
		return event_field_get(parse, message, value);
	case DNS_OPCODE:
		return give_number(parse, dns_opcode(dns_header_read(dns->bytes.data).flags), value);
	case DNS_RCODE:
		return give_number(parse, dns_rcode(dns_header_read(dns->bytes.data).flags), value);
	case DNS_TYPES:
		return give_types(parse, dns, value);
	default:
		return give_name(parse, dns, request, value);
	}
}

/* clang-format off */
#define NAMES(name, sent, text) { name, .kind = FIELD_LIST, .directions = (sent), .help = (text) }
#define SHARED_ROWS(protocol, responses) \
	[DNS_QUESTION_NAMES] = NAMES(protocol ".queries.rrname", ON_BOTH, "the name in each question"), \
	[DNS_ANSWER_NAMES] = NAMES(protocol ".answers.rrname", ON_BOTH, "the name of each answer"), \
	[DNS_AUTHORITY_NAMES] = NAMES(protocol ".authorities.rrname", ON_BOTH, "the name of each authority record"), \
	[DNS_ADDITIONAL_NAMES] = NAMES(protocol ".additionals.rrname", ON_BOTH, "the name of each additional record"), \
	[DNS_RESPONSE_NAMES] = NAMES(protocol ".response.rrname", responses, \
				     "each name in a response, with those in CNAME, PTR, MX, NS and SOA data"), \
	[DNS_EVENTS] = EVENT_FIELD_ROW

const struct field dns_fields[DNS_FIELDS] = {
	SHARED_ROWS("dns", ON_TO_CLIENT),
	[DNS_QUERY] = { "dns.query", { "dns.query dns_query" }, .kind = FIELD_LIST, .directions = ON_TO_SERVER,
			.help = "each name that a request asks about" },
	[DNS_OPCODE] = { "dns.opcode", .kind = FIELD_NUMBER, .directions = ON_BOTH,
			 .help = "the kind of message; 0 is a query" },
	[DNS_RCODE] = { "dns.rcode", .kind = FIELD_NUMBER, .directions = ON_BOTH, .names = dns_code_names,
			.help = "the response code, as 3 or NXDOMAIN" },
	[DNS_TYPES] = { "dns.rrtype", .kind = FIELD_NUMBER, .directions = ON_BOTH, .names = dns_type_names,
			.help = "the type of a request's question or a response's answer, as 16 or TXT" },
};

const struct field mdns_fields[MDNS_FIELDS] = { SHARED_ROWS("mdns", ON_BOTH) };
/* clang-format on */
