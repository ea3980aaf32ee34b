/* `entropy`: how random a buffer's bytes are, as Shannon's bits a byte. */
#include <math.h>
#include <stdlib.h>

#include "keywords/builder.h"

enum { MAX_ENTROPY = 8, BYTE_VALUES = 256, SUM_WORK = 16 * BYTE_VALUES };

struct entropy {
	int64_t bytes, offset;
	double least, most; /* inclusive */
	bool negated;
};

static double entropy_of(struct span bytes)
{
	uint32_t counts[BYTE_VALUES] = { 0 };
	double sum = 0;

	for (size_t i = 0; i < bytes.len; i++)
		counts[bytes.data[i]]++;
	for (size_t i = 0; i < BYTE_VALUES; i++) {
		const double share = (double)counts[i] / (double)bytes.len;

		sum -= counts[i] ? share * log2(share) : 0;
	}
	return sum;
}

static bool entropy_test(const void *data, struct run *run)
{
	const struct entropy *entropy = data;
	const int64_t wanted = entropy->bytes ? entropy->offset + entropy->bytes : UNBOUNDED;
	const int64_t from = max_i64(entropy->offset, run_start(run)), to = min_i64(wanted, run_end(run));
	const bool is_whole = to == wanted;

	if (!is_whole && !run_holds_so_far(run))
		return false;
	if (from >= to)
		return is_whole ? false : run_starved(run);

	const double value = entropy_of(run_bytes(run, from, to));

	run->budget -= to - from + SUM_WORK;
	if ((value >= entropy->least && value <= entropy->most) != entropy->negated)
		return true;
	return is_whole ? false : run_starved(run);
}

static bool real_take(char **text, double *number)
{
	const char *start = *text;

	*number = strtod(start, text);
	const bool is_read = *text > start && *number >= 0 && *number <= MAX_ENTROPY;

	*text += strspn(*text, BLANKS);
	return is_read;
}

/* Reads 4.5, >=4.5, !=4.5, 4-5 and !4-5. A range leaves out its ends. */
static bool comparison_parse(struct entropy *entropy, char *text)
{
	char sign[3] = "";
	const size_t sign_len = min_u64(strspn(text, "<>=!"), sizeof sign - 1);
	double first, second;

	memcpy(sign, text, sign_len);
	text += sign_len;
	if (!real_take(&text, &first) || (*sign && !syntax_is(sign, "= == ! != < <= > >=")))
		return false;
	entropy->negated = syntax_is(sign, "! != < >");
	/* `<` is the negation of `>=`, and `>` that of `<=`. */
	entropy->least = syntax_is(sign, "<= >") ? -INFINITY : first;
	entropy->most = syntax_is(sign, ">= <") ? INFINITY : first;
	if (!*text)
		return true;
	if (*text++ != '-' || (*sign && !syntax_is(sign, "!")) || !real_take(&text, &second))
		return false;
	entropy->least = nextafter(first, INFINITY);
	entropy->most = nextafter(second, -INFINITY);
	return !*text && first < second;
}

static bool entropy_parse(struct builder *builder, char *value)
{
	struct entropy *entropy = BUILDER_NEW(builder, struct entropy);
	bool has_value = false;

	for (char *item; (item = syntax_next(&value, ","));) {
		const bool is_bytes = span_starts(span_of(item), SPAN("bytes"));

		if (is_bytes || span_starts(span_of(item), SPAN("offset"))) {
			if (!syntax_number(syntax_argument(item), 0, INT32_MAX,
					   is_bytes ? &entropy->bytes : &entropy->offset, builder->error))
				return false;
			continue;
		}
		if (span_starts(span_of(item), SPAN("value")))
			item = syntax_trim(item + strlen("value"));
		if (has_value || !comparison_parse(entropy, item))
			return REFUSE(
				builder,
				"it takes one comparison from 0 to 8, such as `value >= 7.5` or `value 4-5`");
		has_value = true;
	}
	if (!has_value)
		return REFUSE(builder, "it needs a value");

	struct draft *draft = builder_option(builder, entropy_test, entropy,
					     OPTION_FROM_START | OPTION_END_SENSITIVE | OPTION_REPEATS);

	draft->extent = entropy->offset + entropy->bytes;
	return true;
}

const struct keyword entropy_keywords[] = {
	{ "entropy", IN_SURICATA, TAKES_VALUE, entropy_parse,
	  "bits of information a byte, from 0 to 8, in the buffer or in `bytes` from `offset`" },
	{ 0 },
};
