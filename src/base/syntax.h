/* Reading words and numbers from rules and settings. Functions that take `char *` cut it up in place. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

#define BLANKS " \t\r\n"
#define SPAN_ARGS(span) (int)(span).len, (const char *)(span).data

static inline bool is_blank(int c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline struct span span_of(const char *text)
{
	return (struct span){ (const uint8_t *)text, strlen(text) };
}

/* The value of a hexadecimal digit, or -1. */
static inline int hex_value(uint8_t c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	c = ascii_lower(c);
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

struct span span_trim(struct span span);
/* Takes the next run of bytes that are not blank; empty at the end. */
struct span span_word(struct span *rest);
/* Whether the word is one of those that spaces separate, in any letter case. */
bool span_is_among(struct span word, const char *words);

char *syntax_trim(char *text);
/* Takes the next item up to one of `separators`, trimmed. NULL once there are no more. */
char *syntax_next(char **rest, const char *separators);
/* Cuts "name value" after the name, and returns the value, which may be empty. */
char *syntax_argument(char *item);
/* Removes a pair of quotes, if there is one. */
char *syntax_unquote(char *text);
/* Removes a leading `!`, and says whether there was one. */
bool syntax_negated(char **text);
/* The place of `word` among `choices`, which spaces separate, in any letter case; or -1. */
int syntax_choice(const char *word, const char *choices);

static inline bool syntax_is(const char *word, const char *choices)
{
	return syntax_choice(word, choices) >= 0;
}

/* Decimal, or hexadecimal after 0x. */
bool syntax_number(const char *text, int64_t least, int64_t most, int64_t *number, struct error *error);
