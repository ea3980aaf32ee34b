/* Hyperscan's literal matcher behind the same interface: the reference that the hash filter is held to. */
#include <hs.h>
#include <stdlib.h>

#include "mspm/tables.h"
#include "weir/heap.h"

static int on_match(unsigned pattern, unsigned long long start, unsigned long long end, unsigned flags,
		    void *hits)
{
	hits_add(hits, pattern, (uint32_t)end);
	return 0;
}

static void scan_hyperscan(const struct mspm *mspm, struct span bytes, struct hits *hits)
{
	hs_scan(mspm->hyperscan, (const char *)bytes.data, (unsigned)bytes.len, 0, hits->hyperscan, on_match,
		hits);
}

bool hyperscan_compile(struct mspm *mspm, const struct pattern *patterns, struct error *error)
{
	unsigned count = (unsigned)mspm->pattern_count;
	const char **texts = heap_zalloc(count, sizeof *texts);
	unsigned *flags = heap_zalloc(count, sizeof *flags), *ids = heap_zalloc(count, sizeof *ids);
	size_t *lens = heap_zalloc(count, sizeof *lens);
	for (unsigned i = 0; i < count; i++) {
		texts[i] = (const char *)patterns[i].bytes;
		flags[i] = patterns[i].nocase ? HS_FLAG_CASELESS : 0;
		ids[i] = i;
		lens[i] = patterns[i].len;
	}
	hs_database_t *database = NULL;
	hs_compile_error_t *failure = NULL;
	if (hs_compile_lit_multi(texts, flags, ids, lens, count, HS_MODE_BLOCK, NULL, &database, &failure)) {
		error_set(error, "Hyperscan: %s", failure->message);
		hs_free_compile_error(failure);
	}
	free(texts);
	free(flags);
	free(ids);
	free(lens);
	mspm->hyperscan = database;
	mspm->scan = scan_hyperscan;
	return database;
}

void hyperscan_destroy(struct mspm *mspm)
{
	hs_free_database(mspm->hyperscan);
}

void hyperscan_fit(struct hits *hits, const struct mspm *mspm)
{
	hs_scratch_t *scratch = hits->hyperscan;
	if (mspm->hyperscan && hs_alloc_scratch(mspm->hyperscan, &scratch) != HS_SUCCESS)
		heap_exhausted();
	hits->hyperscan = scratch;
}

void hyperscan_fini(struct hits *hits)
{
	hs_free_scratch(hits->hyperscan);
}
