#include "keywords/range.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/syntax.h"

bool range_compare(const char *sign, uint64_t value, struct range *range, struct error *error)
{
	const struct range nothing = { 0, UINT64_MAX, true };
	bool negated = syntax_is(sign, "! !=");
	if (!*sign || syntax_is(sign, "= == ! !="))
		*range = (struct range){ value, value, negated };
	else if (syntax_is(sign, "<="))
		*range = (struct range){ 0, value };
	else if (syntax_is(sign, ">="))
		*range = (struct range){ value, UINT64_MAX };
	else if (syntax_is(sign, "<"))
		*range = value ? (struct range){ 0, value - 1 } : nothing;
	else if (syntax_is(sign, ">"))
		*range = value < UINT64_MAX ? (struct range){ value + 1, UINT64_MAX } : nothing;
	else
		return error_set(error, "`%.20s` is not a comparison", sign);
	return true;
}

/* Reads a number that may end in kb, mb or gb, or in kib and the like. */
static bool size_take(const char **text, uint64_t *size)
{
	static const char units[] = "kmg";
	char *end;
	if (!isdigit((uint8_t)(*text)[0]))
		return false;
	errno = 0;
	*size = strtoull(*text, &end, span_starts_nocase(span_of(*text), SPAN("0x")) ? 16 : 10);
	if (errno)
		return false;
	const char *unit = *end ? strchr(units, ascii_lower(*end)) : NULL;
	const size_t unit_len = unit && ascii_lower(end[1]) == 'i' ? 3 : 2;
	if (unit && ascii_lower(end[unit_len - 1]) == 'b' && *size <= UINT32_MAX) {
		*size <<= 10 * (unit - units + 1);
		end += unit_len;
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

/* `at` follows the `&`. */
static bool mask_parse(const char *at, struct range *range, struct error *error)
{
	uint64_t mask = 0, value = 0;
	const bool has_mask = size_take(&at, &mask);
	const bool negated = *at == '!';

	at += negated;
	if (!has_mask || *at++ != '=' || !size_take(&at, &value) || *at)
		return error_set(error, "a mask must read as &0xc0=0x80 or &0xc0!=0");
	if (value & ~mask)
		return error_set(error, "the value has bits that its mask lacks");
	*range = (struct range){ value, value, negated, ~mask };
	return true;
}

bool range_parse(char *text, enum dialect dialect, bool inclusive, struct range *range, struct error *error)
{
	blanks_remove(text);
	const char *at = syntax_unquote(text);
	if (*at == '&')
		return mask_parse(at + 1, range, error);

	const bool is_outside = *at == '!' && strchr(at, '-');
	uint64_t first = 0, second = 0;
	char sign[4] = "";
	at += is_outside;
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
	if (!*at && !is_outside && has_first != has_second && sign[0] == '-' && dialect == DIALECT_SNORT2)
		return range_compare(has_first ? ">=" : "<=", first + second, range, error);
	if (*at || !has_first || !has_second || !is_span)
		return error_set(error, "`%.40s` is not a comparison such as 5, >5 or 1<>9", text);

	if (sign[0] == '-')
		inclusive = dialect != DIALECT_SURICATA;
	uint64_t margin = inclusive || sign[1] == '=' ? 0 : 1;
	if (first > second || second - first < 2 * margin)
		return error_set(error, "no number lies in `%.40s`", text);
	*range = (struct range){ first + margin, second - margin, is_outside };
	return true;
}

bool range_parse_named(char *text, enum dialect dialect, const struct named_number *names,
		       struct range *range, struct error *error)
{
	blanks_remove(text);
	text = syntax_unquote(text);
	char sign[3] = "";
	const size_t sign_len = min_u64(strspn(text, "<>=!"), sizeof sign - 1);

	memcpy(sign, text, sign_len);
	for (; names && names->name; names++)
		if (syntax_is(text + sign_len, names->name))
			return range_compare(sign, names->number, range, error);
	return range_parse(text, dialect, false, range, error);
}
