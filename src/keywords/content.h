/* `content`, as it is compiled. */
#pragma once

#include "keywords/program.h"

enum content_bound { BOUND_OFFSET, BOUND_DEPTH, BOUND_DISTANCE, BOUND_WITHIN, BOUNDS };

struct content {
	struct span bytes;
	struct operand bounds[BOUNDS];
	uint8_t given;	     /* bits by enum content_bound */
	uint8_t replacement; /* 1 + its index in the program, or 0 */
	bool negated, nocase, at_end, fast_pattern;
};

static inline bool content_has(const struct content *content, enum content_bound bound)
{
	return content->given & 1 << bound;
}

static inline bool content_is_relative(const struct content *content)
{
	return content_has(content, BOUND_DISTANCE) || content_has(content, BOUND_WITHIN);
}

bool content_test(const void *data, struct run *run);
