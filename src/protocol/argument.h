/* Reading the arguments of protocols' own keywords. Load time only. */
#pragma once

#include "protocol/value.h"

/* For printing a span with "%.*s". */
#define SPAN_PRINTED(span) (int)(span).len, (const char *)(span).data

/* Without the blanks and the pair of quotes around it. `text` may be NULL. */
struct span argument_text(const char *text);
/* Takes the next item, passing over blanks and any of `separators`. Empty at the end. */
struct span argument_next(struct span *text, const char *separators);
/* Takes `prefix`, and the blanks after it, if it is there. */
bool argument_take(struct span *text, const char *prefix);
/* Decimal, or hexadecimal after 0x. */
bool argument_number(struct span text, uint32_t most, uint32_t *number, struct error *error);
bool argument_name(struct span text, const struct named_number *names, uint32_t *number, struct error *error);
bool argument_name_or_number(struct span text, const struct named_number *names, uint32_t most,
			     uint32_t *number, struct error *error);

/* A `test` for a uint32_t argument and a value from give_number(). */
bool argument_equals(const void *argument, struct span value);

/* A list of names that stand for bits, each perhaps negated: `a,!b`. One item must hold. */
struct bit_choice {
	uint32_t present, absent;
};

bool bit_choice_parse(const char *text, const struct named_number *names, struct bit_choice *choice,
		      struct error *error);
bool bit_choice_test(const void *argument, struct span value);

/* A quoted text, perhaps negated: `!"text"`. */
struct text_argument {
	bool negated;
	uint8_t len;
	uint8_t text[FIELD_ARGUMENT_SIZE - 2];
};

bool text_argument_parse(const char *text, enum dialect dialect, void *argument, struct error *error);
bool text_argument_is_within(const void *argument, struct span value);
bool text_argument_is_prefix(const void *argument, struct span value);
