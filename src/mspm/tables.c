/* Builds the hash filter's tables. */
#include "mspm/tables.h"

#include <math.h>
#include <stdlib.h>

#include "base/heap.h"

enum {
	MIN_OFFSET = -2,
	WORDS_FOR_ONE_BYTE = 16,
	/* Real bytes fall into few classes, so a word passes more of them than of random ones. */
	CROWDING = 32,
	MAX_ROOMY_WORDS = 1024,
	MAX_OPEN_WORDS = 4096,
};

#define MARGINS UINT64_C(0xffff00000000ffff)

struct builder {
	struct table *table;
	struct placed {
		uint32_t word;
		struct entry entry;
	} * placed;
	size_t count;
};

/* What a probe sees of a pattern when its gram is at `offset`. */
struct sighting {
	uint64_t bytes;
	uint32_t gram, unknown; /* the hashed bits that the pattern does not fix */
	uint64_t allowed;
};

static unsigned log2_up(size_t value)
{
	return value < 2 ? 1 : 64 - (unsigned)__builtin_clzll(value - 1);
}

static uint8_t classes_allowed(const struct pattern *pattern, int at)
{
	if (at < 0 || at >= pattern->len)
		return UINT8_MAX;
	uint8_t byte = pattern->bytes[at];
	bool is_free = pattern->nocase && ascii_lower(byte ^ 0x20) == ascii_lower(byte);
	return class_bit(byte) | (is_free ? class_bit(byte ^ 0x20) : 0);
}

static uint32_t unknown_bits(unsigned len, int offset)
{
	uint32_t unknown = 0;
	for (int i = 0; i < GRAM; i++)
		if (offset + i < 0 || offset + i >= (int)len)
			unknown |= 0xffU << 8 * i;
	return unknown & GRAM_MASK;
}

static size_t words_taken(unsigned len, int offset)
{
	return BIT(__builtin_popcount(unknown_bits(len, offset)));
}

static struct sighting sight(const struct pattern *pattern, int offset)
{
	struct sighting seen = { .unknown = unknown_bits(pattern->len, offset) };
	for (int i = 0, at = offset - MARGIN; i < PROBE_BYTES; i++, at++) {
		seen.allowed |= (uint64_t)classes_allowed(pattern, at) << 8 * i;
		if (at >= 0 && at < pattern->len)
			seen.bytes |= (uint64_t)pattern->bytes[at] << 8 * i;
	}
	seen.gram = (uint32_t)(seen.bytes >> 8 * MARGIN);
	return seen;
}

/* The share of random probes that these fields allow, of a word's. */
static float pass_rate(uint64_t allowed, uint64_t fields)
{
	uint32_t ways = 1;
	for (unsigned i = 0; i < PROBE_BYTES; i++)
		ways *= __builtin_popcount((uint8_t)((allowed | ~fields) >> 8 * i));
	return (float)ways / (1 << 3 * PROBE_BYTES);
}

static float added_rate(uint64_t allowed, uint64_t more, uint64_t fields)
{
	return pass_rate(allowed | more, fields) - pass_rate(allowed, fields);
}

static float piece_rate(const struct pattern *pattern, int from, int to)
{
	from = from < 0 ? 0 : from;
	to = to > pattern->len ? pattern->len : to;
	return exp2f(-rarity_bits((struct span){ pattern->bytes + from, to - from }));
}

/* The share of probes that would pass because of this entry: by truly meeting it, or by meeting its words. */
static float entry_cost(const struct table *table, const struct pattern *pattern, int offset)
{
	struct sighting seen = sight(pattern, offset);
	/* All runs of padding meet one word, whose entries add up to let through most that borders on them.
	 */
	if (!seen.unknown && !(seen.gram & GRAM_MASK))
		return 1;
	uint64_t allowed = seen.unknown ? 0 : ~table->words[word_index(table, seen.gram)];
	float word_rate = (float)words_taken(pattern->len, offset) * exp2f(-(float)(32 - table->shift));
	return piece_rate(pattern, offset - MARGIN, offset + GRAM + MARGIN) +
	       piece_rate(pattern, offset, offset + GRAM) * added_rate(allowed, seen.allowed, MARGINS) +
	       word_rate * CROWDING * added_rate(allowed, seen.allowed, UINT64_MAX);
}

bool mspm_takes_for_padding(struct span pattern)
{
	for (size_t first = 0; first < GRAM && first + GRAM <= pattern.len; first++) {
		uint32_t hashed = 0;
		for (size_t at = first; at + GRAM <= pattern.len; at += GRAM)
			hashed |= load_le32(pattern.data + at) & GRAM_MASK;
		if (!hashed)
			return true;
	}
	return false;
}

static void enter(struct builder *builder, const struct pattern *pattern, uint32_t index, int offset)
{
	struct sighting seen = sight(pattern, offset);
	int before = MARGIN - offset, after = offset + GRAM + MARGIN - pattern->len;
	struct entry entry = { seen.bytes | CASE_BITS, index, (int8_t)offset, before > 0 ? 8 * before : 0,
			       after > 0 ? 8 * after : 0 };
	uint32_t guess = 0;
	do {
		uint32_t word = word_index(builder->table, seen.gram | guess);
		builder->table->words[word] &= ~seen.allowed;
		*APPEND(builder->placed, builder->count) = (struct placed){ word, entry };
		guess = (guess - seen.unknown) & seen.unknown;
	} while (guess);
}

/* The first offset that a table's probes meet in a pattern that starts at `alignment`, modulo GRAM. */
static int first_offset(unsigned table, int alignment)
{
	return (table_phase(table) - alignment - MIN_OFFSET + 2 * GRAM) % GRAM + MIN_OFFSET;
}

/* The table in which one alignment of a pattern takes the fewest words. */
struct home {
	unsigned table;
	size_t words;
};

static struct home home_for(const struct mspm *mspm, unsigned len, int alignment, bool spares_second)
{
	struct home home = { 0, SIZE_MAX };
	for (unsigned table = 0;
	     table < mspm->table_count && !(spares_second && home.words <= WORDS_FOR_ONE_BYTE); table++)
		for (int offset = first_offset(table, alignment); offset < (int)len && home.words > 1;
		     offset += GRAM)
			if (words_taken(len, offset) < home.words)
				home = (struct home){ table, words_taken(len, offset) };
	return home;
}

static int best_offset(const struct table *table, const struct pattern *pattern, int first, size_t words)
{
	float least = INFINITY;
	int best = first;
	for (int offset = first; offset < pattern->len; offset += GRAM) {
		float cost = words_taken(pattern->len, offset) > words ? INFINITY
								       : entry_cost(table, pattern, offset);
		if (cost < least) {
			least = cost;
			best = offset;
		}
	}
	return best;
}

static void place(struct mspm *mspm, struct builder *builders, const struct pattern *pattern, uint32_t index,
		  bool spares_second)
{
	for (int alignment = 0; alignment < GRAM; alignment++) {
		struct home home = home_for(mspm, pattern->len, alignment, spares_second);
		enter(&builders[home.table], pattern, index,
		      best_offset(&mspm->tables[home.table], pattern, first_offset(home.table, alignment),
				  home.words));
	}
}

struct demand {
	size_t entries, open; /* those of patterns that do not fill their gram leave most fields open */
};

static void table_init(struct pool *pool, struct table *table, struct demand demand)
{
	static uint64_t tables_made;
	table->serial = __atomic_add_fetch(&tables_made, 1, __ATOMIC_RELAXED);
	/* Two open entries in one word pass much. Beyond some size, staying in the cache matters more. */
	size_t words = max_u64(min_u64(4 * demand.entries, MAX_ROOMY_WORDS), demand.entries * 3 / 4);
	unsigned bits = log2_up(max_u64(words, min_u64(4 * demand.open, MAX_OPEN_WORDS)));
	table->shift = 32 - bits;
	POOL_ARRAY(pool, table->words, BIT(bits));
	memset(table->words, UINT8_MAX, BIT(bits) * sizeof *table->words);
}

static void index_entries(struct pool *pool, struct builder *builder)
{
	struct table *table = builder->table;
	size_t words = BIT(32 - table->shift);
	POOL_ARRAY(pool, table->first_entry, words + 1);
	POOL_ARRAY(pool, table->entries, builder->count);
	for (size_t i = 0; i < builder->count; i++)
		table->first_entry[builder->placed[i].word]++;
	for (size_t i = 1; i <= words; i++)
		table->first_entry[i] += table->first_entry[i - 1];
	for (size_t i = 0; i < builder->count; i++)
		table->entries[--table->first_entry[builder->placed[i].word]] = builder->placed[i].entry;
	free(builder->placed);
	table->passes_zeros_in_vain =
		!(table->words[word_index(table, 0)] & class_bit(0) * (UINT64_MAX / UINT8_MAX));
	const uint32_t *range = &table->first_entry[word_index(table, 0)];
	for (uint32_t i = range[0]; i < range[1]; i++)
		table->passes_zeros_in_vain &= !entry_fits(&table->entries[i], 0);
}

void tables_build(struct pool *pool, struct mspm *mspm, const struct pattern *patterns,
		  struct members members, bool spares_second)
{
	struct demand demands[MAX_TABLES] = { 0 };
	for (size_t i = 0; i < members.count; i++) {
		for (int alignment = 0; alignment < GRAM; alignment++) {
			struct home home =
				home_for(mspm, patterns[members.patterns[i]].len, alignment, spares_second);
			demands[home.table].entries += home.words;
			demands[home.table].open += home.words > 1 ? home.words : 0;
		}
	}
	struct builder builders[MAX_TABLES] = { { &mspm->tables[0] }, { &mspm->tables[1] } };
	for (unsigned i = 0; i < mspm->table_count; i++)
		table_init(pool, &mspm->tables[i], demands[i]);
	/* The shortest have the least choice, so they go first. */
	for (unsigned len = 1; len <= MAX_PATTERN; len++)
		for (size_t i = 0; i < members.count; i++)
			if (patterns[members.patterns[i]].len == len)
				place(mspm, builders, &patterns[members.patterns[i]], members.patterns[i],
				      spares_second);
	for (unsigned i = 0; i < mspm->table_count; i++)
		index_entries(pool, &builders[i]);
}
