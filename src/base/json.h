/*
 * Appends JSON to a text. Events do not go through jansson: it refuses bytes that are not UTF-8, which the
 * wire is full of, and it allocates for every field.
 */
#pragma once

#include "base/syntax.h"
#include "base/text.h"

/*
 * Each of these first adds a comma if one is due. Only json_key() escapes its key, so the others take weir's
 * own words, or NULL: for an array's element, or after json_key().
 */
void json_key(struct text *text, struct span key);
void json_open(struct text *text, const char *key, char bracket);
void json_close(struct text *text, char bracket);
void json_put_number(struct text *text, const char *key, uint64_t number);
/* A byte that is no part of a UTF-8 character becomes the character of that number, as in Latin-1. */
void json_put_bytes(struct text *text, const char *key, struct span bytes);
void json_put_string(struct text *text, const char *key, const char *string);
void json_put_bool(struct text *text, const char *key, bool value);
void json_put_base64(struct text *text, const char *key, struct span bytes);
void json_put_address(struct text *text, const char *key, address_t address, unsigned ip_version);
