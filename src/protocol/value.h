/* Small pieces for reading fields from the wire and handing them to rules. */
#pragma once

#include <netinet/in.h>

#include "protocol/protocol.h"

/* Bits `first` to `last`, both included. */
#define FIELD_RANGE(first, last) (BIT((last) + 1) - BIT(first))

/* The start of a row whose name is its keyword in all three dialects. */
#define IN_EVERY_DIALECT(keyword)                                                                            \
	keyword,                                                                                             \
	{                                                                                                    \
		keyword, keyword, keyword                                                                    \
	}

/* Takes a big-endian length of `width` bytes, and then that many bytes. */
static inline bool span_take_vector(struct span *input, unsigned width, struct span *vector)
{
	const uint8_t *prefix = span_take(input, width);
	size_t len = 0;
	for (unsigned i = 0; prefix && i < width; i++)
		len = len << 8 | prefix[i];
	if (!prefix || len > input->len)
		return false;
	*vector = (struct span){ span_take(input, len), len };
	return true;
}

/* NULL if it has none. */
static inline const char *name_of_number(const struct named_number *names, uint64_t number)
{
	while (names->name && names->number != number)
		names++;
	return names->name;
}

static inline bool on_port(const struct parse *parse, uint16_t port)
{
	return parse->port[0] == port || parse->port[1] == port;
}

/* The answer of a probe that knows its protocol, and whether a client sent these bytes. */
static inline enum probe probe_sent_by(const struct parse *parse, bool client)
{
	return client == (parse->direction == TO_SERVER) ? PROBE_YES : PROBE_REVERSED;
}

/* The same for one that knows the server's port. A handshake that was seen settles it. */
static inline enum probe probe_served_on(const struct parse *parse, uint16_t port)
{
	return parse->port[1] == port || (parse->ip_proto == IPPROTO_TCP && !parse->midstream)
		       ? PROBE_YES
		       : PROBE_REVERSED;
}

/* Whether `bytes` begin with `prefix`, or still might. */
static inline enum probe probe_prefix(struct span bytes, struct span prefix)
{
	if (bytes.data[0] != prefix.data[0])
		return PROBE_NO;
	if (bytes.len < prefix.len)
		return span_starts(prefix, bytes) ? PROBE_MORE : PROBE_NO;
	return span_starts(bytes, prefix) ? PROBE_YES : PROBE_NO;
}

/* Offers a message, in the direction being parsed, whose fields are all known at once. */
void message_whole(struct parse *parse, struct message *message, field_get_fn *get, uint64_t fields);

/* For `get`. Each returns false if there is no value: `bytes` has no data, or scratch has run out. */

static inline bool give_span(struct span bytes, struct span *value)
{
	*value = bytes;
	return bytes.data != NULL;
}

bool give_copy(struct parse *parse, const void *bytes, size_t len, struct span *value);
bool give_number(struct parse *parse, uint64_t number, struct span *value);

enum hex_style { HEX_PLAIN, HEX_COLONS, HEX_UPPER, HEX_UPPER_COLONS };
bool give_hex(struct parse *parse, struct span bytes, enum hex_style style, struct span *value);
bool give_md5(struct parse *parse, struct span text, struct span *value);
/* UTF-16LE as UTF-8, up to the first NUL. */
bool give_utf16(struct parse *parse, struct span text, struct span *value);

/* Each writes at `out` and returns the end: at most 3 bytes for each byte it is given. */
uint8_t *put_hex(uint8_t *out, struct span bytes, enum hex_style style);
uint8_t *put_utf8(uint8_t *out, uint16_t unit);
uint8_t *put_decimal(uint8_t *out, uint32_t number);

static inline uint8_t *put_span(uint8_t *out, struct span bytes)
{
	return bytes.len ? mempcpy(out, bytes.data, bytes.len) : out;
}

enum { MD5_TEXT_LEN = 32 };
void put_md5(uint8_t out[MD5_TEXT_LEN], struct span text);
