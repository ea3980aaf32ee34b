#include "rules/statement.h"

#include <stdlib.h>

#include "rules/header.h"
#include "weir/heap.h"

struct reader {
	struct span rest;
	char line_end;
	unsigned line;
	struct statement statement;
	uint8_t joined[STATEMENT_BYTES_MOST];
};

struct reader *reader_create(struct span text)
{
	static const struct span byte_order_mark = { (const uint8_t *)"\xef\xbb\xbf", 3 };
	struct reader *reader = heap_zalloc(1, sizeof *reader);
	if (span_starts(text, byte_order_mark))
		span_take(&text, byte_order_mark.len);
	reader->rest = text;
	/* Lines end in CR alone only in a file that has no LF, since elsewhere a CR is a blank. */
	reader->line_end = !text.len || memchr(text.data, '\n', text.len) ? '\n' : '\r';
	return reader;
}

void reader_destroy(struct reader *reader)
{
	free(reader);
}

/* Takes a line, without its ending and trailing blanks. */
static struct span line_take(struct reader *reader)
{
	const uint8_t *newline = memchr(reader->rest.data, reader->line_end, reader->rest.len);
	struct span line = { reader->rest.data,
			     newline ? (size_t)(newline - reader->rest.data) : reader->rest.len };
	span_take(&reader->rest, line.len + (newline != NULL));
	reader->line++;
	while (line.len && is_blank(line.data[line.len - 1]))
		line.len--;
	return line;
}

/* Whether the line is blank or a comment. Takes the rest of a Snort 3 #begin block with it. */
static bool comment_skip(struct reader *reader, struct span line)
{
	line = span_trim(line);
	if (span_equal_nocase(line, SPAN("#begin")))
		while (reader->rest.len && !span_equal_nocase(span_trim(line_take(reader)), SPAN("#end")))
			;
	return !line.len || line.data[0] == '#';
}

/*
 * The length of the option at the front, up to its semicolon; all of `text` if it has none. A quoted value
 * may hold semicolons, as in Snort 3, or stray quotes, as in Suricata.
 */
static size_t option_len(struct span text)
{
	unsigned quotes = 0;
	uint8_t previous = 0;
	/* Most options are plain, and memchr() is far faster than the loop below. */
	const uint8_t *semicolon = memchr(text.data, ';', text.len);
	size_t plain_len = semicolon ? (size_t)(semicolon - text.data) : 0;
	if (plain_len && semicolon[-1] != '\\' && !memchr(text.data, '"', plain_len))
		return plain_len;
	for (size_t i = 0; i < text.len; i++) {
		uint8_t c = text.data[i];
		if (c == '\\')
			i++;
		else if (c == '"' && (quotes || previous == ':' || previous == '!'))
			quotes++;
		else if (c == ';' && (quotes % 2 == 0 || (quotes > 1 && previous == '"')))
			return i;
		if (!is_blank(c))
			previous = c;
	}
	return text.len;
}

static void option_add(struct statement *statement, struct span text)
{
	text = span_trim(text);
	if (!text.len)
		return;
	if (statement->option_count == STATEMENT_OPTIONS_MOST) {
		statement->fault = "the rule has more than 512 options";
		return;
	}
	const uint8_t *colon = memchr(text.data, ':', text.len);
	struct span name = { text.data, colon ? (size_t)(colon - text.data) : text.len };
	struct span value = text;
	span_take(&value, name.len + (colon != NULL));
	statement->options[statement->option_count++] =
		(struct statement_option){ text, span_trim(name), span_trim(value) };
}

/* Skips blanks and Snort 3's C-style comments. */
static struct span filler_skip(struct span text)
{
	for (text = span_trim(text); span_starts(text, SPAN("/*")); text = span_trim(text)) {
		const uint8_t *end = memmem(text.data + 2, text.len - 2, "*/", 2);
		span_take(&text, end ? (size_t)(end + 2 - text.data) : text.len);
	}
	return text;
}

/* Finds the header and options in the text so far. False if the closing parenthesis is yet to come. */
static bool statement_split(struct statement *statement)
{
	struct span rest = statement->text;
	const uint8_t *open = memchr(rest.data, '(', rest.len);
	statement->option_count = 0;
	if (!open)
		return false;
	statement->header = (struct span){ rest.data, open - rest.data };
	span_take(&rest, statement->header.len + 1);
	for (rest = filler_skip(rest); rest.len && rest.data[0] != ')'; rest = filler_skip(rest)) {
		size_t len = option_len(rest);
		bool lacks_semicolon = len == rest.len;
		if (lacks_semicolon && rest.data[--len] != ')')
			return false;
		option_add(statement, (struct span){ rest.data, len });
		span_take(&rest, len + !lacks_semicolon);
	}
	if (!span_take(&rest, 1))
		return false;
	rest = filler_skip(rest);
	if (rest.len && rest.data[0] != '#' && !span_equal(rest, SPAN(";")))
		statement->fault = "text follows the closing parenthesis";
	return true;
}

static void line_join(struct reader *reader, struct span line)
{
	struct statement *statement = &reader->statement;
	if (line.len > sizeof reader->joined - statement->text.len) {
		statement->fault = "the rule is longer than 256 KiB";
		return;
	}
	if (memchr(line.data, '\0', line.len))
		statement->fault = "the line holds a zero byte; save the file as UTF-8, not UTF-16";
	memcpy(reader->joined + statement->text.len, line.data, line.len);
	statement->text.len += line.len;
}

/* Joins a line and those that backslashes continue it with. */
static void lines_join(struct reader *reader, struct span line)
{
	while (line.len && line.data[line.len - 1] == '\\') {
		line.len--;
		line_join(reader, line);
		line = line_take(reader);
	}
	line_join(reader, line);
}

static bool starts_rule(struct span text)
{
	struct span word = { text.data, 0 };
	while (word.len < text.len && !is_blank(text.data[word.len]) && text.data[word.len] != '(')
		word.len++;
	return action_named(word) != NULL;
}

/* Snort 3 rules run on without backslashes. An unfinished rule must not swallow the one after it. */
static void rule_complete(struct reader *reader)
{
	struct statement *statement = &reader->statement;
	while (!statement_split(statement) && !statement->fault) {
		if (!reader->rest.len || starts_rule(reader->rest) ||
		    reader->line - statement->line >= STATEMENT_LINES_MOST) {
			statement->fault = "the rule does not end: a quote or a parenthesis is missing";
			return;
		}
		struct span line = line_take(reader);
		if (!comment_skip(reader, line)) {
			line_join(reader, SPAN(" "));
			lines_join(reader, span_trim(line));
		}
	}
}

const struct statement *reader_next(struct reader *reader)
{
	struct statement *statement = &reader->statement;
	struct span line;
	do {
		if (!reader->rest.len)
			return NULL;
		line = line_take(reader);
	} while (comment_skip(reader, line));

	statement->line = reader->line;
	statement->fault = NULL;
	statement->option_count = 0;
	statement->text = (struct span){ reader->joined, 0 };
	lines_join(reader, span_trim(line));
	statement->header = statement->text;
	statement->has_options = starts_rule(statement->text);
	if (statement->has_options)
		rule_complete(reader);
	else
		statement->has_options = statement_split(statement);
	return statement;
}

struct span statement_value(const struct statement *statement, const char *name)
{
	for (size_t i = 0; i < statement->option_count; i++)
		if (span_equal_nocase(statement->options[i].name, span_of(name)))
			return statement->options[i].value;
	return (struct span){ 0 };
}
