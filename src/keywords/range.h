/* The comparisons that integer keywords take. */
#pragma once

#include "protocol/protocol.h"

/* A comparison, as the inclusive range that satisfies it. */
struct range {
	uint64_t least, most;
	bool negated;
	uint64_t ignored; /* bits of the value that a mask leaves out */
};

static inline bool range_has(const struct range *range, uint64_t value)
{
	value &= ~range->ignored;
	return (value >= range->least && value <= range->most) != range->negated;
}

/* Whether `least` and `most` bound the values that satisfy it. */
static inline bool range_is_interval(const struct range *range)
{
	return !range->negated && !range->ignored;
}

/* `sign` is one of = == != ! < <= > >=, or empty for equality. */
bool range_compare(const char *sign, uint64_t value, struct range *range, struct error *error);
/*
 * Reads 5, !5, <5, >=5, 1<>9, 1<=>9, 1-9, !1-9, &0xc0=0x80 and 10kb. `inclusive` says whether `<>` takes in
 * its ends.
 */
bool range_parse(char *text, enum dialect dialect, bool inclusive, struct range *range, struct error *error);
/* The same, where a name may stand for a value: `!ping`. `names` may be NULL. */
bool range_parse_named(char *text, enum dialect dialect, const struct named_number *names,
		       struct range *range, struct error *error);
