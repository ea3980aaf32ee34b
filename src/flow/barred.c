#include "flow/barred.h"

#include "base/pages.h"
#include "flow/state.h"

enum { SLOTS_FOR_EACH_FLOW = 2, MIN_SLOTS = 1 << 16 };

bool barred_init(struct barred *barred, size_t flows)
{
	size_t slots = MIN_SLOTS;
	while (slots < SLOTS_FOR_EACH_FLOW * flows)
		slots *= 2;
	*barred = (struct barred){ pages_reserve(slots * sizeof *barred->slots), (uint32_t)(slots - 1) };
	hash_key_init(&barred->key);
	return barred->slots;
}

void barred_fini(struct barred *barred)
{
	pages_release(barred->slots, ((size_t)barred->mask + 1) * sizeof *barred->slots);
}

void barred_clear(struct barred *barred)
{
	if (barred->has_any)
		memset(barred->slots, 0, ((size_t)barred->mask + 1) * sizeof *barred->slots);
	barred->has_any = false;
}

/* Met again, the connection may have its sides the other way round. So they are put in order. */
static bool is_swapped(const struct flow *flow)
{
	return flow->address[0] != flow->address[1] ? flow->address[0] > flow->address[1]
						    : flow->port[0] > flow->port[1];
}

static uint32_t fingerprint(const struct barred *barred, const struct flow *flow)
{
	bool first = is_swapped(flow);
	address_t ends[] = { flow->address[first], flow->address[!first],
			     (uint32_t)flow->port[first] << 16 | flow->port[!first] };
	return (uint32_t)hash_bytes(&barred->key, ends, sizeof ends) & ~(uint32_t)ON_BOTH;
}

void barred_set(struct barred *barred, const struct flow *flow, unsigned directions)
{
	barred->has_any = true;
	barred->slots[flow->hash & barred->mask] =
		fingerprint(barred, flow) | (is_swapped(flow) ? directions_mirrored(directions) : directions);
}

unsigned barred_get(const struct barred *barred, const struct flow *flow)
{
	uint32_t slot = barred->has_any ? barred->slots[flow->hash & barred->mask] : 0;
	if (!(slot & ON_BOTH) || (slot & ~(uint32_t)ON_BOTH) != fingerprint(barred, flow))
		return 0;
	return is_swapped(flow) ? directions_mirrored(slot & ON_BOTH) : slot & ON_BOTH;
}
