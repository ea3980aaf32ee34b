/* The part of a loaded rule's header that the packet path asks about. */
#include "keywords/rule.h"

const struct address_range *address_set_find(const struct address_set *set, address_t address)
{
	const struct address_range *range = set->ranges;
	for (size_t count = set->count; count > 1; count -= count / 2)
		if (range[count / 2].first <= address)
			range += count / 2;
	return set->count && range->first <= address && address <= range->last ? range : NULL;
}

bool address_set_has(const struct address_set *set, address_t address)
{
	return !set || address_set_find(set, address);
}

bool port_set_has(const struct port_set *set, uint16_t port)
{
	if (!set)
		return true;
	const struct port_range *range = set->ranges;
	for (size_t count = set->count; count > 1; count -= count / 2)
		if (range[count / 2].first <= port)
			range += count / 2;
	return set->count && range->first <= port && port <= range->last;
}

const char *const action_words[] = {
	[ACTION_PASS] = "pass", [ACTION_DROP] = "drop", [ACTION_REJECT] = "reject", [ACTION_ALERT] = "alert"
};
