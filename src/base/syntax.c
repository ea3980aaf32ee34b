#include "base/syntax.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

struct span span_trim(struct span span)
{
	while (span.len && is_blank(span.data[0]))
		span_take(&span, 1);
	while (span.len && is_blank(span.data[span.len - 1]))
		span.len--;
	return span;
}

struct span span_word(struct span *rest)
{
	*rest = span_trim(*rest);
	struct span word = { rest->data, 0 };
	while (word.len < rest->len && !is_blank(word.data[word.len]))
		word.len++;
	span_take(rest, word.len);
	return word;
}

bool span_is_among(struct span word, const char *words)
{
	for (struct span rest = span_of(words); rest.len;)
		if (span_equal_nocase(word, span_word(&rest)))
			return true;
	return false;
}

char *syntax_trim(char *text)
{
	while (is_blank(*text))
		text++;
	size_t len = strlen(text);
	while (len && is_blank(text[len - 1]))
		len--;
	text[len] = '\0';
	return text;
}

char *syntax_next(char **rest, const char *separators)
{
	while (*rest) {
		char *item = syntax_trim(strsep(rest, separators));
		if (*item)
			return item;
	}
	return NULL;
}

char *syntax_argument(char *item)
{
	char *end = item + strcspn(item, BLANKS);
	if (*end)
		*end++ = '\0';
	return syntax_trim(end);
}

char *syntax_unquote(char *text)
{
	size_t len = strlen(text);
	if (len < 2 || text[0] != '"' || text[len - 1] != '"')
		return text;
	text[len - 1] = '\0';
	return text + 1;
}

bool syntax_negated(char **text)
{
	if (**text != '!')
		return false;
	*text = syntax_trim(*text + 1);
	return true;
}

int syntax_choice(const char *word, const char *choices)
{
	struct span wanted = span_of(word);
	for (int place = 0; choices && *choices; place++) {
		size_t len = strcspn(choices, " ");
		if (span_equal_nocase(wanted, (struct span){ (const uint8_t *)choices, len }))
			return place;
		choices += len + (choices[len] == ' ');
	}
	return -1;
}

/* Leaves `end` at `text` if there is no number, or it is too large. */
static int64_t number_read(const char *text, const char **end)
{
	const char *digits = text + (*text == '-' || *text == '+');
	bool is_hex = digits[0] == '0' && ascii_lower(digits[1]) == 'x';
	char *stop;
	errno = 0;
	int64_t number = strtoll(text, &stop, is_hex ? 16 : 10);
	*end = errno ? text : stop;
	return number;
}

bool syntax_number(const char *text, int64_t least, int64_t most, int64_t *number, struct error *error)
{
	const char *end;
	if (!text)
		return error_set(error, "a number is missing");
	*number = number_read(text, &end);
	if (end == text || *end || *number < least || *number > most)
		return error_set(error, "`%.40s` is not a number from %" PRId64 " to %" PRId64, text, least,
				 most);
	return true;
}
