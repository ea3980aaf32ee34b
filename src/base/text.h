/* A growing buffer that log lines are written into, and the value formats that the logs share. */
#pragma once

#include "base/bytes.h"

/* All zero is empty. */
struct text {
	char *data;
	size_t len, capacity;
};

void text_fini(struct text *text);
void text_grow(struct text *text, size_t len);

/* Makes room for `len` more bytes and returns where they go. The caller adds what it used to `text->len`. */
static inline char *text_room(struct text *text, size_t len)
{
	if (UNLIKELY(text->capacity - text->len <= len))
		text_grow(text, len);
	return text->data + text->len;
}

static inline void text_add(struct text *text, const void *bytes, size_t len)
{
	memcpy(text_room(text, len), bytes, len);
	text->len += len;
}

static inline void text_put(struct text *text, const char *string)
{
	text_add(text, string, strlen(string));
}

void text_number(struct text *text, uint64_t number);
/* In small letters, with at least `width` digits. */
void text_hex_number(struct text *text, uint64_t number, size_t width);
void text_address(struct text *text, address_t address, unsigned ip_version);
void text_protocol(struct text *text, uint8_t ip_proto);
void text_base64(struct text *text, struct span bytes);
/* Local time: `before` and `after` are strftime() formats, on either side of the microseconds, and constants
 * that go together. */
void text_time(struct text *text, uint64_t time_us, const char *before, const char *after);
