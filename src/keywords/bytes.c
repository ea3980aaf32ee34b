#include "keywords/bytes.h"

#include "rules/syntax.h"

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

bool byte_test_run(const void *data, struct run *run)
{
	const struct byte_option *option = data;
	uint64_t number;
	int64_t after;
	return number_read(option, run, &number, &after) &&
	       compare(option->sign, number, operand_value(&option->operand, run)) != option->negated;
}

bool byte_jump_run(const void *data, struct run *run)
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

bool byte_extract_run(const void *data, struct run *run)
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
bool byte_math_run(const void *data, struct run *run)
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
