/* Builds the sketches of a second table: for each set of grams, a hash under which all have a place. */
#include "mspm/tables.h"

enum { TRIES = 16384, PLACES = 2 * SKETCH_SLOTS, GRAMS_MOST = PLACES - 1 /* the last seldom finds one */ };

/* Which of a gram's bytes its pattern has, without the case bit. */
#define WHOLE 0xdfdfdfdfU
#define FIRST_THREE 0x00dfdfdfU
#define LAST_THREE 0xdfdfdf00U

struct grams {
	uint32_t items[SKETCHES_MOST * GRAMS_MOST];
	size_t count;
};

/* What the vector kernel's multiply-and-add gives, with the better mixed byte first to choose the slot. */
static uint16_t print_of(uint32_t gram, uint32_t factors)
{
	return __builtin_bswap16((uint16_t)(gram * factors + (gram >> 16) * (factors >> 16)));
}

static uint32_t mask_of(const struct entry *entry)
{
	return entry->last > 8 * MARGIN ? FIRST_THREE : entry->first > 8 * MARGIN ? LAST_THREE : WHOLE;
}

/* The distinct grams with this mask. False if they are too many. */
static bool collect_grams(const struct table *table, uint32_t mask, struct grams *grams)
{
	for (size_t i = 0; i < table->first_entry[BIT(32 - table->shift)]; i++) {
		uint32_t gram = (uint32_t)(table->entries[i].seen >> 8 * MARGIN) & mask;
		size_t at = 0;
		while (at < grams->count && grams->items[at] != gram)
			at++;
		if (mask_of(&table->entries[i]) != mask || at < grams->count)
			continue;
		if (grams->count == COUNT_OF(grams->items))
			return false;
		grams->items[grams->count++] = gram;
	}
	return true;
}

static bool sketch_fill(struct sketch *sketch, const uint32_t *grams, size_t count)
{
	uint8_t filled[SKETCH_SLOTS] = { 0 };
	/* An empty place has a print that belongs in another slot, and so is never met. */
	for (unsigned slot = 0; slot < SKETCH_SLOTS; slot++)
		sketch->prints[slot][0] = sketch->prints[slot][1] = slot + 1;
	for (size_t i = 0; i < count; i++) {
		uint16_t print = print_of(grams[i], sketch->factors);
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
	sketch->mask = mask;
	for (uint32_t tries = 1; tries <= TRIES; tries++) {
		sketch->factors = tries * HASH_WORD | 0x10001;
		if (sketch_fill(sketch, grams, count))
			return true;
	}
	return false;
}

void sketches_build(struct mspm *mspm)
{
	static const uint32_t masks[] = { WHOLE, FIRST_THREE, LAST_THREE };
	unsigned count = 0;
	for (size_t i = 0; i < COUNT_OF(masks); i++) {
		struct grams grams = { 0 };
		if (!collect_grams(&mspm->tables[1], masks[i], &grams))
			return;
		for (size_t done = 0, taken; done < grams.count; done += taken, count++) {
			if (count == SKETCHES_MOST)
				return;
			taken = min_u64(grams.count - done, GRAMS_MOST);
			while (!sketch_find(&mspm->sketches[count], masks[i], grams.items + done, taken))
				taken--;
		}
	}
	mspm->sketch_count = count;
}
