/* Reading the byte_ keywords. */
#include "keywords/bytes.h"

#include <errno.h>
#include <stdlib.h>

#include "rules/keywords.h"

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
