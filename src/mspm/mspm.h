/* The multi-string pattern matcher: which of many short literals does a buffer hold? */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "base/pool.h"

/* Longer literals are represented by their rarest piece, which bounds what must be kept across segments. */
enum { MAX_PATTERN = 16 };

struct pattern {
	uint8_t bytes[MAX_PATTERN];
	uint8_t len;
	bool nocase;
};

enum mspm_kernel { MSPM_FASTEST, MSPM_PORTABLE, MSPM_HYPERSCAN };

/* A pattern that was found, with the ends of its first and last occurrence. */
struct hit {
	uint32_t pattern, first_end, last_end;
};

enum { KNOWN_MISSES_LOG2 = 8 };

/* The result of a scan, and a worker's scratch space. */
struct hits {
	struct hit *items;
	uint32_t count;
	uint32_t origin; /* of the stretch being scanned */
	uint32_t *slots; /* by pattern: its index in `items`, if that item agrees */
	size_t room;
	void *hyperscan;
	struct known_miss {
		uint64_t probe, table;
	} known_misses[1 << KNOWN_MISSES_LOG2];
};

struct mspm;

/* It lies in the pool, but for what Hyperscan keeps, which mspm_fini() frees. */
struct mspm *mspm_compile(struct pool *pool, const struct pattern *patterns, size_t count,
			  enum mspm_kernel kernel, struct error *error);
void mspm_fini(struct mspm *mspm);

/* Makes zeroed or earlier `hits` large enough for this matcher too. Load time only. */
void hits_fit(struct hits *hits, const struct mspm *mspm);
void hits_fini(struct hits *hits);

/*
 * Replaces the contents of `hits`. Exact: each pattern that ends in `bytes` is reported once, and no other.
 * It may begin in `before`, the up to MAX_PATTERN bytes that came earlier. Ends count from the start of
 * `bytes`.
 */
void mspm_scan_after(const struct mspm *mspm, struct span before, struct span bytes, struct hits *hits);

static inline void mspm_scan(const struct mspm *mspm, struct span bytes, struct hits *hits)
{
	mspm_scan_after(mspm, (struct span){ 0 }, bytes, hits);
}

/* Whether padding, zeros or spaces, would often pass the filter as this pattern, however rare that is. */
bool mspm_takes_for_padding(struct span pattern);

/* Lookups for literals whose place is known: at an offset from the start, or at the very end. */

enum { ANCHORED_AT_END = UINT16_MAX };
/* No anchor reaches further into a buffer, so a stream's anchors are settled once it is this long. */
enum { MAX_ANCHORED_OFFSET = 96 };

struct anchor {
	struct pattern pattern; /* of a length that anchored_width() gives */
	uint16_t offset;
	uint32_t value;
};

struct anchored;

typedef void anchored_found_fn(void *user, uint32_t value);

/* How much of a literal of this length one lookup can use. */
size_t anchored_width(size_t len);
struct anchored *anchored_compile(struct pool *pool, const struct anchor *anchors, size_t count);
/* Reports each anchor that matches, and now and then one that differs, mostly in letter case. */
void anchored_lookup(const struct anchored *anchored, struct span bytes, anchored_found_fn *found,
		     void *user);

/* How long a buffer of `offset` bytes must grow to hold a further anchor; UINT64_MAX if it never can, or for
 * NULL. */
uint64_t anchored_next_end(const struct anchored *anchored, uint64_t offset);

/* How surprising up to MAX_PATTERN bytes would be at a given place in ordinary traffic, in bits. */
float rarity_bits(struct span bytes);
/* The start of the rarest piece of `len` bytes. */
size_t rarity_best_piece(struct span bytes, size_t len);
