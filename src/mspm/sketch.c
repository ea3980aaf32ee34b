/* Builds the sketches of a second table: for each set of grams, a hash under which all have a place. */
#include "mspm/tables.h"

enum { TRIES = 16384, PLACES = 2 * SKETCH_SLOTS, MAX_GRAMS = PLACES - 1 /* the last seldom finds one */ };

/* Which of a gram's bytes its pattern has, without the case bit. */
enum part { WHOLE, FIRST_THREE, LAST_THREE, PARTS };
static const uint32_t part_masks[PARTS] = { 0xdfdfdfdf, 0x00dfdfdf, 0xdfdfdf00 };

struct grams {
	uint32_t items[MAX_SKETCHES * MAX_GRAMS];
	size_t count;
};

/* What the vector kernel's multiply-and-add gives, with the better mixed byte first to choose the slot. */
static uint16_t print_of(uint32_t gram, uint32_t factors)
{
	return __builtin_bswap16((uint16_t)(gram * factors + (gram >> 16) * (factors >> 16)));
}

static enum part part_of(const struct entry *entry)
{
	return entry->last > 8 * MARGIN ? FIRST_THREE : entry->first > 8 * MARGIN ? LAST_THREE : WHOLE;
}

/* False if there is no room. */
static bool grams_add(struct grams *grams, uint32_t gram)
{
	for (size_t i = 0; i < grams->count; i++)
		if (grams->items[i] == gram)
			return true;
	if (grams->count == COUNT_OF(grams->items))
		return false;
	grams->items[grams->count++] = gram;
	return true;
}

static bool collect_grams(const struct table *table, struct grams grams[PARTS])
{
	for (size_t i = 0; i < table->first_entry[BIT(32 - table->shift)]; i++) {
		const struct entry *entry = &table->entries[i];
		const enum part part = part_of(entry);
		if (!grams_add(&grams[part], (uint32_t)(entry->seen >> 8 * MARGIN) & part_masks[part]))
			return false;
	}
	return true;
}

/* A gram has lost its case bits. Setting them gives back digits and punctuation, and so most text. */
static float part_bits(uint32_t gram, enum part part)
{
	gram |= (uint32_t)CASE_BITS;
	return rarity_bits((struct span){ (const uint8_t *)&gram + (part == LAST_THREE), GRAM - 1 });
}

/* Each part needs a sketch of its own. So if the others have room, whole grams go by three of their bytes. */
static void shorten_grams(struct grams grams[PARTS])
{
	if (!grams[FIRST_THREE].count ||
	    grams[WHOLE].count + grams[FIRST_THREE].count + grams[LAST_THREE].count > 2 * (size_t)MAX_GRAMS)
		return;
	while (grams[WHOLE].count) {
		const uint32_t gram = grams[WHOLE].items[--grams[WHOLE].count];
		enum part part =
			part_bits(gram, FIRST_THREE) > part_bits(gram, LAST_THREE) ? FIRST_THREE : LAST_THREE;
		if (grams[part].count >= MAX_GRAMS)
			part = part == FIRST_THREE ? LAST_THREE : FIRST_THREE;
		grams_add(&grams[part], gram & part_masks[part]);
	}
}

static bool sketch_fill(struct sketch *sketch, uint32_t factors, const uint32_t *grams, size_t count)
{
	uint8_t filled[SKETCH_SLOTS] = { 0 };
	/* An empty place has a print that belongs in another slot, and so is never met. */
	for (unsigned slot = 0; slot < SKETCH_SLOTS; slot++)
		sketch->prints[slot][0] = sketch->prints[slot][1] = slot + 1;
	for (size_t i = 0; i < count; i++) {
		uint16_t print = print_of(grams[i], factors);
		unsigned slot = print % SKETCH_SLOTS;
		/* Runs of zeros are too common to share a print with. */
		if (filled[slot] == 2 || (!print && grams[i]))
			return false;
		sketch->prints[slot][filled[slot]++] = print;
	}
	return true;
}

static bool sketch_find(struct sketch *sketch, uint32_t mask, const uint32_t *grams, size_t count)
{
	for (uint32_t tries = 1; tries <= TRIES; tries++) {
		const uint32_t factors = tries * HASH_WORD | 0x10001;
		if (!sketch_fill(sketch, factors, grams, count))
			continue;
		for (unsigned lane = 0; lane < SKETCH_SLOTS; lane++) {
			sketch->masks[lane] = mask;
			sketch->factors[lane] = factors;
		}
		return true;
	}
	return false;
}

void sketches_build(struct mspm *mspm)
{
	struct grams grams[PARTS] = { 0 };
	if (!collect_grams(&mspm->tables[1], grams))
		return;
	shorten_grams(grams);
	unsigned count = 0;
	for (enum part part = 0; part < PARTS; part++) {
		for (size_t done = 0, taken; done < grams[part].count; done += taken, count++) {
			if (count == MAX_SKETCHES)
				return;
			taken = min_u64(grams[part].count - done, MAX_GRAMS);
			while (!sketch_find(&mspm->sketches[count], part_masks[part],
					    grams[part].items + done, taken))
				taken--;
		}
	}
	mspm->sketch_count = count;
}
