/* Hyperscan's literal matcher behind the same interface: the reference that the hash filter is held to. */
#include <hs.h>
#include <stdlib.h>

#include "base/heap.h"
#include "mspm/tables.h"

struct search {
	struct hits *hits;
	size_t old; /* bytes of the subject that came before the input */
};

static int on_match(unsigned pattern, unsigned long long start, unsigned long long end, unsigned flags,
		    void *user)
{
	const struct search *search = user;
	if (end > search->old)
		hits_add(search->hits, pattern, (uint32_t)(end - search->old));
	return 0;
}

static void search_in(const struct mspm *mspm, struct span subject, struct search search)
{
	hs_scan(mspm->hyperscan, (const char *)subject.data, (unsigned)subject.len, 0, search.hits->hyperscan,
		on_match, &search);
}

static void scan_hyperscan(const struct mspm *mspm, struct span before, struct span bytes, struct hits *hits)
{
	search_in(mspm, bytes, (struct search){ hits });
	if (!before.len)
		return;
	uint8_t seam[2 * MAX_PATTERN];
	size_t old = before.len, fresh = min_u64(bytes.len, MAX_PATTERN);
	memcpy(seam, before.data, old);
	memcpy(seam + old, bytes.data, fresh);
	search_in(mspm, (struct span){ seam, old + fresh }, (struct search){ hits, old });
}

/* As an expression, since Hyperscan 5.4.2 takes a plain literal that starts with a zero byte for empty. */
static char *escape(const struct pattern *pattern)
{
	const size_t width = strlen("\\x00");
	char *text = heap_zalloc(pattern->len * width + 1, 1);
	for (size_t i = 0; i < pattern->len; i++)
		snprintf(text + i * width, width + 1, "\\x%02x", pattern->bytes[i]);
	return text;
}

bool hyperscan_compile(struct mspm *mspm, const struct pattern *patterns, struct error *error)
{
	unsigned count = (unsigned)mspm->pattern_count;
	char **texts = heap_zalloc(count, sizeof *texts);
	unsigned *flags = heap_zalloc(count, sizeof *flags), *ids = heap_zalloc(count, sizeof *ids);
	for (unsigned i = 0; i < count; i++) {
		texts[i] = escape(&patterns[i]);
		flags[i] = patterns[i].nocase ? HS_FLAG_CASELESS : 0;
		ids[i] = i;
	}
	hs_database_t *database = NULL;
	hs_compile_error_t *failure = NULL;
	if (hs_compile_multi((const char *const *)texts, flags, ids, count, HS_MODE_BLOCK, NULL, &database,
			     &failure)) {
		error_set(error, "Hyperscan: %s", failure->message);
		hs_free_compile_error(failure);
	}
	for (unsigned i = 0; i < count; i++)
		free(texts[i]);
	free(texts);
	free(flags);
	free(ids);
	mspm->hyperscan = database;
	mspm->scan = scan_hyperscan;
	return database;
}

void mspm_fini(struct mspm *mspm)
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
