#include "protocol/argument.h"

#include <ctype.h>
#include <stdlib.h>

#include "protocol/text.h"

static struct span unquoted(struct span text)
{
	if (text.len >= 2 && text.data[0] == '"' && text.data[text.len - 1] == '"')
		return span_part(text, 1, text.len - 2);
	return text;
}

struct span argument_text(const char *text)
{
	return unquoted(text_trim(text_of_string(text ? text : "")));
}

static bool separates(uint8_t c, const char *separators)
{
	return isspace(c) || strchr(separators, c);
}

struct span argument_next(struct span *text, const char *separators)
{
	size_t len = 0;
	while (text->len && separates(text->data[0], separators))
		span_take(text, 1);
	while (len < text->len && !separates(text->data[len], separators))
		len++;
	return (struct span){ span_take(text, len), len };
}

bool argument_take(struct span *text, const char *prefix)
{
	if (!span_starts(*text, text_of_string(prefix)))
		return false;
	*text = text_trim(span_from(*text, strlen(prefix)));
	return true;
}

bool argument_number(struct span text, uint32_t most, uint32_t *number, struct error *error)
{
	char digits[sizeof "0x00000000ffffffff"] = "";
	char *end = digits;

	if (text.len && text.len < sizeof digits && isdigit(text.data[0])) {
		memcpy(digits, text.data, text.len);
		unsigned long long value =
			strtoull(digits, &end, span_starts_nocase(text, SPAN("0x")) ? 16 : 10);
		*number = (uint32_t)value;
		if (!*end && value <= most)
			return true;
	}
	return error_set(error, "'%.*s' is not a number from 0 to %u", SPAN_PRINTED(text), most);
}

bool argument_name(struct span text, const struct named_number *names, uint32_t *number, struct error *error)
{
	for (const struct named_number *row = names; row->name; row++) {
		if (span_equal_nocase(text, text_of_string(row->name))) {
			*number = row->number;
			return true;
		}
	}
	return error_set(error, "'%.*s' is not a name it takes, such as %s", SPAN_PRINTED(text), names->name);
}

bool argument_name_or_number(struct span text, const struct named_number *names, uint32_t most,
			     uint32_t *number, struct error *error)
{
	if (text.len && isdigit(text.data[0]))
		return argument_number(text, most, number, error);
	return argument_name(text, names, number, error);
}

bool argument_equals(const void *argument, struct span value)
{
	return load_le64(value.data) == *(const uint32_t *)argument;
}

bool bit_choice_parse(const char *text, const struct named_number *names, struct bit_choice *choice,
		      struct error *error)
{
	struct span rest = argument_text(text);
	struct span item = argument_next(&rest, ",|");
	do {
		uint32_t *side = argument_take(&item, "!") ? &choice->absent : &choice->present;
		uint32_t bits = 0;
		if (!argument_name(item.len ? item : argument_next(&rest, ""), names, &bits, error))
			return false;
		*side |= bits;
		item = argument_next(&rest, ",|");
	} while (item.len);
	return true;
}

bool bit_choice_test(const void *argument, struct span value)
{
	const struct bit_choice *choice = argument;
	uint64_t bits = load_le64(value.data);
	return bits & choice->present || ~bits & choice->absent;
}

bool text_argument_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	struct text_argument *wanted = argument;
	struct span rest = argument_text(text);

	wanted->negated = argument_take(&rest, "!");
	rest = unquoted(rest);
	if (!rest.len || rest.len > sizeof wanted->text)
		return error_set(error, "needs a text of 1 to %zu bytes", sizeof wanted->text);
	wanted->len = (uint8_t)rest.len;
	memcpy(wanted->text, rest.data, rest.len);
	return true;
}

bool text_argument_is_within(const void *argument, struct span value)
{
	const struct text_argument *wanted = argument;
	return (memmem(value.data, value.len, wanted->text, wanted->len) != NULL) != wanted->negated;
}

bool text_argument_is_prefix(const void *argument, struct span value)
{
	const struct text_argument *wanted = argument;
	return span_starts(value, (struct span){ wanted->text, wanted->len }) != wanted->negated;
}
