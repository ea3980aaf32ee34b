/* Finds the address-only rules that name an address. */
#include <stdlib.h>

#include "base/heap.h"
#include "compile/compiler.h"

/* One very wide range would make every lookup walk back to it, so its rule is always tried instead. */
enum { BLOCK_BITS = 12, WIDEST_V4_BITS = 24, WIDEST_V6_BITS = 104 };
enum { MIN_NETWORK = 256 };

static bool is_v4(address_t address)
{
	return address >> 32 == ADDRESS_V4_BASE >> 32;
}

/* How many addresses the set has, roughly, or 0 if it cannot be indexed. */
static double set_size(const struct address_set *set)
{
	double size = 0;
	for (size_t i = 0; set && i < set->count; i++) {
		struct address_range range = set->ranges[i];
		bool meets_v4 =
			range.first <= (ADDRESS_V4_BASE | UINT32_MAX) && range.last >= ADDRESS_V4_BASE;
		if (meets_v4 && !(is_v4(range.first) && is_v4(range.last)))
			return 0;
		if ((range.last - range.first) >> (meets_v4 ? WIDEST_V4_BITS : WIDEST_V6_BITS))
			return 0;
		size += (double)(range.last - range.first) + 1;
	}
	return size;
}

void address_index_add(struct address_index *index, const struct rule *rule, uint32_t id)
{
	double sources = set_size(rule->sources), destinations = set_size(rule->destinations);
	bool by_source = destinations == 0 || (sources > 0 && sources < destinations);
	double size = by_source ? sources : destinations;
	/* A rare protocol rules out more flows than a whole network does. */
	bool is_rare = rule->only_ip_proto >= 0 && transport_of(rule->only_ip_proto) == TRANSPORT_OTHER;
	if (size == 0 || (is_rare && size >= MIN_NETWORK)) {
		*APPEND(index->broad, index->broad_count) = (struct broad_rule){ id, rule->only_ip_proto };
		return;
	}
	const struct address_set *set = by_source ? rule->sources : rule->destinations;
	for (size_t i = 0; i < set->count; i++)
		*APPEND(index->entries, index->count) =
			(struct address_entry){ set->ranges[i].first, set->ranges[i].last, .rule = id };
}

static int by_first(const void *a, const void *b)
{
	address_t first = ((const struct address_entry *)a)->first,
		  second = ((const struct address_entry *)b)->first;
	return (first > second) - (first < second);
}

void address_index_finish(struct pool *pool, struct address_index *index)
{
	POOL_ADOPT(pool, index->broad, index->broad_count);
	POOL_ADOPT(pool, index->entries, index->count);
	if (!index->count)
		return;
	qsort(index->entries, index->count, sizeof *index->entries, by_first);
	POOL_ARRAY(pool, index->occupied, BIT(32 - BLOCK_BITS) / 64);
	address_t max_last = 0;
	for (struct address_entry *entry = index->entries; entry < index->entries + index->count; entry++) {
		entry->max_last = max_last = entry->last > max_last ? entry->last : max_last;
		index->has_v6 |= !is_v4(entry->first);
		if (!is_v4(entry->first))
			continue;
		for (uint32_t block = (uint32_t)entry->first >> BLOCK_BITS;
		     block <= (uint32_t)entry->last >> BLOCK_BITS; block++)
			index->occupied[block / 64] |= BIT(block % 64);
	}
}

void address_index_prefetch(const struct address_index *index, address_t address)
{
	if (index->count)
		prefetch(&index->occupied[((uint32_t)address >> BLOCK_BITS) / 64]);
}

bool address_index_lookup(const struct address_index *index, address_t address, anchored_found_fn *found,
			  void *user)
{
	uint32_t block = (uint32_t)address >> BLOCK_BITS;
	if (!index->count ||
	    !(is_v4(address) ? index->occupied[block / 64] & BIT(block % 64) : index->has_v6))
		return false;
	size_t low = 0, high = index->count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (index->entries[middle].first <= address)
			low = middle + 1;
		else
			high = middle;
	}
	bool has_found = low && index->entries[low - 1].max_last >= address;
	while (low-- && index->entries[low].max_last >= address)
		if (index->entries[low].last >= address)
			found(user, index->entries[low].rule);
	return has_found;
}
