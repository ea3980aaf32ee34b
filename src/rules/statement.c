#include "rules/statement.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/heap.h"
#include "rules/header.h"
#include "rules/text.h"

/* How far into a line its header is looked for. */
enum { MAX_HEADER_PEEK_BYTES = 4096 };

struct reader {
	struct span rest;
	const uint8_t *next_lf; /* or the end of the text */
	bool has_lf;
	unsigned line;
	bool has_remark;     /* a comment follows the closing parenthesis */
	unsigned open_block; /* the line of a #begin that has no #end */
	struct statement statement;
	uint8_t joined[MAX_STATEMENT_BYTES];
};

struct reader *reader_create(struct span text)
{
	struct reader *reader = heap_zalloc(1, sizeof *reader);
	reader->rest = text;
	reader->has_lf = text.len && memchr(text.data, '\n', text.len);
	return reader;
}

void reader_destroy(struct reader *reader)
{
	free(reader);
}

static bool starts_rule(struct span text)
{
	struct span word = { text.data, 0 };
	while (word.len < text.len && !is_blank(text.data[word.len]) && text.data[word.len] != '(')
		word.len++;
	return action_named(word) != NULL;
}

/* Surer than starts_rule(): the first line has a whole header, so it is not the rest of some message. */
static bool has_header(struct span text)
{
	text.len = min_u64(text.len, MAX_HEADER_PEEK_BYTES);
	while (text.len && (text.data[0] == ' ' || text.data[0] == '\t'))
		span_take(&text, 1);
	if (!starts_rule(text))
		return false;
	struct span header = { text.data, 0 }, words[HEADER_WORDS] = { 0 };
	while (header.len < text.len && !strchr("(\r\n", text.data[header.len]))
		header.len++;
	size_t count = header_words(header, words);
	bool has_options = header.len < text.len && text.data[header.len] == '(';
	return (count <= 2 && has_options) || span_is_among(words[WORD_ARROW], "-> <> =>");
}

/* In a file with LFs, a CR alone is a blank inside a rule, but must not hide a rule in a comment. */
static const uint8_t *line_end(struct reader *reader)
{
	const uint8_t *start = reader->rest.data, *end = start + reader->rest.len;
	if (!reader->next_lf || reader->next_lf < start)
		reader->next_lf = memchr(start, '\n', reader->rest.len) ?: end;
	for (const uint8_t *cr = start; (cr = memchr(cr, '\r', reader->next_lf - cr)); cr++) {
		struct span after = { cr + 1, reader->next_lf - cr - 1 };
		bool ends_comment = *start == '#' && after.len && after.data[0] != '\r';
		if (!reader->has_lf || ends_comment || span_starts(after, SPAN("#")) || has_header(after))
			return cr;
	}
	return reader->next_lf;
}

/* Takes a line, without its ending and trailing blanks. Files that were joined have marks in the middle. */
static struct span line_take(struct reader *reader)
{
	if (span_starts(reader->rest, BYTE_ORDER_MARK))
		span_take(&reader->rest, BYTE_ORDER_MARK.len);
	struct span line = { reader->rest.data, line_end(reader) - reader->rest.data };
	span_take(&reader->rest, min_u64(line.len + 1, reader->rest.len));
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
		reader->open_block = reader->line;
	while (reader->open_block && reader->rest.len)
		if (span_equal_nocase(span_trim(line_take(reader)), SPAN("#end")))
			reader->open_block = 0;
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
	if (statement->option_count == MAX_STATEMENT_OPTIONS) {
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
static struct span filler_skip(struct statement *statement, struct span text)
{
	for (text = span_trim(text); span_starts(text, SPAN("/*")); text = span_trim(text)) {
		const uint8_t *end = memmem(text.data + 2, text.len - 2, "*/", 2);
		if (end && memmem(text.data + 2, end - text.data - 2, "/*", 2))
			statement->fault = "a comment lacks its */";
		span_take(&text, end ? (size_t)(end + 2 - text.data) : text.len);
	}
	return text;
}

/* Finds the header and options in the text so far. False if the closing parenthesis is yet to come. */
static bool statement_split(struct reader *reader)
{
	struct statement *statement = &reader->statement;
	struct span rest = statement->text;
	const uint8_t *open = memchr(rest.data, '(', rest.len);
	statement->option_count = 0;
	reader->has_remark = false;
	if (!open)
		return false;
	statement->header = (struct span){ rest.data, open - rest.data };
	span_take(&rest, statement->header.len + 1);
	for (rest = filler_skip(statement, rest); rest.len && rest.data[0] != ')';
	     rest = filler_skip(statement, rest)) {
		size_t len = option_len(rest);
		bool lacks_semicolon = len == rest.len;
		if (lacks_semicolon && rest.data[--len] != ')')
			return false;
		option_add(statement, (struct span){ rest.data, len });
		span_take(&rest, len + !lacks_semicolon);
	}
	if (!span_take(&rest, 1))
		return false;
	rest = filler_skip(statement, rest);
	reader->has_remark = span_starts(rest, SPAN("#"));
	if (rest.len && !reader->has_remark && !span_equal(rest, SPAN(";")))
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

static bool ends_in_remark(struct reader *reader, struct span last_line)
{
	bool may = memchr(last_line.data, '#', last_line.len) &&
		   reader->line - reader->statement.line < MAX_STATEMENT_LINES;
	return may && statement_split(reader) && reader->has_remark;
}

/* Joins a line and those that backslashes continue it with. A stray one must not swallow what follows. */
static void lines_join(struct reader *reader, struct span line)
{
	while (line.len && line.data[line.len - 1] == '\\') {
		line.len--;
		line_join(reader, line);
		if (has_header(reader->rest) || ends_in_remark(reader, line))
			return;
		line = line_take(reader);
	}
	line_join(reader, line);
}

/* Whether the next line is indented, and begins as an option does. */
static bool option_follows(struct span rest)
{
	size_t indent = 0, end;
	while (indent < rest.len && (rest.data[indent] == ' ' || rest.data[indent] == '\t'))
		indent++;
	for (end = indent; end < rest.len && (isalnum(rest.data[end]) || strchr("_.-", rest.data[end]));)
		end++;
	return indent && end > indent && end < rest.len && (rest.data[end] == ':' || rest.data[end] == ';');
}

/* Snort 3 rules run on without backslashes. An unfinished rule must not swallow the one after it. */
static void rule_complete(struct reader *reader)
{
	struct statement *statement = &reader->statement;
	while (!statement_split(reader) && !statement->fault) {
		if (!reader->rest.len || starts_rule(reader->rest) || has_header(reader->rest) ||
		    reader->line - statement->line >= MAX_STATEMENT_LINES) {
			statement->fault = "the rule does not end: a quote or a parenthesis is missing";
			return;
		}
		struct span line = line_take(reader);
		if (!comment_skip(reader, line)) {
			line_join(reader, SPAN(" "));
			lines_join(reader, span_trim(line));
		}
	}
	if (!statement->fault && option_follows(reader->rest))
		statement->fault = "options follow the closing parenthesis, on the next line";
}

/* At the end of the text. */
static const struct statement *open_block_refuse(struct reader *reader)
{
	struct statement *statement = &reader->statement;
	if (!reader->open_block)
		return NULL;
	statement->line = reader->open_block;
	statement->fault = "#begin has no #end, so it hides the rest of the file";
	statement->header = statement->text = SPAN("#begin");
	statement->has_options = false;
	statement->option_count = 0;
	reader->open_block = 0;
	return statement;
}

const struct statement *reader_next(struct reader *reader)
{
	struct statement *statement = &reader->statement;
	struct span line;
	do {
		if (!reader->rest.len)
			return open_block_refuse(reader);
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
		statement->has_options = statement_split(reader);
	return statement;
}

struct span statement_value(const struct statement *statement, const char *name)
{
	for (size_t i = 0; i < statement->option_count; i++)
		if (span_equal_nocase(statement->options[i].name, span_of(name)))
			return statement->options[i].value;
	return (struct span){ 0 };
}
