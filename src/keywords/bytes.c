/* `byte_test`, `byte_jump`, `byte_extract` and `byte_math`. */
#include <errno.h>
#include <stdlib.h>

#include "keywords/builder.h"

enum byte_order { ORDER_BIG, ORDER_LITTLE, ORDER_DCE };
enum byte_origin { ORIGIN_CURSOR, ORIGIN_BEGINNING, ORIGIN_END };

/* The signs, in the order of the enums. */
#define BYTE_TEST_SIGNS "= < > <= >= & ^"
#define BYTE_MATH_SIGNS "+ - * / << >>"
enum byte_comparison { BYTE_EQUAL, BYTE_LESS, BYTE_MORE, BYTE_AT_MOST, BYTE_AT_LEAST, BYTE_AND, BYTE_XOR };
enum byte_operator { BYTE_ADD, BYTE_SUBTRACT, BYTE_MULTIPLY, BYTE_DIVIDE, BYTE_SHIFT_LEFT, BYTE_SHIFT_RIGHT };

enum { MAX_BYTE_BINARY = 8, MAX_BYTE_DIGITS = 23 };

struct byte_option {
	/* Where the number is, and how it is written. */
	struct operand size, offset;
	uint64_t bitmask, multiplier;
	bool relative, is_string;
	uint8_t base; /* 0: as its prefix says */
	uint8_t align;
	enum byte_order order;

	/* What is done with it. */
	int sign; /* an enum byte_comparison or byte_operator */
	bool negated;
	struct operand operand; /* to compare or compute with; byte_jump's post_offset */
	enum byte_origin origin;
	uint8_t slot;
	bool is_snort;
};

/* Reads as strtoull() would. Returns the bytes used, or 0 if there is no number. */
static size_t digits_read(struct span text, unsigned base, uint64_t *number)
{
	size_t at = 0;
	while (at < text.len && is_blank(text.data[at]))
		at++;
	bool negative = at < text.len && text.data[at] == '-';
	at += negative || (at < text.len && text.data[at] == '+');
	bool has_zero = at < text.len && text.data[at] == '0';
	if ((!base || base == 16) && has_zero && at + 2 < text.len && ascii_lower(text.data[at + 1]) == 'x' &&
	    hex_value(text.data[at + 2]) >= 0) {
		base = 16;
		at += 2;
	} else if (!base) {
		base = has_zero ? 8 : 10;
	}
	size_t first = at;
	for (*number = 0; at < text.len && (unsigned)hex_value(text.data[at]) < base; at++)
		if (__builtin_mul_overflow(*number, base, number) ||
		    __builtin_add_overflow(*number, hex_value(text.data[at]), number))
			return 0;
	if (negative)
		*number = -*number;
	return at > first ? at : 0;
}

/* Text ends at its first byte that is no digit, or after `size` bytes if that is not 0. */
static bool string_read(const struct byte_option *option, struct run *run, int64_t size, int64_t *at,
			uint64_t *number)
{
	int64_t wanted = *at + (size ? size : MAX_BYTE_DIGITS);
	int64_t to = min_i64(wanted, run_end(run));
	size_t used = digits_read(run_bytes(run, *at, to), option->base, number);
	if (!used)
		return to < wanted ? run_starved(run) : false;
	*at += (int64_t)used;
	/* More digits may follow. */
	if (*at == to && to < wanted) {
		run_starved(run);
		return run_holds_so_far(run);
	}
	return true;
}

static uint64_t binary_read(struct span bytes, bool big_endian)
{
	uint64_t number = 0;
	for (size_t i = 0; i < bytes.len; i++)
		number = number << 8 | bytes.data[big_endian ? i : bytes.len - 1 - i];
	return number;
}

/* `after` becomes the position that follows the number. */
static bool number_read(const struct byte_option *option, struct run *run, uint64_t *number, int64_t *after)
{
	int64_t size = operand_offset(&option->size, run);
	*after = (option->relative ? run->at : 0) + operand_offset(&option->offset, run);
	if (*after < run_start(run) || size > (option->is_string ? MAX_BYTE_DIGITS : MAX_BYTE_BINARY))
		return false;
	if (*after + size > run_end(run))
		return run_starved(run);
	if (option->is_string) {
		if (!string_read(option, run, size, after, number))
			return false;
	} else {
		bool big_endian =
			option->order == ORDER_DCE ? run->match->big_endian : option->order == ORDER_BIG;
		*number = binary_read(run_bytes(run, *after, *after + size), big_endian);
		*after += size;
	}
	if (option->bitmask)
		*number = (*number & option->bitmask) >> __builtin_ctzll(option->bitmask);
	*number *= option->multiplier;
	if (option->align)
		*number += -*number % option->align;
	return true;
}

static bool compare(enum byte_comparison comparison, uint64_t number, uint64_t other)
{
	switch (comparison) {
	case BYTE_LESS:
		return number < other;
	case BYTE_MORE:
		return number > other;
	case BYTE_AT_MOST:
		return number <= other;
	case BYTE_AT_LEAST:
		return number >= other;
	case BYTE_AND:
		return number & other;
	case BYTE_XOR:
		return number ^ other;
	default:
		return number == other;
	}
}

static bool byte_test_run(const void *data, struct run *run)
{
	const struct byte_option *option = data;
	uint64_t number;
	int64_t after;
	return number_read(option, run, &number, &after) &&
	       compare(option->sign, number, operand_value(&option->operand, run)) != option->negated;
}

static bool byte_jump_run(const void *data, struct run *run)
{
	const struct byte_option *option = data;
	uint64_t number;
	int64_t from;
	if (!number_read(option, run, &number, &from) || number > UNBOUNDED)
		return false;
	if (option->origin == ORIGIN_END) {
		run_starved(run);
		if (!run_holds_so_far(run))
			return false;
	}
	if (option->origin != ORIGIN_CURSOR)
		from = option->origin == ORIGIN_END ? run_end(run) : 0;
	int64_t to = from + (int64_t)number + operand_offset(&option->operand, run);
	if (to > run_end(run))
		return run_starved(run);
	/* Suricata stops a jump at the buffer's start, where Snort fails it. */
	run->at = max_i64(to, 0);
	return to >= 0 || !option->is_snort;
}

static bool byte_extract_run(const void *data, struct run *run)
{
	const struct byte_option *option = data;
	int64_t after;
	if (!number_read(option, run, &run->variables[option->slot], &after))
		return false;
	run->at = after;
	return true;
}

static bool compute(enum byte_operator sign, uint64_t *number, uint64_t other)
{
	switch (sign) {
	case BYTE_ADD:
		return !__builtin_add_overflow(*number, other, number);
	case BYTE_SUBTRACT:
		return !__builtin_sub_overflow(*number, other, number);
	case BYTE_MULTIPLY:
		return !__builtin_mul_overflow(*number, other, number);
	case BYTE_DIVIDE:
		*number = other ? *number / other : 0;
		return other;
	case BYTE_SHIFT_LEFT:
		*number = other < 64 ? *number << other : 0;
		return true;
	default:
		*number = other < 64 ? *number >> other : 0;
		return true;
	}
}

/* Snort fails a result that does not fit 32 bits. Suricata lets it wrap, and moves the cursor. */
static bool byte_math_run(const void *data, struct run *run)
{
	const struct byte_option *option = data;
	uint64_t number, other = operand_value(&option->operand, run);
	int64_t after;
	if (!number_read(option, run, &number, &after))
		return false;
	bool fits = compute(option->sign, &number, other);
	run->variables[option->slot] = number;
	if (option->is_snort)
		return fits && number <= UINT32_MAX;
	run->at = after;
	return option->sign != BYTE_DIVIDE || other;
}

/* The words that each keyword takes after its leading values. */
#define READING_WORDS "relative big little dce string hex dec oct bitmask endian "
#define TEST_WORDS READING_WORDS
#define JUMP_WORDS READING_WORDS "multiplier align from_beginning from_end post_offset"
#define EXTRACT_WORDS READING_WORDS "multiplier align"
#define MATH_WORDS READING_WORDS "bytes offset oper rvalue result"

enum { ALIGN_DEFAULT = 4 };

struct reading {
	struct builder *builder;
	struct byte_option *option;
	const char *result;
	unsigned math_parts;
};

/* The engines read these numbers as C does: 010 is eight, and all 64 bits may be used. */
static bool value_parse(struct builder *builder, const char *text, struct operand *operand)
{
	if (!text || *text < '0' || *text > '9')
		return builder_operand(builder, text, INT32_MIN, INT64_MAX, operand);
	char *end;
	errno = 0;
	*operand = (struct operand){ (int64_t)strtoull(text, &end, 0) };
	return (!errno && !*end) || REFUSE(builder, "`%.40s` is not a number", text);
}

static bool offset_parse(struct builder *builder, const char *text, struct operand *operand)
{
	return builder_operand(builder, text, INT32_MIN, INT32_MAX, operand);
}

static bool size_parse(struct builder *builder, const char *text, struct operand *operand)
{
	return builder_operand(builder, text, 0, MAX_BYTE_DIGITS, operand);
}

static bool math_word_parse(struct reading *reading, int word, const char *argument)
{
	enum { BYTES, OFFSET, OPER, RVALUE };
	struct builder *builder = reading->builder;
	struct byte_option *option = reading->option;
	reading->math_parts |= 1 << word;
	switch (word) {
	case BYTES:
		return size_parse(builder, argument, &option->size);
	case OFFSET:
		return offset_parse(builder, argument, &option->offset);
	case OPER:
		option->sign = syntax_choice(argument, BYTE_MATH_SIGNS);
		return option->sign >= 0 || REFUSE(builder, "`oper` must be one of " BYTE_MATH_SIGNS);
	case RVALUE:
		return value_parse(builder, argument, &option->operand);
	default:
		reading->result = argument;
		return true;
	}
}

static bool number_word_parse(struct reading *reading, const char *word, const char *argument)
{
	struct byte_option *option = reading->option;
	int64_t number = ALIGN_DEFAULT;
	bool is_align = syntax_is(word, "align");
	if (syntax_is(word, "post_offset"))
		return offset_parse(reading->builder, argument, &option->operand);
	if ((*argument || !is_align) && !syntax_number(argument, 1, is_align ? ALIGN_DEFAULT : INT64_MAX,
						       &number, reading->builder->error))
		return error_prefix(reading->builder->error, "%s: ", word);
	if (is_align)
		option->align = number == 3 ? ALIGN_DEFAULT : number;
	else if (syntax_is(word, "bitmask"))
		option->bitmask = number;
	else
		option->multiplier = number;
	return true;
}

static bool plain_word_parse(struct reading *reading, const char *word)
{
	static const uint8_t bases[] = { 8, 10, 16 };
	struct byte_option *option = reading->option;
	int choice;
	if (syntax_is(word, "relative"))
		option->relative = true;
	else if (syntax_is(word, "string"))
		option->is_string = true;
	else if ((choice = syntax_choice(word, "oct dec hex")) >= 0)
		option->base = bases[choice];
	else if ((choice = syntax_choice(word, "big little dce")) >= 0)
		option->order = choice;
	else if ((choice = syntax_choice(word, "from_beginning from_end")) >= 0)
		option->origin = ORIGIN_BEGINNING + choice;
	else if (!syntax_is(word, "endian"))
		return REFUSE(reading->builder, "unknown word `%.40s`", word);
	return true;
}

static bool words_parse(struct reading *reading, char *text, const char *allowed)
{
	struct byte_option *option = reading->option;
	for (char *word; (word = syntax_next(&text, ","));) {
		const char *argument = syntax_argument(word);
		int math_word = syntax_choice(word, "bytes offset oper rvalue result");
		bool ok;
		if (!syntax_is(word, allowed))
			ok = REFUSE(reading->builder, "unknown word `%.40s`", word);
		else if (math_word >= 0)
			ok = math_word_parse(reading, math_word, argument);
		else if (syntax_is(word, "bitmask multiplier align post_offset"))
			ok = number_word_parse(reading, word, argument);
		else /* "endian little" and "string hex" are two plain words */
			ok = plain_word_parse(reading, word) &&
			     (!*argument || plain_word_parse(reading, argument));
		if (!ok)
			return false;
	}
	if (!option->is_string && option->size.value > MAX_BYTE_BINARY)
		return REFUSE(reading->builder, "a binary number has at most %d bytes", MAX_BYTE_BINARY);
	return true;
}

static struct reading reading_begin(struct builder *builder, uint8_t suricata_base)
{
	struct byte_option *option = BUILDER_NEW(builder, struct byte_option);
	option->is_snort = builder->rule->dialect != DIALECT_SURICATA;
	option->base = option->is_snort ? 10 : suricata_base;
	option->multiplier = 1;
	return (struct reading){ builder, option };
}

static struct draft *reading_end(struct reading *reading, option_fn *run, unsigned traits)
{
	const struct byte_option *option = reading->option;
	traits |= option->relative ? OPTION_RELATIVE : OPTION_FROM_START;
	if (option->origin == ORIGIN_BEGINNING)
		traits |= OPTION_FROM_START;
	if (option->origin == ORIGIN_END || (option->is_string && !option->size.value))
		traits |= OPTION_END_SENSITIVE;
	struct draft *draft = builder_follower(reading->builder, run, reading->option, traits);
	draft->extent = option->offset.variable ? 0 : max_i64(option->offset.value, -option->offset.value);
	return draft;
}

static bool test_parse(struct builder *builder, char *value)
{
	struct reading reading = reading_begin(builder, 0);
	struct byte_option *option = reading.option;
	if (!size_parse(builder, syntax_next(&value, ","), &option->size))
		return false;
	char *sign = syntax_next(&value, ",");
	option->negated = sign && syntax_negated(&sign);
	option->sign =
		sign ? syntax_choice(*sign && !syntax_is(sign, "==") ? sign : "=", BYTE_TEST_SIGNS) : -1;
	if (option->sign < 0)
		return REFUSE(builder, "the comparison must be one of " BYTE_TEST_SIGNS ", perhaps after !");
	return value_parse(builder, syntax_next(&value, ","), &option->operand) &&
	       offset_parse(builder, syntax_next(&value, ","), &option->offset) &&
	       words_parse(&reading, value, TEST_WORDS) && reading_end(&reading, byte_test_run, 0);
}

static bool place_parse(struct reading *reading, char **value)
{
	return size_parse(reading->builder, syntax_next(value, ","), &reading->option->size) &&
	       offset_parse(reading->builder, syntax_next(value, ","), &reading->option->offset);
}

static bool jump_parse(struct builder *builder, char *value)
{
	struct reading reading = reading_begin(builder, 0);
	return place_parse(&reading, &value) && words_parse(&reading, value, JUMP_WORDS) &&
	       reading_end(&reading, byte_jump_run, OPTION_MOVES);
}

static bool extract_parse(struct builder *builder, char *value)
{
	struct reading reading = reading_begin(builder, 10);
	if (!place_parse(&reading, &value))
		return false;
	const char *name = syntax_next(&value, ",");
	if (!words_parse(&reading, value, EXTRACT_WORDS))
		return false;
	struct draft *draft = reading_end(&reading, byte_extract_run, OPTION_MOVES | OPTION_DEFINES);
	return builder_variable(builder, draft, name, &reading.option->slot);
}

static bool math_parse(struct builder *builder, char *value)
{
	enum { ALL_PARTS = 0x1f };
	struct reading reading = reading_begin(builder, 10);
	if (!words_parse(&reading, value, MATH_WORDS))
		return false;
	if (reading.math_parts != ALL_PARTS)
		return REFUSE(builder, "it needs bytes, offset, oper, rvalue and result");
	struct draft *draft = reading_end(&reading, byte_math_run,
					  OPTION_DEFINES | (reading.option->is_snort ? 0 : OPTION_MOVES));
	return builder_variable(builder, draft, reading.result, &reading.option->slot);
}

const struct keyword byte_keywords[] = {
	{ "byte_test", IN_ALL, TAKES_VALUE, test_parse, "compare a number" },
	{ "byte_jump", IN_ALL, TAKES_VALUE, jump_parse, "move the cursor by a number" },
	{ "byte_extract", IN_ALL, TAKES_VALUE, extract_parse, "keep a number in a variable" },
	{ "byte_math", IN_ALL, TAKES_VALUE, math_parse, "compute with a number, and keep the result" },
	{ 0 },
};
