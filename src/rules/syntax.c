#include "rules/syntax.h"

#include <ctype.h>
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

bool range_compare(const char *sign, uint64_t value, struct range *range, struct error *error)
{
	bool negated = syntax_is(sign, "! != < >");
	if (!*sign || syntax_is(sign, "= == ! !="))
		*range = (struct range){ value, value, negated };
	else if (syntax_is(sign, "<="))
		*range = (struct range){ 0, value };
	else if (syntax_is(sign, ">="))
		*range = (struct range){ value, UINT64_MAX };
	else if (syntax_is(sign, "<"))
		*range = value ? (struct range){ 0, value - 1 } : (struct range){ 0, UINT64_MAX, true };
	else if (syntax_is(sign, ">"))
		*range = (struct range){ value + 1, UINT64_MAX };
	else
		return error_set(error, "`%.20s` is not a comparison", sign);
	return true;
}

/* Reads a number that may end in kb, mb or gb. */
static bool size_take(const char **text, uint64_t *size)
{
	static const char units[] = "kmg";
	const char *end;
	if (!isdigit((uint8_t)(*text)[0]))
		return false;
	*size = number_read(*text, &end);
	if (end == *text)
		return false;
	const char *unit = *end ? strchr(units, ascii_lower(*end)) : NULL;
	if (unit && ascii_lower(end[1]) == 'b' && *size <= UINT32_MAX) {
		*size <<= 10 * (unit - units + 1);
		end += 2;
	}
	*text = end;
	return true;
}

static void blanks_remove(char *text)
{
	char *out = text;
	for (; *text; text++)
		if (!is_blank(*text))
			*out++ = *text;
	*out = '\0';
}

bool range_parse(char *text, enum dialect dialect, bool inclusive, struct range *range, struct error *error)
{
	blanks_remove(text);
	const char *at = syntax_unquote(text);
	uint64_t first = 0, second = 0;
	char sign[4] = "";
	bool has_first = size_take(&at, &first);
	size_t sign_len = min_u64(strspn(at, "<>=!-"), sizeof sign - 1);
	memcpy(sign, at, sign_len);
	at += sign_len;
	bool has_second = size_take(&at, &second);
	bool is_span = syntax_is(sign, "<> <=> -");

	if (!*at && has_first && !sign_len)
		return range_compare("", first, range, error);
	if (!*at && !has_first && has_second && !is_span)
		return range_compare(sign, second, range, error);
	if (!*at && has_first != has_second && sign[0] == '-' && dialect == DIALECT_SNORT2)
		return range_compare(has_first ? ">=" : "<=", first + second, range, error);
	if (*at || !has_first || !has_second || !is_span)
		return error_set(error, "`%.40s` is not a comparison such as 5, >5 or 1<>9", text);

	if (sign[0] == '-')
		inclusive = dialect != DIALECT_SURICATA;
	uint64_t margin = inclusive || sign[1] == '=' ? 0 : 1;
	if (first + 2 * margin > second)
		return error_set(error, "no number lies in `%.40s`", text);
	*range = (struct range){ first + margin, second - margin };
	return true;
}
