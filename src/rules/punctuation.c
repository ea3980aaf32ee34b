/*
 * Real rule sets have stray quotes in messages and expressions, and colons and blanks in references. So a
 * value is refused only if its quotes do not close, or if it holds what reads as the start of an option.
 */
#include "rules/punctuation.h"

#include <ctype.h>

#include "keywords/table.h"

enum { MAX_NAME_BYTES = 64 };

#define LEFT_CURLY SPAN("\u201c")
#define RIGHT_CURLY SPAN("\u201d")

struct value {
	const struct dictionary *keywords;
	enum dialect dialect;
	struct span name, text;
	bool is_packed; /* no blank parts the option from its neighbours */
	struct error *error;
};

static struct span without_negation(struct span value)
{
	if (span_starts(value, SPAN("!")))
		span_take(&value, 1);
	return span_trim(value);
}

static bool is_curly(struct span text)
{
	return span_starts(text, LEFT_CURLY) || span_starts(text, RIGHT_CURLY);
}

/* A straight quote that is still open where a curly one meets a semicolon, a comma or the rule's end. */
static bool closes_curly(struct span text)
{
	bool is_suspect = false;
	for (size_t i = 1; i < text.len; i++) {
		struct span rest = { text.data + i, text.len - i };
		if (is_curly(rest) && span_take(&rest, RIGHT_CURLY.len))
			is_suspect |= !(rest = span_trim(rest)).len || strchr(";,)", rest.data[0]);
	}
	return is_suspect;
}

static bool curly_refuse(struct error *error)
{
	return error_set(error, "it has curly quotes, as word processors make them; use straight ones (\")");
}

bool punctuation_check_curly(const struct statement *statement, struct error *error)
{
	for (size_t i = 0; i < statement->option_count; i++)
		if (is_curly(without_negation(statement->options[i].value)))
			return curly_refuse(error);
	return !statement->fault || !closes_curly(statement->text) || curly_refuse(error);
}

static bool is_name_byte(uint8_t c)
{
	return isalnum(c) || c == '_' || c == '.' || c == '-';
}

/* The word that ends at `end`, but for blanks. */
static struct span word_before(struct span text, size_t end)
{
	while (end && is_blank(text.data[end - 1]))
		end--;
	size_t start = end;
	while (start && end - start <= MAX_NAME_BYTES && is_name_byte(text.data[start - 1]))
		start--;
	return (struct span){ text.data + start, end - start };
}

/* The last byte before the word that is not blank, or 0. */
static uint8_t byte_before(struct span text, struct span word)
{
	struct span before = span_trim((struct span){ text.data, word.data - text.data });
	return before.len ? before.data[before.len - 1] : 0;
}

/* The longest keyword that the word ends in; empty if there is none. */
static struct span keyword_suffix(const struct value *value, struct span word)
{
	while (word.len && !keywords_find(value->keywords, word))
		span_take(&word, 1);
	return word;
}

static bool swallows(const struct value *value, struct span keyword, const char *missing)
{
	return error_set(value->error, "%s is missing before `%.*s`", missing, SPAN_ARGS(keyword));
}

/* For a quote inside quoted text: the keyword whose value it would open, if any. */
static struct span keyword_opened(const struct value *value, size_t quote)
{
	size_t at = quote;
	while (at && (is_blank(value->text.data[at - 1]) || value->text.data[at - 1] == '!'))
		at--;
	if (!at || value->text.data[at - 1] != ':')
		return SPAN("");
	struct span word = word_before(value->text, at - 1);
	return keywords_find(value->keywords, word) ? word : SPAN("");
}

/* For a semicolon inside quoted text: the keyword of the option that follows it, if any. */
static struct span keyword_following(const struct value *value, size_t semicolon)
{
	struct span rest =
		span_trim((struct span){ value->text.data + semicolon + 1, value->text.len - semicolon - 1 });
	struct span word = { rest.data, 0 };
	while (word.len < rest.len && is_name_byte(word.data[word.len]))
		word.len++;
	span_take(&rest, word.len);
	rest = span_trim(rest);
	bool is_option = rest.len && strchr(":;", rest.data[0]) && keywords_find(value->keywords, word);
	return is_option ? word : SPAN("");
}

/* Modifiers and the names of captures follow a comma. Their keyword's parser checks them. */
static bool may_follow_quotes(const struct value *value, struct span rest)
{
	return !rest.len || (rest.data[0] == ',' && !span_is_among(value->name, "msg rem"));
}

static bool quoted_check(const struct value *value)
{
	struct span text = value->text, keyword;
	bool is_message = span_is_among(value->name, "msg");
	size_t last = 0, quotes = 1;
	for (size_t i = 1; i < text.len; i++) {
		if (text.data[i] == '\\') {
			i++;
		} else if (text.data[i] == ';' && quotes == 1 && is_message) {
			if ((keyword = keyword_following(value, i)).len)
				return swallows(value, keyword, "the closing quote");
		} else if (text.data[i] == '"') {
			bool is_inner = quotes > 1 || memchr(text.data + i + 1, '"', text.len - i - 1);
			if (is_inner && (keyword = keyword_opened(value, i)).len)
				return swallows(value, keyword,
						quotes % 2 ? "the closing quote" : "a semicolon");
			quotes++;
			last = i;
		}
	}
	if (!last)
		return error_set(value->error, "the closing quote is missing");
	span_take(&text, last + 1);
	if (!may_follow_quotes(value, span_trim(text)))
		return error_set(value->error, "text follows the closing quote; is a semicolon missing?");
	bool is_free_text = span_is_among(value->name, "msg pcre regex service");
	return quotes == 2 || is_free_text ||
	       error_set(value->error, "a quote inside the quotes must be written \\\" or |22|");
}

static bool takes_no_value(const struct value *value, struct span word)
{
	const struct meaning *meaning = keywords_find(value->keywords, word);
	if (!meaning || !(meaning->dialects & 1 << value->dialect))
		return false;
	const struct keyword *keyword = meaning->keyword[value->dialect];
	return !keyword || keyword->takes != TAKES_VALUE;
}

/* Whether the word stands where a value has one: first, after a comma, or as a metadata entry's text. */
static bool is_in_place(const struct value *value, struct span word)
{
	uint8_t before = byte_before(value->text, word);
	bool is_past_second = memchr(value->text.data, ',', value->text.len) !=
			      memrchr(value->text.data, ',', value->text.len);
	if (is_past_second && span_is_among(value->name, "flowbits reference sip_method"))
		return false;
	if (!span_is_among(value->name, "metadata"))
		return !before || before == ',';
	if (!before || before == ',')
		return false;
	before = byte_before(value->text, word_before(value->text, word.data - value->text.data));
	return !before || before == ',' || span_equal(word, SPAN("alert")); /* "policy balanced-ips alert" */
}

static bool stands_alone(const struct value *value, struct span word)
{
	return word.data == value->text.data || is_blank(word.data[-1]);
}

/* A keyword that takes no value can only be the last word. */
static bool last_word_check(const struct value *value)
{
	struct span word = word_before(value->text, value->text.len);
	bool is_prose = span_is_among(value->name, "msg");
	if (is_prose || !stands_alone(value, word) || !takes_no_value(value, word) ||
	    is_in_place(value, word))
		return true;
	return swallows(value, word, "a semicolon");
}

/* For a colon in a value without quotes: the keyword whose value it would begin, if any. */
static struct span keyword_ended(const struct value *value, size_t colon)
{
	struct span word = word_before(value->text, colon), keyword = keyword_suffix(value, word);
	struct span after = { value->text.data + colon + 1, value->text.len - colon - 1 };
	if (span_starts(without_negation(span_trim(after)), SPAN("\"")))
		return keyword;
	/* Some write metadata as "key:value", which is harmless while the key tests nothing. */
	if (span_is_among(value->name, "metadata") && byte_before(value->text, word) == ',' &&
	    span_is_among(word, "priority classtype reference tag target"))
		return SPAN("");
	if (value->is_packed)
		return keyword;
	/* A URL may well hold "tag:" or "id:". */
	bool is_word = stands_alone(value, word) || !span_is_among(value->name, "reference");
	return is_word && keyword.len == word.len ? keyword : SPAN("");
}

static bool plain_check(const struct value *value)
{
	struct span text = value->text, keyword;
	size_t quotes = 0;
	/* Whatever an expression swallows ends up among its flags, and is refused there. */
	if (span_is_among(value->name, "pcre"))
		return true;
	for (size_t i = 0; i < text.len; i++) {
		quotes += text.data[i] == '"';
		if (text.data[i] == ':' && (keyword = keyword_ended(value, i)).len)
			return swallows(value, keyword, "a semicolon");
	}
	if (quotes % 2)
		return error_set(value->error, "a quote is missing");
	return last_word_check(value);
}

bool punctuation_check(const struct dictionary *keywords, enum dialect dialect,
		       const struct statement *statement, struct error *error)
{
	for (size_t i = 0; i < statement->option_count; i++) {
		const struct statement_option *option = &statement->options[i];
		const uint8_t *end = option->text.data + option->text.len;
		struct value value = { keywords, dialect, option->name, without_negation(option->value),
				       .error = error };
		value.is_packed = option->text.data[-1] == ';' ||
				  (i + 1 < statement->option_count && option[1].text.data == end + 1);
		if (!value.text.len || !keywords_find(keywords, option->name))
			continue;
		if (value.text.data[0] == '"' ? quoted_check(&value) : plain_check(&value))
			continue;
		return closes_curly(value.text) ? curly_refuse(error)
						: error_prefix(error, "%.*s: ", SPAN_ARGS(option->name));
	}
	return true;
}
