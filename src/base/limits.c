#include "base/limit.h"

const struct limit_info limit_table[LIMITS] = {
#define LIMIT(id, name, counter, help) [LIMIT_##id] = { name, COUNTER_##counter, help },
#include "base/all_limits.def"
#undef LIMIT
};
