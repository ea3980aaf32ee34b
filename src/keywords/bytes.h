/* byte_test, byte_jump, byte_extract and byte_math, as rules/bytes.c reads them and match/bytes.c runs them.
 */
#pragma once

#include "keywords/program.h"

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

option_fn byte_test_run, byte_jump_run, byte_extract_run, byte_math_run;
