/* The `dns` and `mdns` records. A worker only copies the message, and the output thread reads it here. */
#include <stdlib.h>

#include "base/json.h"
#include "protocol/dns/dns.h"

enum { OPTION_VERSION, OPTION_REQUESTS, OPTION_RESPONSES, OPTION_FORMATS, OPTION_TYPES, OPTION_MAX_ANSWERS };

static const struct record_option dns_options[] = {
	[OPTION_VERSION] = { "version", "3", "the format: 2 is Suricata 7's", .choices = "2,3",
			     .main_preset = "2" },
	[OPTION_REQUESTS] = { "requests", "yes", "whether requests are logged" },
	[OPTION_RESPONSES] = { "responses", "yes", "whether responses are logged" },
	[OPTION_FORMATS] = { "formats", "detailed,grouped", "`answers`, `grouped` by type, or both",
			     .choices = "detailed,grouped", .main_preset = "detailed" },
	[OPTION_TYPES] = { "types", "", "log only messages that ask for one of these types, as in `a,aaaa`" },
	[OPTION_MAX_ANSWERS] = { "max-answers", "65535", "the most records shown of each section",
				 .main_preset = "32" },
};

/* Compressed names can grow a message a hundredfold. No further record is added to an event this long. */
enum { MAX_EVENT_BYTES = 128 * 1024 };
enum { SOA_NUMBERS = 5, SRV_NUMBERS_LEN = 6, SSHFP_NUMBERS_LEN = 2, IPV4_LEN = 4, IPV6_LEN = 16 };

struct writer {
	struct text *out;
	size_t end; /* of the room in `out` */
	struct span message;
	unsigned most; /* records of one section */
	bool is_multicast;
};

static const char *const section_keys[DNS_SECTIONS] = { "queries", "answers", "authorities", "additionals" };

static const char *name_of(const struct named_number *names, unsigned number)
{
	while (names->name && names->number != number)
		names++;
	return names->name;
}

static void put_named(struct text *out, const char *key, const struct named_number *names, unsigned number)
{
	const char *name = name_of(names, number);
	json_open(out, key, '"');
	if (name)
		text_put(out, name);
	else
		text_number(out, number);
	json_close(out, '"');
}

/* `cut_key` marks a name that is not whole. */
static void put_name(const struct writer *writer, const char *key, const char *cut_key, struct span at)
{
	struct dns_name name;
	const bool is_whole = dns_name_read(writer->message, at, &name) && !name.faults;
	json_put_bytes(writer->out, key, dns_name_span(&name));
	if (!is_whole && cut_key)
		json_put_bool(writer->out, cut_key, true);
}

static void put_soa(const struct writer *writer, struct span data)
{
	static const char *const keys[SOA_NUMBERS] = { "serial", "refresh", "retry", "expire", "minimum" };
	put_name(writer, "mname", "mname_truncated", data);
	if (!dns_name_skip(&data))
		return;
	put_name(writer, "rname", NULL, data);
	const uint8_t *numbers =
		dns_name_skip(&data) ? span_take(&data, sizeof(uint32_t[SOA_NUMBERS])) : NULL;
	for (size_t i = 0; numbers && i < SOA_NUMBERS; i++)
		json_put_number(writer->out, keys[i], load_be32(numbers + i * sizeof(uint32_t)));
}

/* The types whose data is an object. */
static const char *object_key(uint16_t type)
{
	return type == DNS_SOA ? "soa" : type == DNS_SRV ? "srv" : type == DNS_SSHFP ? "sshfp" : NULL;
}

static void put_object(const struct writer *writer, const char *key, uint16_t type, struct span data)
{
	struct text *out = writer->out;
	const uint8_t *numbers;
	json_open(out, key, '{');
	if (type == DNS_SOA) {
		put_soa(writer, data);
	} else if (type == DNS_SRV && (numbers = span_take(&data, SRV_NUMBERS_LEN))) {
		json_put_number(out, "priority", load_be16(numbers));
		json_put_number(out, "weight", load_be16(numbers + 2));
		json_put_number(out, "port", load_be16(numbers + 4));
		put_name(writer, "name", NULL, data);
	} else if (type == DNS_SSHFP && (numbers = span_take(&data, SSHFP_NUMBERS_LEN))) {
		json_key(out, SPAN("fingerprint"));
		as_colon_hex(out, data);
		json_put_number(out, "algo", numbers[0]);
		json_put_number(out, "type", numbers[1]);
	}
	json_close(out, '}');
}

/* The types whose data is shown, and so can be grouped. */
static bool is_shown(const struct dns_entry *entry)
{
	return object_key(entry->type) || dns_data_name(entry).len || entry->type == DNS_TXT ||
	       entry->type == DNS_NULL || (entry->type == DNS_A && entry->data.len == IPV4_LEN) ||
	       (entry->type == DNS_AAAA && entry->data.len == IPV6_LEN);
}

/* Leaves in a TXT record the strings after its first, and empties any other. `key` is NULL in an array. */
static void take_data(const struct writer *writer, const char *key, struct dns_entry *entry)
{
	const unsigned ip_version = entry->type == DNS_A ? 4 : 6;
	struct span string = entry->data;

	if (entry->type == DNS_TXT && span_take_vector(&entry->data, 1, &string)) {
		json_put_bytes(writer->out, key, string);
		return;
	}
	if (object_key(entry->type))
		put_object(writer, key ? object_key(entry->type) : NULL, entry->type, entry->data);
	else if (dns_data_name(entry).len)
		put_name(writer, key, NULL, dns_data_name(entry));
	else if (entry->type == DNS_A || entry->type == DNS_AAAA)
		json_put_address(writer->out, key, address_load(entry->data.data, ip_version), ip_version);
	else
		json_put_bytes(writer->out, key, string);
	entry->data.len = 0;
}

/* RFC 6891, 6.1.2. */
static void put_edns_options(struct text *out, struct span data)
{
	struct span value;
	json_open(out, "opt", '[');
	for (const uint8_t *code; (code = span_take(&data, 2)) && span_take_vector(&data, 2, &value);) {
		json_open(out, NULL, '{');
		json_put_number(out, "code", load_be16(code));
		json_key(out, SPAN("data"));
		as_hex(out, value);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static bool has_room(const struct writer *writer)
{
	return writer->out->len < writer->end;
}

/* Suricata's schema has only these two types, and not among the authorities. */
static void put_multicast_data(const struct writer *writer, struct dns_entry *entry)
{
	if (entry->section == DNS_AUTHORITIES || !entry->data.len)
		return;
	if (entry->type == DNS_PTR)
		take_data(writer, "ptr", entry);
	if (entry->type != DNS_TXT)
		return;
	json_open(writer->out, "txt", '[');
	while (entry->data.len)
		take_data(writer, NULL, entry);
	json_close(writer->out, ']');
}

/* Each string of a TXT record is shown as a record of its own. */
static void put_entry(const struct writer *writer, struct dns_entry *entry)
{
	struct text *out = writer->out;
	const bool is_question = entry->section == DNS_QUESTIONS;
	do {
		json_open(out, NULL, '{');
		put_name(writer, "rrname",
			 is_question || entry->section == DNS_AUTHORITIES ? "rrname_truncated" : NULL,
			 entry->name);
		if (is_question || !writer->is_multicast)
			put_named(out, "rrtype", dns_type_names, entry->type);
		if (!is_question && !writer->is_multicast)
			json_put_number(out, "ttl", entry->ttl);
		if (writer->is_multicast)
			put_multicast_data(writer, entry);
		else if (entry->type == DNS_OPT && entry->section == DNS_ADDITIONALS && entry->data.len >= 4)
			put_edns_options(out, entry->data);
		else if (!is_question && is_shown(entry))
			take_data(writer, "rdata", entry);
		json_close(out, '}');
	} while (entry->type == DNS_TXT && entry->data.len && !writer->is_multicast && has_room(writer));
}

/* `wanted` are bits of sections. An EDNS record with no options says nothing, and is left out. */
static void put_sections(const struct writer *writer, unsigned wanted)
{
	struct dns_reader reader = dns_reader_of(writer->message);
	unsigned open = DNS_SECTIONS, count = 0;
	for (struct dns_entry entry; dns_next(&reader, &entry) && has_room(writer);) {
		if (!(wanted & BIT(entry.section)) ||
		    (entry.type == DNS_OPT && !entry.data.len && entry.section))
			continue;
		if (entry.section != open) {
			if (open != DNS_SECTIONS)
				json_close(writer->out, ']');
			json_open(writer->out, section_keys[entry.section], '[');
			open = entry.section;
			count = 0;
		}
		if (count++ < writer->most)
			put_entry(writer, &entry);
	}
	if (open != DNS_SECTIONS)
		json_close(writer->out, ']');
}

static bool next_answer(struct dns_reader *reader, struct dns_entry *entry)
{
	while (dns_next(reader, entry) && entry->section <= DNS_ANSWERS)
		if (entry->section == DNS_ANSWERS && is_shown(entry))
			return true;
	return false;
}

static void put_grouped(const struct writer *writer)
{
	struct dns_reader reader = dns_reader_of(writer->message);
	uint64_t done = 0; /* every type that is shown is below 64 */
	for (struct dns_entry entry; next_answer(&reader, &entry) && has_room(writer);) {
		const uint16_t type = entry.type;
		if (done & BIT(type))
			continue;
		if (!done)
			json_open(writer->out, "grouped", '{');
		done |= BIT(type);
		json_open(writer->out, name_of(dns_type_names, type), '[');
		struct dns_reader later = reader;
		unsigned count = 0;
		do {
			for (bool is_due = entry.type == type && count++ < writer->most; is_due;
			     is_due = entry.data.len)
				take_data(writer, NULL, &entry);
		} while (has_room(writer) && next_answer(&later, &entry));
		json_close(writer->out, ']');
	}
	if (done)
		json_close(writer->out, '}');
}

static const struct {
	const char *key;
	enum dns_flag flag;
} flag_keys[] = { { "qr", DNS_RESPONSE },	   { "aa", DNS_AUTHORITATIVE },	      { "tc", DNS_TRUNCATED },
		  { "rd", DNS_RECURSION_DESIRED }, { "ra", DNS_RECURSION_AVAILABLE }, { "z", DNS_RESERVED } };

static void put_flags(struct text *out, uint16_t flags)
{
	json_open(out, "flags", '"');
	text_hex_number(out, flags, 1);
	json_close(out, '"');
	for (size_t i = 0; i < COUNT_OF(flag_keys); i++)
		if (flags & flag_keys[i].flag)
			json_put_bool(out, flag_keys[i].key, true);
	put_named(out, "rcode", dns_code_names, dns_rcode(flags));
}

static bool asks_for(struct span message, const char *types)
{
	struct dns_reader reader = dns_reader_of(message);
	for (struct dns_entry entry; dns_next(&reader, &entry) && entry.section == DNS_QUESTIONS;) {
		const char *name = name_of(dns_type_names, entry.type);
		if (name && record_list_has(types, span_of(name)))
			return true;
	}
	return false;
}

static bool is_version_2(const struct record_options *options)
{
	return *options->text[OPTION_VERSION] == '2';
}

/* Version 2 has the first question in place of `queries`. */
static void put_question(const struct writer *writer)
{
	struct dns_reader reader = dns_reader_of(writer->message);
	struct dns_entry entry;
	if (reader.header.count[DNS_QUESTIONS])
		put_name(writer, "rrname", NULL, reader.rest);
	if (dns_next(&reader, &entry) && entry.section == DNS_QUESTIONS)
		put_named(writer->out, "rrtype", dns_type_names, entry.type);
	while (dns_next(&reader, &entry))
		continue;
	if (reader.section < DNS_SECTIONS)
		json_put_bool(writer->out, "malformed", true);
}

static bool write_dns(struct text *out, const struct span *parts, const struct record_options *options)
{
	static const char *const types[2][2] = { { "request", "response" }, { "query", "answer" } };
	const struct writer writer = { out, out->len + MAX_EVENT_BYTES, parts[0],
				       (unsigned)strtoul(options->text[OPTION_MAX_ANSWERS], NULL, 10) };
	const struct dns_header header = dns_header_read(parts[0].data);
	const bool is_response = header.flags & DNS_RESPONSE, is_old = is_version_2(options);
	unsigned sections = BIT(DNS_AUTHORITIES) | BIT(DNS_ADDITIONALS) | (is_old ? 0 : BIT(DNS_QUESTIONS));

	if (!record_option_is_on(options, is_response ? OPTION_RESPONSES : OPTION_REQUESTS) ||
	    (record_option_is_on(options, OPTION_TYPES) && !asks_for(parts[0], options->text[OPTION_TYPES])))
		return false;
	json_put_number(out, "version", is_old ? 2 : 3);
	json_put_string(out, "type", types[is_old][is_response]);
	json_put_number(out, "id", header.id);
	if (is_response || !is_old)
		put_flags(out, header.flags);
	json_put_number(out, "opcode", dns_opcode(header.flags));
	if (is_old)
		put_question(&writer);
	if (record_list_has(options->text[OPTION_FORMATS], SPAN("detailed")))
		sections |= BIT(DNS_ANSWERS);
	put_sections(&writer, sections);
	if (header.count[DNS_ANSWERS] && record_list_has(options->text[OPTION_FORMATS], SPAN("grouped")))
		put_grouped(&writer);
	return true;
}

static bool write_mdns(struct text *out, const struct span *parts, const struct record_options *options)
{
	const struct dns_header header = dns_header_read(parts[0].data);
	json_put_string(out, "type", header.flags & DNS_RESPONSE ? "response" : "request");
	json_put_number(out, "id", header.id);
	json_open(out, "flags", '[');
	for (size_t i = 1; i < COUNT_OF(flag_keys); i++)
		if (header.flags & flag_keys[i].flag)
			json_put_string(out, NULL, flag_keys[i].key);
	json_close(out, ']');
	json_put_number(out, "opcode", dns_opcode(header.flags));
	json_put_number(out, "rcode", dns_rcode(header.flags));
	put_sections(&(struct writer){ out, out->len + MAX_EVENT_BYTES, parts[0], UINT16_MAX, true },
		     BIT(DNS_SECTIONS) - 1);
	return true;
}

static void describe_dns(struct parse *parse, struct message *message, struct record *record)
{
	const struct dns_message *dns = CONTAINER_OF(message, struct dns_message, message);
	record->tx_id = dns->number;
	record_open(record, "dns");
	record_number(record, "tx_id", dns->number);
	record_defer(record, write_dns, &dns->bytes, 1);
	record_close(record);
}

static void describe_mdns(struct parse *parse, struct message *message, struct record *record)
{
	const struct dns_message *dns = CONTAINER_OF(message, struct dns_message, message);
	record->tx_id = dns->number;
	record_open(record, "mdns");
	record_defer(record, write_mdns, &dns->bytes, 1);
	record_close(record);
}

const struct record_type dns_record = {
	"dns",
	.help = "each request and each response",
	.describe = describe_dns,
	.options = dns_options,
	.option_count = COUNT_OF(dns_options),
	.names_sender = true,
	.names_client = is_version_2,
};

const struct record_type mdns_record = {
	"mdns",
	.help = "each request and each response",
	.describe = describe_mdns,
	.names_sender = true,
};
