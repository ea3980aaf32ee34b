/* Matches a rule's options on one buffer by trying every place. */
#include "reference/reference.h"

struct attempt {
	const struct chain *chain;
	enum ref_dialect dialect;
	const struct search *search;
	size_t first, last; /* the bytes that the match may depend on */
};

/* What the options so far have established. */
struct progress {
	unsigned option;
	size_t cursor;
	bool has_new_byte, has_waited;
};

/* Progress that this attempt has seen lead nowhere. Without it, time grows as a power. */
static uint64_t dead_ends[MAX_STREAM + 1][MAX_OPTIONS][2][2], call;

static bool go_on(const struct attempt *attempt, struct progress progress);

static int lower(int byte)
{
	return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

static bool is_at(const struct ref_option *option, const uint8_t *bytes)
{
	for (const char *text = option->text; *text; text++, bytes++)
		if (option->nocase ? lower(*bytes) != lower(*text) : *bytes != (uint8_t)*text)
			return false;
	return true;
}

/* The first occurrence that begins in `*start` or later and lies before `limit`. `^` means `base`. */
static bool find(const struct ref_option *option, const uint8_t *data, size_t base, size_t limit,
		 size_t *start, size_t *end)
{
	static pcre2_match_data *found;
	if (option->kind == CONTENT) {
		for (size_t at = *start, len = strlen(option->text); at + len <= limit; at++) {
			if (is_at(option, data + at)) {
				*start = at;
				*end = at + len;
				return true;
			}
		}
		return false;
	}
	if (!found)
		found = pcre2_match_data_create(1, NULL);
	if (*start > limit)
		return false;
	int result = pcre2_match(option->regex, data + base, limit - base, *start - base, 0, found, NULL);
	if (result == PCRE2_ERROR_NOMATCH)
		return false;
	assert_int_equal(result, 1);
	*start = base + pcre2_get_ovector_pointer(found)[0];
	*end = base + pcre2_get_ovector_pointer(found)[1];
	return true;
}

/* For a test that holds so far, but that bytes up to `limit` could undo. SIZE_MAX is no limit. */
static bool go_on_if_decided(const struct attempt *attempt, struct progress next, size_t limit)
{
	const struct search *search = attempt->search;
	if (min_u64(limit, search->len) > attempt->last)
		return false;
	next.has_new_byte |= limit != SIZE_MAX && limit > search->old;
	if (limit <= search->len || (limit == SIZE_MAX && search->decides_unbounded))
		return go_on(attempt, next);
	next.has_waited = true;
	return search->is_complete && go_on(attempt, next);
}

static bool try_isdataat(const struct attempt *attempt, const struct ref_option *option, size_t base,
			 struct progress next)
{
	size_t needed = base + (size_t)option->skip + !(option->is_relative && attempt->dialect == SURICATA);
	if (option->is_negated)
		return needed > attempt->search->len && go_on_if_decided(attempt, next, SIZE_MAX);
	next.has_new_byte |= needed > attempt->search->old;
	return needed <= attempt->last && go_on(attempt, next);
}

static bool try_option(const struct attempt *attempt, struct progress progress)
{
	const struct search *search = attempt->search;
	const struct ref_option *option = &attempt->chain->options[progress.option++];
	size_t base = option->is_relative ? progress.cursor : search->origin;
	if (option->kind == ISDATAAT)
		return try_isdataat(attempt, option, base, progress);

	size_t from = base + option->skip, range_end = option->room ? from + option->room : SIZE_MAX;
	size_t limit = min_u64(range_end, option->is_negated ? search->len : attempt->last), end;
	size_t start = max_u64(from, option->is_negated ? search->forgotten : attempt->first);
	if (option->is_negated)
		return !find(option, search->data, base, limit, &start, &end) &&
		       go_on_if_decided(attempt, progress, range_end);
	for (; find(option, search->data, base, limit, &start, &end); start++) {
		struct progress next = { progress.option, end, progress.has_new_byte || end > search->old,
					 progress.has_waited };
		if (option->endswith ? end == search->len && go_on_if_decided(attempt, next, SIZE_MAX)
				     : go_on(attempt, next))
			return true;
	}
	return false;
}

static bool go_on(const struct attempt *attempt, struct progress progress)
{
	if (progress.option == attempt->chain->count)
		return (progress.has_new_byte || !attempt->search->old) &&
		       (progress.has_waited || !attempt->search->must_wait);
	uint64_t *dead_end =
		&dead_ends[progress.cursor][progress.option][progress.has_new_byte][progress.has_waited];
	if (*dead_end == call)
		return false;
	*dead_end = call;
	return try_option(attempt, progress);
}

static bool succeeds(const struct attempt *attempt)
{
	call++;
	return go_on(attempt, (struct progress){ .cursor = attempt->search->origin });
}

bool chain_matches(const struct chain *chain, enum ref_dialect dialect, const struct search *search)
{
	struct attempt attempt = { chain, dialect, search, max_u64(search->first, search->origin),
				   search->len };
	if (!succeeds(&attempt))
		return false;
	if (!search->window || search->len - attempt.first <= search->window)
		return true;
	for (attempt.last = search->len;
	     attempt.last > search->old && attempt.last >= search->first + search->window; attempt.last--) {
		attempt.first = attempt.last - search->window;
		if (succeeds(&attempt))
			return true;
	}
	return false;
}
