#include "keywords/content.h"

#include "mspm/search.h"

/* The bytes that a content must lie in. */
struct reach {
	int64_t from, to;
};

static struct reach content_reach(const struct content *content, const struct run *run)
{
	struct reach reach = { operand_offset(&content->bounds[BOUND_OFFSET], run), UNBOUNDED };
	if (content_has(content, BOUND_DEPTH))
		reach.to = reach.from + operand_offset(&content->bounds[BOUND_DEPTH], run);
	if (content_is_relative(content)) {
		int64_t from = run->at + operand_offset(&content->bounds[BOUND_DISTANCE], run);
		reach.from = max_i64(reach.from, from);
		if (content_has(content, BOUND_WITHIN))
			reach.to =
				min_i64(reach.to, from + operand_offset(&content->bounds[BOUND_WITHIN], run));
	}
	return reach;
}

/* The first place in reach that the step has not ruled out, or -1. */
static int64_t content_find(const struct content *content, struct run *run, struct reach reach)
{
	struct step *step = run->step;
	int64_t len = (int64_t)content->bytes.len;
	int64_t from = max_i64(reach.from, content->at_end ? max_i64(run_end(run) - len, run_start(run))
							   : run_start(run));
	int64_t to = min_i64(reach.to, run_end(run));
	if (from < step->tried_from || from > step->tried_to)
		step->tried_from = step->tried_to = from;
	from = step->tried_to;
	if (to - from < len)
		return -1;

	struct span bytes = run_bytes(run, from, to);
	const uint8_t *found = search_literal(bytes, content->bytes, content->nocase);
	step->tried_to = found ? from + (found - bytes.data) : to - len + 1;
	run->budget -= step->tried_to - from + len / 8;
	return found ? step->tried_to : -1;
}

static bool absence_test(const struct content *content, struct run *run, struct reach reach, bool is_present)
{
	if (is_present)
		return content->at_end ? run_starved(run) : false;
	if (reach.to <= run_end(run))
		return true;
	if (reach.to < UNBOUNDED && run->view->end == VIEW_PAUSED)
		return run_starved(run);
	return run_holds_so_far(run);
}

bool content_test(const void *data, struct run *run)
{
	const struct content *content = data;
	struct reach reach = content_reach(content, run);
	int64_t found = content_find(content, run, reach);
	if (content->negated)
		return absence_test(content, run, reach, found >= 0);
	if (found < 0)
		return false;
	/* The chain comes back here only if this place leads nowhere. */
	run->step->tried_to = found + 1;
	run->at = found + (int64_t)content->bytes.len;
	if (content->replacement)
		run->replace_at[content->replacement - 1] = found - run_start(run);
	return !content->at_end || run_holds_so_far(run);
}
