/* Syntax as in pcre2pattern(3). Only the top level is searched for literals: groups and classes end a run. */
#include "keywords/regex/pattern.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/syntax.h"
#include "keywords/regex/search.h"

enum { NOT_LITERAL = -1 };

struct study {
	const char *at;
	unsigned depth;
	bool is_extended;
	bool is_opaque; /* no literal is certain */
	bool sets_options;
	bool is_leading;  /* nothing but `^` has come before the run */
	const char *tail; /* where one began that still goes on, or NULL */
	size_t tail_literals;
	size_t repeats; /* counted ones, since the last `|` */
	struct pattern_literal run;
	struct pattern_facts *facts;
};

static void run_close(struct study *study)
{
	struct pattern_facts *facts = study->facts;
	struct pattern_literal *place = &facts->literals[0];
	if (study->run.len >= MIN_PATTERN_LITERAL) {
		for (size_t i = 1; i < MAX_PATTERN_LITERALS; i++)
			if (facts->literals[i].len < place->len)
				place = &facts->literals[i];
		facts->literal_count += !place->len;
		if (study->run.len > place->len)
			*place = study->run;
	}
	if (study->is_leading && study->run.len >= MIN_PATTERN_LITERAL)
		facts->lead = study->run;
	study->is_leading = false;
	study->run.len = 0;
	study->run.at_start = false;
}

static int hex_escape_take(struct study *study)
{
	int value = 0;
	for (int digits = 0; digits < 2 && hex_value(*study->at) >= 0; digits++)
		value = value * 16 + hex_value(*study->at++);
	study->is_opaque |= *study->at == '{' && study->at[-1] == 'x';
	return value;
}

static int escape_take(struct study *study)
{
	static const char letters[] = "nrtfea", bytes[] = "\n\r\t\f\x1b\a";
	char c = *study->at;
	study->at += c != '\0';
	if (!isalnum((uint8_t)c))
		return (uint8_t)c;
	if (c == 'x')
		return hex_escape_take(study);
	if (strchr(letters, c))
		return bytes[strchr(letters, c) - letters];
	study->facts->from_start |= c == 'A' || c == 'G';
	study->facts->looks_at_end |= strchr("zZbB", c) != NULL;
	if (isdigit((uint8_t)c))
		study->at += strspn(study->at, "0123456789");
	else if (!strchr("dDsSwWhHvVRbBAZzG", c))
		study->is_opaque = true; /* it takes an argument, or quotes what follows */
	return NOT_LITERAL;
}

static void class_skip(struct study *study)
{
	const char *at = study->at;
	at += *at == '^';
	at += *at == ']';
	for (; *at && *at != ']'; at++) {
		size_t name_len =
			at[0] == '[' && at[1] == ':' ? strspn(at + 2, "^abcdefghijklmnopqrstuvwxyz") : 0;
		if (name_len && !strncmp(at + 2 + name_len, ":]", 2))
			at += name_len + 3;
		else if (at[0] == '\\' && at[1])
			study->is_opaque |= strchr("QEc", *++at) != NULL;
	}
	study->at = at + (*at != '\0');
}

static void group_enter(struct study *study)
{
	const char *at = study->at;
	study->depth++;
	study->is_opaque |= at[0] == '*' || (at[0] == '?' && (at[1] == '#' || at[1] == 'C'));
	if (at[0] != '?')
		return;
	size_t option_len = strspn(at + 1, "imsxnJU^-");
	study->sets_options |= option_len;
	study->facts->may_ignore_case |= memchr(at + 1, 'i', option_len) != NULL;
	study->is_opaque |= memchr(at + 1, 'x', option_len) != NULL;
	study->facts->looks_at_end |= at[1] == '!';
	study->at += 1 + option_len;
}

/* Returns the one byte that the next item matches, if it is that simple. */
static int item_take(struct study *study)
{
	uint8_t c = *study->at++;
	switch (c) {
	case '\\':
		return escape_take(study);
	case '[':
		class_skip(study);
		break;
	case '(':
		group_enter(study);
		break;
	case ')':
		study->depth--;
		break;
	case '|':
		study->is_opaque |= !study->depth;
		study->repeats = 0;
		break;
	case '^':
		study->facts->from_start = true;
		break;
	case '$':
		study->facts->looks_at_end = true;
		break;
	case '.':
		break;
	default:
		study->is_opaque |= study->is_extended && (is_blank(c) || c == '#' || c > '~');
		return c;
	}
	return NOT_LITERAL;
}

/* Takes a quantifier if there is one. Later PCRE2 releases allow {,n} and blanks, so those count too. */
static bool quantifier_take(struct study *study, bool *allows_none)
{
	const char *at = study->at;
	if (*at == '{') {
		size_t len = strspn(at + 1, "0123456789, ");
		if (!len || at[1 + len] != '}')
			return false;
		*allows_none = at[1] < '1' || at[1] > '9';
		const char *comma = memchr(at, ',', len + 1);
		study->repeats +=
			max_u64(strtoul(at + 1, NULL, 10), comma ? strtoul(comma + 1, NULL, 10) : 0);
		study->facts->extent = max_u64(study->facts->extent, study->repeats);
		at += len + 1;
	} else if (*at && strchr("?*+", *at)) {
		*allows_none = *at != '+';
	} else {
		return false;
	}
	at++;
	study->at = at + (*at == '?' || *at == '+');
	return true;
}

/* Follows the item from `start`, which has just been taken. */
static void tail_note(struct study *study, const char *start, bool is_literal, bool is_certain)
{
	bool is_class = *start == '[' || *start == '.' || (*start == '\\' && strchr("dDsSwW", start[1]));
	if (!study->depth && *start == '.' && (start[1] == '*' || start[1] == '+')) {
		study->tail = study->at;
		study->tail_literals = 0;
	} else if (study->depth || !(is_certain || (study->tail_literals && (is_literal || is_class)))) {
		study->tail = NULL;
	} else if (study->tail && (study->tail_literals += is_certain) >= MIN_PATTERN_LITERAL) {
		study->facts->tail = (struct span){ (const uint8_t *)study->tail, study->at - study->tail };
	}
}

void pattern_study(const char *pattern, unsigned flags, struct pattern_facts *facts)
{
	struct study study = {
		.at = pattern, .is_extended = flags & REGEX_EXTENDED, .is_leading = true, .facts = facts
	};
	*facts = (struct pattern_facts){ .from_start = flags & REGEX_ANCHORED,
					 .may_ignore_case = flags & REGEX_NOCASE };
	while (*study.at) {
		bool is_leading_caret = study.at == pattern && *pattern == '^' && !(flags & REGEX_MULTILINE);
		bool allows_none = false;
		const char *start = study.at;
		int byte = item_take(&study);
		bool repeats = quantifier_take(&study, &allows_none);
		bool counts = byte != NOT_LITERAL && !study.depth && !allows_none;
		tail_note(&study, start, byte != NOT_LITERAL, counts);
		if (counts)
			study.run.bytes[study.run.len++] = byte;
		if (!counts || repeats || study.run.len == MAX_PATTERN_LITERAL)
			run_close(&study);
		study.run.at_start |= is_leading_caret && !repeats;
		study.is_leading |= start == pattern && *pattern == '^' && !repeats;
	}
	run_close(&study);
	if (study.is_opaque)
		facts->literal_count = 0;
	if (study.is_opaque || study.sets_options)
		facts->tail.len = 0;
	if (study.is_opaque || study.sets_options || strstr(pattern, "\\G"))
		facts->lead.len = 0;
}
