/*
 * The hash filter. The input is probed at every fourth byte. A probe's four bytes, its gram, choose one word
 * of a table. The word has a field for each of eight bytes, the gram and two on either side, and each field
 * says which of eight classes of byte no pattern has there. A probe passes if none of its bytes is so
 * forbidden.
 *
 * A pattern has one entry for each of the four ways that it can lie between probes. Where it does not fill
 * the gram, it is entered for every value of the missing byte; few bits of a gram's outer bytes are hashed,
 * to keep those few. A pattern of three or four bytes can lie so that no gram has three of them. A second
 * table, probed halfway between, has those entries, and if there are many, all that fit it better.
 *
 * Fetching words is most of the cost. So a second table with few entries is not fetched from: its sketches,
 * 16-bit hashes of its grams, fit in vector registers and are tested in its place. That gains 11% on HTTP.
 *
 * A handful of patterns, and any of one or two bytes, go through shift-and masks instead, which fit in two
 * cache lines. Whatever passes is confirmed, so the result is exact.
 */
#pragma once

#include "mspm/mspm.h"

enum { GRAM = 4, MARGIN = 2, PROBE_BYTES = GRAM + 2 * MARGIN, MAX_TABLES = 2 };
enum { MASK_BYTES = 4, MASK_BUCKETS = 8 };

#define HASH_WORD 0x9e3779b1U
#define GRAM_MASK 0x0fdfdf0fU /* it leaves out the case bit */

/* A pattern as two overlapping words, so that confirming it reads nothing outside it. */
struct confirm {
	uint64_t head, tail;
	uint64_t head_fold, tail_fold; /* 0x20 at each letter whose case is free */
	uint32_t len;
};

struct entry {
	uint64_t seen; /* by its probe, with the case bit set in each byte */
	uint32_t pattern;
	int8_t offset;	     /* of the gram in its pattern */
	uint8_t first, last; /* bits of `seen` before and after the pattern */
};

static inline bool entry_fits(const struct entry *entry, uint64_t probe)
{
	return !(((probe | CASE_BITS) ^ entry->seen) >> entry->first << (entry->first + entry->last));
}

struct table {
	unsigned shift;
	bool passes_zeros_in_vain; /* entries that have many zeros add up to a word that allows all */
	uint64_t *words;
	uint64_t serial;       /* unlike its address, never that of an earlier table */
	uint32_t *first_entry; /* of each word, and one more to end the last */
	struct entry *entries;
};

/* For each of a pattern's four rarest bytes, the buckets that allow each nibble there. */
struct masks {
	uint8_t by_low_nibble[MASK_BYTES][16], by_high_nibble[MASK_BYTES][16];
	uint32_t bucket_start[MASK_BUCKETS + 1];
	struct masked {
		uint32_t pattern, offset;
	} patterns[];
};

enum { SKETCH_SLOTS = 8, MAX_SKETCHES = 4 };

/* Some grams of which their patterns have the same bytes. A print's low bits are its slot. */
struct sketch {
	uint16_t prints[SKETCH_SLOTS][2];
	uint32_t masks[SKETCH_SLOTS], factors[SKETCH_SLOTS]; /* each the same in all lanes */
};

struct input {
	struct span before, bytes;
};

/* A kernel adds to `hits`. The vector ones take at most STRETCH bytes. */
typedef void scan_fn(const struct mspm *mspm, struct span before, struct span bytes, struct hits *hits);

enum { STRETCH = 2016 };

struct mspm {
	scan_fn *scan;
	struct masks *masks;
	struct table tables[MAX_TABLES];
	unsigned table_count, shortest;
	unsigned sketch_count;
	struct sketch sketches[MAX_SKETCHES];
	struct confirm *confirms;
	size_t pattern_count;
	void *hyperscan;
};

/* Where a table's probes lie, modulo GRAM. */
static inline int table_phase(unsigned table)
{
	return -(int)table * GRAM / MAX_TABLES;
}

static inline uint32_t word_index(const struct table *table, uint32_t gram)
{
	return (gram & GRAM_MASK) * HASH_WORD >> table->shift;
}

/* A byte's class, as one bit, is looked up by its two nibbles combined. */
static const uint8_t class_bits[16] = { 1, 2, 4, 8, 16, 32, 64, 128, 32, 16, 128, 64, 2, 1, 8, 4 };

static inline uint8_t class_bit(uint8_t byte)
{
	return class_bits[(byte ^ byte >> 4) & 15];
}

static inline void confirm_load(const uint8_t *at, uint32_t len, uint64_t *head, uint64_t *tail)
{
	if (len >= 8) {
		*head = load_le64(at);
		*tail = load_le64(at + len - 8);
	} else if (len >= 4) {
		*head = load_le32(at);
		*tail = load_le32(at + len - 4);
	} else {
		*head = at[0] | (uint32_t)at[len / 2] << 8;
		*tail = at[len - 1];
	}
}

static inline void hits_add(struct hits *hits, uint32_t pattern, uint32_t end)
{
	uint32_t slot = hits->slots[pattern];
	end += hits->origin;
	if (slot < hits->count && hits->items[slot].pattern == pattern) {
		struct hit *hit = &hits->items[slot];
		hit->first_end = (uint32_t)min_u64(hit->first_end, end);
		hit->last_end = (uint32_t)max_u64(hit->last_end, end);
	} else {
		hits->slots[pattern] = hits->count;
		hits->items[hits->count++] = (struct hit){ pattern, end, end };
	}
}

scan_fn scan_portable, scan_masks_avx2;
scan_fn *tables_kernel_avx2(const struct mspm *mspm);

/* Each shape is compiled apart, with this as a constant. */
struct shape {
	unsigned tables, sketches; /* these stand in for the second table */
};

/* A probe that passed. Those of its eight bytes that lie outside the input are arbitrary. */
struct probe_hit {
	const struct table *table;
	const uint32_t *entry_range;
	uint64_t probe;
	ptrdiff_t at; /* of its gram; negative in `before` */
};

static inline struct probe_hit probe_hit_of(const struct table *table, uint64_t probe, ptrdiff_t at)
{
	return (struct probe_hit){ table,
				   &table->first_entry[word_index(table, (uint32_t)(probe >> 8 * MARGIN))],
				   probe, at };
}

/* Traffic repeats itself, so a probe that passed a table but fitted none of its entries is remembered. */
static inline struct known_miss *known_miss_for(struct hits *hits, const struct table *table, uint64_t probe)
{
	return &hits->known_misses[(probe + table->serial) * UINT64_C(0x9e3779b97f4a7c15) >>
				   (64 - KNOWN_MISSES_LOG2)];
}

/* So many in 64 bytes are a sign of a run of one byte. */
enum { MANY_PROBES = 4 };

/* Returns the list's new end. */
static inline struct probe_hit *probe_hits_add(struct probe_hit *end, const struct table *table,
					       uint64_t probe, ptrdiff_t at, struct hits *hits)
{
	const struct known_miss *known_miss = known_miss_for(hits, table, probe);
	if (known_miss->probe == probe && known_miss->table == table->serial)
		return end;
	*end = probe_hit_of(table, probe, at);
	prefetch(end->entry_range);
	return end + 1;
}

/* All kernels confirm with these. */
void probe_hits_confirm(const struct mspm *mspm, const struct probe_hit *found, size_t count,
			const struct input *input, struct hits *hits);
/* `places` picks from `buckets`, which says what may end at each byte from `start` on. */
void masks_confirm_places(const struct mspm *mspm, const uint8_t *buckets, uint32_t places,
			  const struct input *input, ptrdiff_t start, struct hits *hits);

/* A pattern shorter than the masks is found by the bytes after it. */
static inline size_t masks_end(const struct mspm *mspm, struct span bytes)
{
	return bytes.len + MASK_BYTES - min_u64(mspm->shortest, MASK_BYTES);
}

/* Some of the patterns, by index. */
struct members {
	uint32_t *patterns;
	size_t count;
};

/* Fills `table_count` tables, leaving the second as little as may be if `spares_second`. */
void tables_build(struct pool *pool, struct mspm *mspm, const struct pattern *patterns,
		  struct members members, bool spares_second);
/* Leaves `sketch_count` 0 if the second table's grams do not fit. */
void sketches_build(struct mspm *mspm);
struct masks *masks_build(struct pool *pool, const struct pattern *patterns, struct members members);

bool hyperscan_compile(struct mspm *mspm, const struct pattern *patterns, struct error *error);

void hyperscan_fit(struct hits *hits, const struct mspm *mspm);
void hyperscan_fini(struct hits *hits);
