/* Builds the sketch of a second table: for each way, a hash under which all its grams have a place. */
#include "mspm/tables.h"

enum { TRIES = 4096 };

/* What the vector kernel's multiply-and-add gives. */
static uint32_t sketch_hash(uint32_t gram, uint32_t factors)
{
	return (uint32_t)((int16_t)gram * (int16_t)factors) +
	       (uint32_t)((int16_t)(gram >> 16) * (int16_t)(factors >> 16));
}

static unsigned way_of(const struct entry *entry)
{
	return entry->last > 8 * MARGIN	   ? WAY_FIRST_THREE
	       : entry->first > 8 * MARGIN ? WAY_LAST_THREE
					   : WAY_WHOLE;
}

static bool sketch_enter(struct sketch *sketch, uint8_t filled[SKETCH_SLOTS], unsigned way,
			 const struct entry *entry)
{
	uint32_t hash = sketch_hash((uint32_t)(entry->seen >> 8 * MARGIN) & sketch->mask, sketch->factors);
	unsigned slot = (hash >> 16) % SKETCH_SLOTS;
	for (unsigned i = 0; i < filled[slot]; i++)
		if (sketch->prints[i / 2][slot][i % 2] == (uint16_t)hash)
			return true;
	if (filled[slot] == 2 * way_rows(way))
		return false;
	sketch->prints[filled[slot] / 2][slot][filled[slot] % 2] = (uint16_t)hash;
	filled[slot]++;
	return true;
}

static bool sketch_fill(struct sketch *sketch, unsigned way, const struct entry *entries, size_t count)
{
	uint8_t filled[SKETCH_SLOTS] = { 0 };
	/* Not zeros, which are the print of a run of zeros. */
	memset(sketch->prints, 0xa5, sizeof sketch->prints);
	for (size_t i = 0; i < count; i++)
		if (way_of(&entries[i]) == way && !sketch_enter(sketch, filled, way, &entries[i]))
			return false;
	return true;
}

void sketch_build(struct mspm *mspm)
{
	static const uint32_t masks[WAYS] = { 0xdfdfdfdf, 0x00dfdfdf, 0xdfdfdf00 }; /* without the case bit */
	const struct table *table = &mspm->tables[1];
	size_t count = table->first_entry[BIT(32 - table->shift)];
	unsigned ways = mspm->shortest < GRAM ? WAYS : 1;
	for (unsigned way = 0; way < ways; way++) {
		struct sketch *sketch = &mspm->sketch[way];
		unsigned tries = 0;
		sketch->mask = masks[way];
		do {
			if (++tries > TRIES)
				return;
			sketch->factors = tries * HASH_WORD | 0x10001;
		} while (!sketch_fill(sketch, way, table->entries, count));
	}
	mspm->ways = ways;
}
