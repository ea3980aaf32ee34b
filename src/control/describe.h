/* Addresses, rules and transactions as JSON, for the answers to commands. The caller owns each result. */
#pragma once

#include <jansson.h>

#include "keywords/rule.h"

/* Each byte that is no part of UTF-8 becomes the Latin-1 character, as in events. */
json_t *describe_bytes(struct span bytes);
json_t *describe_address(address_t address, unsigned ip_version);
/* `src_ip` and its kin, with the client first. */
json_t *describe_ends(const address_t address[2], const uint16_t port[2], unsigned ip_version,
		      uint8_t ip_proto);
json_t *describe_rule(const struct rule *rule);
/* An object with a record's members, as an alert shows them. */
json_t *describe_record(struct span record, unsigned service);
/* The URL, host or file that such an object is about; NULL if it names none. */
json_t *describe_name(const json_t *record);

bool describe_read_address(const char *text, address_t *address, struct error *error);
