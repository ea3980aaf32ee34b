#include "protocol/dns/wire.h"

enum {
	QUESTION_TAIL_LEN = 4, /* type and class */
	TTL_LEN = 4,
	PREFERENCE_LEN = 2,
	MAX_LABEL = 63,
	POINTER_MARK = 0xc0,
	MAX_POINTERS = 128, /* which bounds what one name costs */
};

/* IANA's registries. The commonest first. */
const struct named_number dns_type_names[] = {
	{ "A", 1 },	      { "AAAA", 28 },	{ "CNAME", 5 },	    { "HTTPS", 65 },
	{ "PTR", 12 },	      { "NS", 2 },	{ "SOA", 6 },	    { "OPT", 41 },
	{ "TXT", 16 },	      { "SRV", 33 },	{ "MX", 15 },	    { "MD", 3 },
	{ "MF", 4 },	      { "MB", 7 },	{ "MG", 8 },	    { "MR", 9 },
	{ "NULL", 10 },	      { "WKS", 11 },	{ "HINFO", 13 },    { "MINFO", 14 },
	{ "RP", 17 },	      { "AFSDB", 18 },	{ "X25", 19 },	    { "ISDN", 20 },
	{ "RT", 21 },	      { "NSAP", 22 },	{ "NSAPPTR", 23 },  { "SIG", 24 },
	{ "KEY", 25 },	      { "PX", 26 },	{ "GPOS", 27 },	    { "LOC", 29 },
	{ "NXT", 30 },	      { "ATMA", 34 },	{ "NAPTR", 35 },    { "KX", 36 },
	{ "CERT", 37 },	      { "A6", 38 },	{ "DNAME", 39 },    { "APL", 42 },
	{ "DS", 43 },	      { "SSHFP", 44 },	{ "IPSECKEY", 45 }, { "RRSIG", 46 },
	{ "NSEC", 47 },	      { "DNSKEY", 48 }, { "DHCID", 49 },    { "NSEC3", 50 },
	{ "NSEC3PARAM", 51 }, { "TLSA", 52 },	{ "HIP", 55 },	    { "CDS", 59 },
	{ "CDNSKEY", 60 },    { "SVCB", 64 },	{ "SPF", 99 },	    { "TKEY", 249 },
	{ "TSIG", 250 },      { "IXFR", 251 },	{ "AXFR", 252 },    { "MAILA", 254 },
	{ "ANY", 255 },	      { "URI", 256 },	{ "CAA", 257 },	    { 0 },
};

const struct named_number dns_code_names[] = {
	{ "NOERROR", 0 },
	{ "FORMERR", 1 },
	{ "SERVFAIL", 2 },
	{ "NXDOMAIN", 3 },
	{ "NOTIMP", 4 },
	{ "REFUSED", 5 },
	{ "YXDOMAIN", 6 },
	{ "YXRRSET", 7 },
	{ "NXRRSET", 8 },
	{ "NOTAUTH", 9 },
	{ "NOTZONE", 10 },
	{ "DSOTYPENI", 11 },
	{ 0 },
};

struct dns_header dns_header_read(const uint8_t header[DNS_HEADER_LEN])
{
	return (struct dns_header){ load_be16(header),
				    load_be16(header + 2),
				    { load_be16(header + 4), load_be16(header + 6), load_be16(header + 8),
				      load_be16(header + 10) } };
}

struct dns_reader dns_reader_of(struct span message)
{
	return (struct dns_reader){ span_from(message, DNS_HEADER_LEN), dns_header_read(message.data) };
}

bool dns_name_skip(struct span *rest)
{
	const uint8_t *len;
	while ((len = span_take(rest, 1)) && *len && *len <= MAX_LABEL)
		if (!span_take(rest, *len))
			return false;
	return len && (!*len || (*len >= POINTER_MARK && span_take(rest, 1)));
}

bool dns_next(struct dns_reader *reader, struct dns_entry *entry)
{
	while (reader->section < DNS_SECTIONS && !reader->header.count[reader->section])
		reader->section++;
	struct span rest = reader->rest;
	*entry = (struct dns_entry){ rest, .section = reader->section };
	const uint8_t *tail = reader->section < DNS_SECTIONS && dns_name_skip(&rest)
				      ? span_take(&rest, QUESTION_TAIL_LEN)
				      : NULL;
	if (!tail)
		return false;
	entry->type = load_be16(tail);
	entry->class = load_be16(tail + 2);
	if (reader->section != DNS_QUESTIONS) {
		const uint8_t *ttl = span_take(&rest, TTL_LEN);
		if (!ttl || !span_take_vector(&rest, 2, &entry->data))
			return false;
		entry->ttl = load_be32(ttl);
	}
	reader->header.count[reader->section]--;
	reader->rest = rest;
	return true;
}

static void add_label(struct dns_name *name, struct span label)
{
	if (name->len && name->len < MAX_DNS_NAME)
		name->text[name->len++] = '.';
	if (label.len > MAX_DNS_NAME - name->len) {
		label.len = MAX_DNS_NAME - name->len;
		name->faults |= DNS_NAME_TOO_LONG;
	}
	name->len = (size_t)(put_span(name->text + name->len, label) - name->text);
}

bool dns_name_read(struct span message, struct span at, struct dns_name *name)
{
	name->len = name->faults = 0;
	for (unsigned pointers = 0; at.len && at.data[0] && !name->faults;) {
		struct span label;
		if (at.data[0] < POINTER_MARK) {
			if (at.data[0] > MAX_LABEL || !span_take_vector(&at, 1, &label))
				return false;
			add_label(name, label);
			continue;
		}
		if (at.len < 2)
			return false;
		const struct span target = span_from(message, load_be16(at.data) - (POINTER_MARK << 8));
		name->faults |= (target.data == at.data ? DNS_NAME_LOOPS : 0) |
				(++pointers > MAX_POINTERS ? DNS_NAME_TOO_MANY_POINTERS : 0);
		at = target;
	}
	return at.len;
}

struct span dns_data_name(const struct dns_entry *entry)
{
	switch (entry->type) {
	case DNS_NS:
	case DNS_CNAME:
	case DNS_PTR:
	case DNS_SOA:
		return entry->data;
	case DNS_MX:
		return span_from(entry->data, PREFERENCE_LEN);
	default:
		return (struct span){ 0 };
	}
}
