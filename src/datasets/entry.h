/* The types of dataset, and their entries as text and as a table's keys. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"
#include "base/error.h"

#define SET_TYPE_NAMES "string md5 sha1 sha256 ipv4 ip domain"
enum set_type { SET_STRING, SET_MD5, SET_SHA1, SET_SHA256, SET_IPV4, SET_IP, SET_DOMAIN };

/* An address's key is its 4 or 16 bytes, and then the length of its prefix. A domain's is in lower case. */
enum {
	IPV4_ADDRESS_BYTES = 4,
	IPV6_ADDRESS_BYTES = 16,
	MAX_ADDRESS_KEY = IPV6_ADDRESS_BYTES + 1,
	MAX_DOMAIN_BYTES = 253
};

static inline bool set_type_is_address(enum set_type type)
{
	return type == SET_IPV4 || type == SET_IP;
}

const char *set_type_name(enum set_type type);
/* 0 for a type that is no digest. */
size_t set_type_digest_len(enum set_type type);

/*
 * Reads one entry. `room` takes the key, and has MAX_ENTRY_KEY bytes. A string is in base64, as Suricata
 * writes it, unless it `is_plain`.
 */
bool entry_parse(enum set_type type, struct span text, bool is_plain, uint8_t *room, struct span *key,
		 struct error *error);
/* Whether a name from the wire could stand in a list, so that saving it cannot add other lines. */
bool domain_is_plain(struct span key);
void entry_print(enum set_type type, struct span key, bool is_plain, FILE *out);

/* `address` has 4 or 16 bytes. An IPv4 address within IPv6 is made the former. */
struct span address_unmapped(struct span address);
struct span address_key(struct span address, unsigned prefix_len, uint8_t room[MAX_ADDRESS_KEY]);
