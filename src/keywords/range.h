/* The comparisons that integer keywords take. */
#pragma once

#include "protocol/protocol.h"

/* A comparison, as the inclusive range that satisfies it. */
struct range {
	uint64_t least, most;
	bool negated;
};

static inline bool range_has(const struct range *range, uint64_t value)
{
	return (value >= range->least && value <= range->most) != range->negated;
}

/* `sign` is one of = == != ! < <= > >=, or empty for equality. */
bool range_compare(const char *sign, uint64_t value, struct range *range, struct error *error);
/* Reads 5, !5, <5, >=5, 1<>9, 1<=>9, 1-9 and 10kb. `inclusive` says whether `<>` takes in its ends. */
bool range_parse(char *text, enum dialect dialect, bool inclusive, struct range *range, struct error *error);
