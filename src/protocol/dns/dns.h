/* What the DNS parser, its fields and its records share. Multicast DNS has the same messages. */
#pragma once

#include "protocol/dns/wire.h"
#include "protocol/events.h"

/* Multicast DNS has the first MDNS_FIELDS. The names of the sections come in their order. */
enum dns_field {
	DNS_QUESTION_NAMES,
	DNS_ANSWER_NAMES,
	DNS_AUTHORITY_NAMES,
	DNS_ADDITIONAL_NAMES,
	DNS_RESPONSE_NAMES,
	DNS_EVENTS,
	MDNS_FIELDS,
	DNS_QUERY = MDNS_FIELDS,
	DNS_OPCODE,
	DNS_RCODE,
	DNS_TYPES,
	DNS_FIELDS,
};

/* Resolvers take one. */
enum { MAX_DNS_QUESTIONS = 32 };

/* Where the last name of a list was found. Rules ask for them in order, so none is searched for twice. */
struct dns_cursor {
	struct dns_reader reader;
	struct span data_name; /* of the entry last read, if that is yet to come */
	unsigned field, index; /* of the next name */
};

struct dns_message {
	struct message message;
	struct span bytes; /* at least a header */
	uint32_t number;   /* in its flow */
	struct dns_cursor cursor;
};

extern const struct field dns_fields[DNS_FIELDS], mdns_fields[MDNS_FIELDS];
extern const struct record_type dns_record, mdns_record;
field_get_fn dns_get;
