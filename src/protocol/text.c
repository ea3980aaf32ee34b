#include "protocol/text.h"

struct span text_take_word(struct span *text)
{
	struct span rest = text_trim_front(*text);
	size_t len = 0;
	while (len < rest.len && !text_is_space(rest.data[len]))
		len++;
	struct span word = text_take(&rest, len);
	*text = text_trim_front(rest);
	return word;
}

bool text_take_number(struct span *text, uint64_t *number)
{
	size_t len = 0;
	for (*number = 0; len < text->len && text_is_digit(text->data[len]); len++) {
		if (*number >= INT64_MAX / 10)
			return false;
		*number = *number * 10 + (text->data[len] - '0');
	}
	span_take(text, len);
	return len;
}

bool text_contains_nocase(struct span text, struct span wanted)
{
	for (; text.len >= wanted.len; span_take(&text, 1))
		if (span_starts_nocase(text, wanted))
			return true;
	return false;
}

bool text_is_one_of(struct span word, const char *const *words)
{
	for (; word.len && *words; words++)
		if (ascii_lower(*word.data) == ascii_lower(**words) &&
		    span_equal_nocase(word, text_of_string(*words)))
			return true;
	return false;
}

enum probe text_probe(struct span bytes, const char *const *prefixes)
{
	enum probe answer = PROBE_NO;
	for (; *prefixes; prefixes++) {
		const char *prefix = *prefixes;
		size_t same = 0;
		while (same < bytes.len && prefix[same] &&
		       ascii_lower(bytes.data[same]) == ascii_lower(prefix[same]))
			same++;
		if (!prefix[same])
			return PROBE_YES;
		if (same == bytes.len)
			answer = PROBE_MORE;
	}
	return answer;
}

static struct span take_parameter_value(struct span *rest)
{
	*rest = text_trim_front(*rest);
	if (!span_starts(*rest, SPAN("\"")))
		return text_trim_back(span_take_until(rest, ';'));

	size_t len = 0;
	span_take(rest, 1);
	while (len < rest->len && rest->data[len] != '"')
		len += rest->data[len] == '\\' ? 2 : 1;
	struct span value = text_take(rest, len);
	span_take(rest, 1);
	return value;
}

bool text_parameter(struct span header, struct span name, struct span *value)
{
	while (header.len) {
		size_t len = 0;
		while (len < header.len && header.data[len] != '=' && header.data[len] != ';')
			len++;
		struct span key = text_trim(text_take(&header, len));
		const uint8_t *separator = span_take(&header, 1);
		if (!separator || *separator == ';')
			continue;
		*value = take_parameter_value(&header);
		if (span_equal_nocase(key, name))
			return true;
	}
	return false;
}
