/* A matcher's life, whichever kernel it has. */
#include <stdlib.h>

#include "base/heap.h"
#include "mspm/tables.h"
#include "mspm/vector.h"

enum {
	MAX_PATTERNS = 1 << 24,
	MAX_MASKED = 16, /* with more, the masks' eight buckets let too much through */
	MIN_TABLED = 3,
	MAX_SPREAD = 64, /* patterns of five or six bytes that one table takes; each needs up to 34 words */
	/* The second table is laid out before its sketches are tried, so these guess whether they will fit.
	 */
	MAX_SKETCHED_THREES = 12,
	MAX_SKETCHED_FOURS = 26,
};

static bool is_letter(uint8_t c)
{
	return (uint8_t)((c | 0x20) - 'a') < 26;
}

static struct confirm confirm_for(const struct pattern *pattern)
{
	uint8_t value[MAX_PATTERN], fold[MAX_PATTERN];
	for (size_t i = 0; i < MAX_PATTERN; i++) {
		fold[i] = pattern->nocase && is_letter(pattern->bytes[i]) ? 0x20 : 0;
		value[i] = pattern->bytes[i] | fold[i];
	}
	struct confirm confirm = { .len = pattern->len };
	confirm_load(value, pattern->len, &confirm.head, &confirm.tail);
	confirm_load(fold, pattern->len, &confirm.head_fold, &confirm.tail_fold);
	return confirm;
}

struct layout {
	unsigned min_tabled; /* shorter patterns go into the masks */
	unsigned tables;
	bool is_sketched;
};

/* `of_len` counts the patterns of each length. */
static struct layout layout_for(const size_t of_len[MAX_PATTERN + 1], size_t count)
{
	size_t masked = of_len[1] + of_len[2], tiny = masked + of_len[3] + of_len[4],
	       middling = of_len[5] + of_len[6];
	if (count <= (tiny + middling ? MAX_MASKED : MASK_BUCKETS) || masked == count)
		return (struct layout){ MAX_PATTERN + 1, 0 };
	if (middling > MAX_SPREAD || of_len[3] > MAX_SKETCHED_THREES || of_len[4] > MAX_SKETCHED_FOURS)
		return (struct layout){ MIN_TABLED, MAX_TABLES };
	/* Masks that are there anyway may as well spare the second table. */
	if (tiny == masked || (masked && tiny <= MAX_MASKED))
		return (struct layout){ GRAM + 1, 1 };
	return (struct layout){ MIN_TABLED, MAX_TABLES, .is_sketched = true };
}

static void filter_build(struct pool *pool, struct mspm *mspm, const struct pattern *patterns)
{
	size_t count = mspm->pattern_count, of_len[MAX_PATTERN + 1] = { 0 };
	POOL_ARRAY(pool, mspm->confirms, count);
	mspm->shortest = MAX_PATTERN;
	for (size_t i = 0; i < count; i++) {
		mspm->confirms[i] = confirm_for(&patterns[i]);
		mspm->shortest = (unsigned)min_u64(mspm->shortest, patterns[i].len);
		of_len[patterns[i].len]++;
	}
	struct layout layout = layout_for(of_len, count);
	struct members masked = { 0 }, tabled = { 0 };
	for (uint32_t i = 0; i < count; i++) {
		struct members *members = patterns[i].len < layout.min_tabled ? &masked : &tabled;
		*APPEND(members->patterns, members->count) = i;
	}
	mspm->table_count = layout.tables;
	tables_build(pool, mspm, patterns, tabled, layout.is_sketched);
	if (layout.is_sketched)
		sketches_build(mspm);
	if (masked.count || !layout.tables)
		mspm->masks = masks_build(pool, patterns, masked);
	free(masked.patterns);
	free(tabled.patterns);
}

static void scan_tables_and_masks(const struct mspm *mspm, struct span before, struct span bytes,
				  struct hits *hits)
{
	tables_kernel_avx2(mspm)(mspm, before, bytes, hits);
	scan_masks_avx2(mspm, before, bytes, hits);
}

static void choose_kernel(struct mspm *mspm, enum mspm_kernel kernel)
{
	if (kernel == MSPM_PORTABLE || !has_vectors()) {
		mspm->scan = scan_portable;
		return;
	}
	mspm->scan = !mspm->masks	 ? tables_kernel_avx2(mspm)
		     : mspm->table_count ? scan_tables_and_masks
					 : scan_masks_avx2;
}

struct mspm *mspm_compile(struct pool *pool, const struct pattern *patterns, size_t count,
			  enum mspm_kernel kernel, struct error *error)
{
	if (count > MAX_PATTERNS) {
		error_set(error, "%zu fast patterns are more than the limit of %d", count, MAX_PATTERNS);
		return NULL;
	}
	struct mspm *mspm = POOL_NEW(pool, struct mspm);
	mspm->pattern_count = count;
	if (kernel == MSPM_HYPERSCAN)
		return hyperscan_compile(mspm, patterns, error) ? mspm : NULL;
	filter_build(pool, mspm, patterns);
	choose_kernel(mspm, kernel);
	return mspm;
}

void hits_fit(struct hits *hits, const struct mspm *mspm)
{
	hyperscan_fit(hits, mspm);
	if (mspm->pattern_count <= hits->room)
		return;
	free(hits->items);
	free(hits->slots);
	hits->room = mspm->pattern_count;
	hits->items = heap_zalloc(hits->room, sizeof *hits->items);
	hits->slots = heap_zalloc(hits->room, sizeof *hits->slots);
}

void hits_fini(struct hits *hits)
{
	hyperscan_fini(hits);
	free(hits->items);
	free(hits->slots);
}
