/* PCRE2's ways to write a byte or a set of them. Its tables, like this process, are in the C locale. */
#include <ctype.h>

#include "base/syntax.h"
#include "keywords/regex/nfa_program.h"

typedef int byte_test_fn(int byte);

bool nfa_is_word(uint8_t byte)
{
	return isalnum(byte) || byte == '_';
}

static int is_word(int byte)
{
	return nfa_is_word((uint8_t)byte);
}

static int is_horizontal_space(int byte)
{
	enum { NO_BREAK_SPACE = 0xa0 };
	return isblank(byte) || byte == NO_BREAK_SPACE;
}

static int is_vertical_space(int byte)
{
	enum { NEXT_LINE = 0x85 };
	return (byte >= '\n' && byte <= '\r') || byte == NEXT_LINE;
}

static void add_where(struct byte_set *set, byte_test_fn *test, bool is_negated)
{
	for (int byte = 0; byte <= UINT8_MAX; byte++)
		if (!test(byte) == is_negated)
			byte_set_add(set, (uint8_t)byte);
}

void byte_set_fold_case(struct byte_set *set)
{
	for (int small = 'a'; small <= 'z'; small++) {
		if (byte_set_has(set, (uint8_t)small) || byte_set_has(set, (uint8_t)toupper(small))) {
			byte_set_add(set, (uint8_t)small);
			byte_set_add(set, (uint8_t)toupper(small));
		}
	}
}

void byte_set_invert(struct byte_set *set)
{
	for (size_t i = 0; i < COUNT_OF(set->words); i++)
		set->words[i] = ~set->words[i];
}

bool nfa_take_type(const char **text, struct byte_set *set)
{
	static const char letters[] = "dswhv";
	static byte_test_fn *const tests[] = { isdigit, isspace, is_word, is_horizontal_space,
					       is_vertical_space };
	uint8_t letter = (uint8_t) * *text;
	const char *found = letter ? strchr(letters, tolower(letter)) : NULL;
	if (!found)
		return false;
	add_where(set, tests[found - letters], isupper(letter));
	++*text;
	return true;
}

static int take_number(const char **text, int base, size_t max_digits)
{
	int value = 0;
	for (int digit; max_digits-- && (digit = hex_value((uint8_t) * *text)) >= 0 && digit < base; ++*text)
		value = value * base + digit;
	return value;
}

static int take_braced_number(const char **text, int base)
{
	++*text;
	int value = take_number(text, base, SIZE_MAX);
	++*text;
	return value;
}

int nfa_take_escaped_byte(const char **text)
{
	enum { OCTAL = 8, OCTAL_DIGITS = 3, HEX = 16, HEX_DIGITS = 2, CONTROL = 0x40 };
	static const char letters[] = "abefnrt", bytes[] = "\a\b\033\f\n\r\t";
	uint8_t first = (uint8_t) * *text;
	if (first >= '0' && first <= '7')
		return take_number(text, OCTAL, OCTAL_DIGITS);
	++*text;
	if (!isalpha(first))
		return first;
	if (first == 'x')
		return **text == '{' ? take_braced_number(text, HEX) : take_number(text, HEX, HEX_DIGITS);
	if (first == 'o')
		return take_braced_number(text, OCTAL);
	if (first == 'c')
		return toupper((uint8_t) * (*text)++) ^ CONTROL;
	return strchr(letters, first) ? bytes[strchr(letters, first) - letters] : NFA_NO_BYTE;
}

/* [:name:] or [:^name:]. */
static bool take_posix_class(const char **text, bool ignores_case, struct byte_set *set)
{
	static const struct {
		const char *name;
		byte_test_fn *test;
	} classes[] = { { "alnum:]", isalnum }, { "alpha:]", isalpha },	 { "ascii:]", isascii },
			{ "blank:]", isblank }, { "cntrl:]", iscntrl },	 { "digit:]", isdigit },
			{ "graph:]", isgraph }, { "lower:]", islower },	 { "print:]", isprint },
			{ "punct:]", ispunct }, { "space:]", isspace },	 { "upper:]", isupper },
			{ "word:]", is_word },	{ "xdigit:]", isxdigit } };
	if (strncmp(*text, "[:", 2) != 0)
		return false;
	bool is_negated = (*text)[2] == '^';
	const char *name = *text + 2 + is_negated;
	for (size_t i = 0; i < COUNT_OF(classes); i++) {
		byte_test_fn *test = classes[i].test;
		if (strncmp(name, classes[i].name, strlen(classes[i].name)) != 0)
			continue;
		add_where(set, ignores_case && (test == islower || test == isupper) ? isalpha : test,
			  is_negated);
		*text = name + strlen(classes[i].name);
		return true;
	}
	return false;
}

static int take_member(const char **text)
{
	uint8_t first = (uint8_t) * (*text)++;
	return first == '\\' ? nfa_take_escaped_byte(text) : first;
}

/* One byte, range or named set. */
static bool take_class_item(const char **text, bool ignores_case, struct byte_set *set)
{
	const char *type = *text + 1;
	if (**text == '\\' && nfa_take_type(&type, set)) {
		*text = type;
		return true;
	}
	if (take_posix_class(text, ignores_case, set))
		return true;
	int first = take_member(text), last = first;
	if (first != NFA_NO_BYTE && **text == '-' && (*text)[1] != ']') {
		++*text;
		last = take_member(text);
	}
	if (first == NFA_NO_BYTE || last == NFA_NO_BYTE)
		return false;
	for (int byte = first; byte <= last; byte++)
		byte_set_add(set, (uint8_t)byte);
	return true;
}

bool nfa_take_class(const char **text, bool ignores_case, struct byte_set *set)
{
	/* These two are word edges. */
	if (strncmp(*text, "[:<:]]", strlen("[:<:]]")) == 0 ||
	    strncmp(*text, "[:>:]]", strlen("[:>:]]")) == 0)
		return false;
	bool is_negated = **text == '^';
	*text += is_negated;
	do {
		if (!**text || !take_class_item(text, ignores_case, set))
			return false;
	} while (**text != ']');
	++*text;
	if (ignores_case)
		byte_set_fold_case(set);
	if (is_negated)
		byte_set_invert(set);
	return true;
}
