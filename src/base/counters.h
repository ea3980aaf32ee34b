/*
 * Every counter is one row, COUNTER(id, "exported.name", "unit", "meaning"), in its folder's counters.def.
 * A worker adds to its own array; any thread may read it. A unit that ends in " now" marks a level, which can
 * fall.
 */
#pragma once

#include <stdint.h>

enum counter {
#define COUNTER(id, name, unit, help) COUNTER_##id,
#include "base/all_counters.def"
#undef COUNTER
	COUNTERS
};

struct counter_info {
	const char *name, *unit, *help;
};

extern const struct counter_info counter_table[COUNTERS];

struct counters {
	uint64_t value[COUNTERS];
};

static inline uint64_t counter_read(const struct counters *counters, enum counter id)
{
	return __atomic_load_n(&counters->value[id], __ATOMIC_RELAXED);
}

/* For any count that one thread writes and others read. After even a relaxed atomic, gcc reloads all it knew.
 */
static inline void count_up(uint64_t *count, uint64_t amount)
{
	__asm__("addq %1, %0" : "+m"(*count) : "er"(amount) : "cc");
}

static inline void counter_add(struct counters *counters, enum counter id, uint64_t amount)
{
	count_up(&counters->value[id], amount);
}

static inline void counter_set(struct counters *counters, enum counter id, uint64_t value)
{
	__atomic_store_n(&counters->value[id], value, __ATOMIC_RELAXED);
}

void counters_add(struct counters *sum, const struct counters *part);

#define COUNT(counters, id) counter_add(counters, COUNTER_##id, 1)
