/* Reading a DNS message (RFC 1035, 4). Both the parser and the output thread do, so this takes plain bytes.
 */
#pragma once

#include "protocol/argument.h"

enum { DNS_HEADER_LEN = 12 };
/* A name is cut here. Resolvers take 255 bytes. */
enum { MAX_DNS_NAME = 1025 };

enum dns_flag {
	DNS_RESPONSE = 0x8000,
	DNS_AUTHORITATIVE = 0x0400,
	DNS_TRUNCATED = 0x0200,
	DNS_RECURSION_DESIRED = 0x0100,
	DNS_RECURSION_AVAILABLE = 0x0080,
	DNS_RESERVED = 0x0040,
};

enum dns_type {
	DNS_A = 1,
	DNS_NS = 2,
	DNS_CNAME = 5,
	DNS_SOA = 6,
	DNS_NULL = 10,
	DNS_PTR = 12,
	DNS_MX = 15,
	DNS_TXT = 16,
	DNS_AAAA = 28,
	DNS_SRV = 33,
	DNS_OPT = 41,
	DNS_SSHFP = 44,
};

enum dns_section { DNS_QUESTIONS, DNS_ANSWERS, DNS_AUTHORITIES, DNS_ADDITIONALS, DNS_SECTIONS };

struct dns_header {
	uint16_t id, flags;
	uint16_t count[DNS_SECTIONS];
};

/* A question, or a resource record. */
struct dns_entry {
	struct span name; /* from its first byte to the message's end, for dns_name_read() */
	struct span data;
	uint32_t ttl;
	uint16_t type, class;
	uint8_t section;
};

/* Goes through a message's entries in order. */
struct dns_reader {
	struct span rest;
	struct dns_header header; /* its counts are of the entries not yet read */
	uint8_t section;	  /* DNS_SECTIONS at the end, and else where reading failed */
};

enum dns_name_fault { DNS_NAME_TOO_LONG = 1, DNS_NAME_LOOPS = 2, DNS_NAME_TOO_MANY_POINTERS = 4 };

struct dns_name {
	size_t len;
	unsigned faults; /* with any, this is only the name's start */
	uint8_t text[MAX_DNS_NAME];
};

extern const struct named_number dns_type_names[], dns_code_names[];

struct dns_header dns_header_read(const uint8_t header[DNS_HEADER_LEN]);
/* `message` has at least a header. */
struct dns_reader dns_reader_of(struct span message);
bool dns_next(struct dns_reader *reader, struct dns_entry *entry);
/* Takes a name from the front, without reading it. */
bool dns_name_skip(struct span *rest);
/* The labels at the front of `at`, joined by dots. False if they are no name. */
bool dns_name_read(struct span message, struct span at, struct dns_name *name);
/* Where the entry's data has a host name; no data if its type has none. */
struct span dns_data_name(const struct dns_entry *entry);

static inline unsigned dns_opcode(uint16_t flags)
{
	return flags >> 11 & 0xf;
}

static inline unsigned dns_rcode(uint16_t flags)
{
	return flags & 0xf;
}

static inline struct span dns_name_span(const struct dns_name *name)
{
	return (struct span){ name->text, name->len };
}
