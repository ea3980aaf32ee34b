#include "weir/counters.h"

const struct counter_info counter_table[COUNTERS] = {
#define COUNTER(id, name, unit, help) { name, unit, help },
#include "base/all_counters.def"
};
