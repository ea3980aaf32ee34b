/* Small tools for the protocols that are made of lines and words. */
#pragma once

#include "protocol/gather.h"
#include "protocol/value.h"

/* Line ends count, so that a folded header reads as one line. */
static inline bool text_is_space(uint8_t c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline bool text_is_digit(uint8_t c)
{
	return (uint8_t)(c - '0') < 10;
}

static inline bool text_is_letter(uint8_t c)
{
	return (uint8_t)(ascii_lower(c) - 'a') < 26;
}

/* A hexadecimal digit's value, or -1. */
static inline int text_hex(uint8_t c)
{
	uint8_t letter = ascii_lower(c) - 'a';
	return text_is_digit(c) ? c - '0' : letter < 6 ? letter + 10 : -1;
}

static inline struct span text_of_string(const char *string)
{
	return (struct span){ (const uint8_t *)string, strlen(string) };
}

/* The offset of the first `c`, or the length. */
static inline size_t text_find(struct span text, uint8_t c)
{
	const uint8_t *at = text.len ? memchr(text.data, c, text.len) : NULL;
	return at ? (size_t)(at - text.data) : text.len;
}

static inline bool text_has(struct span text, uint8_t c)
{
	return text_find(text, c) < text.len;
}

/* Removes and returns the rest of a line with its line feed, or as much of it as there is. */
static inline struct span text_take_line(struct span *text)
{
	return text_take(text, text_find(*text, '\n') + 1);
}

static inline bool text_ends_with(struct span text, uint8_t c)
{
	return text.len && text.data[text.len - 1] == c;
}

static inline struct span text_without_line_end(struct span line)
{
	line.len -= text_ends_with(line, '\n');
	line.len -= text_ends_with(line, '\r');
	return line;
}

static inline struct span text_trim_front(struct span text)
{
	while (text.len && text_is_space(*text.data)) {
		text.data++;
		text.len--;
	}
	return text;
}

static inline struct span text_trim_back(struct span text)
{
	while (text.len && text_is_space(text.data[text.len - 1]))
		text.len--;
	return text;
}

static inline struct span text_trim(struct span text)
{
	return text_trim_back(text_trim_front(text));
}

/* For `get`: an empty value is no value. */
static inline bool text_give(struct span bytes, struct span *value)
{
	*value = bytes;
	return bytes.len;
}

/* Removes and returns the first word, and removes the space around it. */
struct span text_take_word(struct span *text);
/* Removes leading decimal digits. False if there are none, or too many for 63 bits. */
bool text_take_number(struct span *text, uint64_t *number);
bool text_contains_nocase(struct span text, struct span wanted);
/* `words` ends with NULL. Letter case is ignored. */
bool text_is_one_of(struct span word, const char *const *words);
/* PROBE_YES if the bytes begin with one of `prefixes`, PROBE_MORE if they yet might. */
enum probe text_probe(struct span bytes, const char *const *prefixes);
/* A parameter of a header such as `form-data; name="a"`, without its quotes (RFC 2045 5.1). */
bool text_parameter(struct span header, struct span name, struct span *value);

/* Builds a value in room that the caller has measured. */
struct builder {
	uint8_t *data;
	size_t len;
};

static inline bool builder_start(struct parse *parse, size_t room, struct builder *builder)
{
	*builder = (struct builder){ parse_scratch(parse, room), 0 };
	return builder->data;
}

static inline void builder_put(struct builder *builder, uint8_t c)
{
	builder->data[builder->len++] = c;
}

static inline void builder_add(struct builder *builder, struct span bytes)
{
	if (bytes.len)
		memcpy(builder->data + builder->len, bytes.data, bytes.len);
	builder->len += bytes.len;
}

static inline struct span builder_span(const struct builder *builder)
{
	return (struct span){ builder->data, builder->len };
}
