#include "base/counters.h"

const struct counter_info counter_table[COUNTERS] = {
#define COUNTER(id, name, unit, help) { name, unit, help },
#include "base/all_counters.def"
};

void counters_add(struct counters *sum, const struct counters *part)
{
	for (enum counter id = 0; id < COUNTERS; id++)
		counter_add(sum, id, counter_read(part, id));
}
