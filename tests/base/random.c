#include "base/hash.h"
#include "test.h"

uint64_t random_next(uint64_t *seed)
{
	*seed += UINT64_C(0x9e3779b97f4a7c15);
	return hash_fold(*seed, *seed ^ UINT64_C(0xd1342543de82ef95));
}

uint32_t random_below(uint64_t *seed, uint32_t bound)
{
	return (uint32_t)(random_next(seed) % bound);
}
