/* Tries each check and each buffer's options on their own, so that one failure does not hide the next. */
#include <inttypes.h>

#include "detect/buffers.h"
#include "explain/story.h"
#include "keywords/content.h"
#include "mspm/search.h"

#define NOTE "          "

/* An option that holds outweighs any nearness of one that fails. */
enum { OPTION_SCORE = 1 << 20, MIN_NEAR_PREFIX = 3, MAX_LIST_ITEMS = 64 };

struct replay {
	struct detect *detect;
	const struct rule *rule;
	FILE *out;
	bool has_matched;
	struct attempt result;
};

/* The part of a content that the buffer does hold. */
struct near_miss {
	size_t len;
	uint64_t offset;
	bool in_other_case;
};

static void list_option(const struct replay *replay, const char *result, struct span text)
{
	if (!replay->out || !text.len)
		return;
	fprintf(replay->out, "    %-6s", result);
	show_text(text, replay->out);
	fputc('\n', replay->out);
}

static void fail(struct replay *replay, enum stop stop)
{
	replay->result.stop = min_u64(replay->result.stop, stop);
}

static void try_check(struct replay *replay, const struct check *check)
{
	bool holds = replay->has_matched || check->test(check->data, replay->detect->match);
	list_option(replay, holds ? "ok" : "FAIL", check->text);
	if (holds)
		replay->result.score += OPTION_SCORE;
	else
		fail(replay, check->reads_state ? STOP_STATE : STOP_OPTION);
}

/* Prefers an occurrence from the cursor on. */
static const uint8_t *find(const struct view *view, uint64_t cursor, struct span needle, bool nocase)
{
	struct span ahead = view->bytes;
	span_take(&ahead, min_u64(max_u64(cursor, view->base) - view->base, ahead.len));
	const uint8_t *found = search_literal(ahead, needle, nocase);
	return found ? found : search_literal(view->bytes, needle, nocase);
}

static struct near_miss near_miss_of(const struct content *content, const struct view *view, uint64_t cursor)
{
	struct span needle = content->bytes;
	if (!needle.len || !view->bytes.len)
		return (struct near_miss){ 0 };
	const uint8_t *found = find(view, cursor, needle, content->nocase);
	bool in_other_case = !found && (found = find(view, cursor, needle, true));
	for (size_t len = MIN_NEAR_PREFIX, whole = found ? 0 : needle.len; len < whole; len++) {
		const uint8_t *longer =
			find(view, cursor, (struct span){ needle.data, len }, content->nocase);
		if (!longer)
			break;
		found = longer;
		needle.len = len;
	}
	return found ? (struct near_miss){ needle.len, view->base + (found - view->bytes.data),
					   in_other_case }
		     : (struct near_miss){ 0 };
}

static void show_bounds(const struct content *content, FILE *out)
{
	static const char *const names[BOUNDS] = { "offset", "depth", "distance", "within" };
	for (enum content_bound bound = 0; bound < BOUNDS; bound++) {
		if (content_has(content, bound) && content->bounds[bound].variable)
			fprintf(out, " %s (a variable)", names[bound]);
		else if (content_has(content, bound))
			fprintf(out, " %s %" PRId64, names[bound], content->bounds[bound].value);
	}
	fputs(content->at_end ? " endswith" : "", out);
}

static void show_near_miss(const struct content *content, struct near_miss miss, FILE *out)
{
	if (!miss.len) {
		fputs(NOTE "these bytes are not there\n", out);
	} else if (miss.in_other_case) {
		fprintf(out, NOTE "it is at %" PRIu64 " in other letter case, and has no nocase\n",
			miss.offset);
	} else if (miss.len < content->bytes.len) {
		fprintf(out, NOTE "only its first %zu bytes are there, at %" PRIu64 "\n", miss.len,
			miss.offset);
	} else if (content->negated) {
		fprintf(out, NOTE "it must be absent, and is at %" PRIu64 "\n", miss.offset);
	} else {
		fprintf(out, NOTE "it is at %" PRIu64 ", which does not fit", miss.offset);
		show_bounds(content, out);
		fputc('\n', out);
	}
}

static bool view_get(struct match *match, const struct source *source, unsigned index, struct view *view)
{
	*view = (struct view){ 0 };
	if (index && !source->is_list)
		return false;
	if (source->packet_view)
		return match->packet && source->packet_view(match->packet, &view->bytes);
	return match->view(match, &source->buffer, index, view);
}

/* Of a list, the last item is the one whose failure the matcher remembers. */
static bool last_view(struct match *match, const struct source *source, struct view *view)
{
	unsigned count = 0;
	while (count < MAX_LIST_ITEMS && view_get(match, source, count, view))
		count++;
	return count && view_get(match, source, count - 1, view);
}

static void try_failure(struct replay *replay, const struct chain *chain, unsigned index,
			const struct view *view, enum outcome outcome)
{
	const struct option *option = &chain->options[index];
	const struct content *content = option->test == content_test ? option->data : NULL;
	uint64_t cursor = match_last_failure(replay->detect->match->worker)->offset;
	struct near_miss miss = content ? near_miss_of(content, view, cursor) : (struct near_miss){ 0 };
	replay->result.score += (int64_t)miss.len + (view->bytes.len > 0);
	FILE *out = replay->out;
	if (!out)
		return;
	list_option(replay, "FAIL", option->text);
	if (outcome == OUTCOME_LIMIT)
		fputs(NOTE "the rule ran out of work budget\n", out);
	else if (content)
		show_near_miss(content, miss, out);
	fprintf(out, NOTE "%s has %" PRIu64 " bytes%s", show_buffer_name(&chain->source->buffer),
		view->base + view->bytes.len, view->end == VIEW_COMPLETE ? "" : " so far");
	if (index)
		fprintf(out, "; the options before left the cursor at %" PRIu64, cursor);
	fputs(view->bytes.len ? ":\n" : "\n", out);
	show_bytes(view, miss.len ? miss.offset : cursor, out);
}

/* Variables tie a chain to those before it, so then they run too. */
static enum outcome chain_try(const struct replay *replay, const struct chain *chain)
{
	struct rule_program program = *replay->rule->program;
	struct rule rule = *replay->rule;
	rule.program = &program;
	program.check_count = 0;
	program.chains = program.has_variables ? program.chains : chain;
	program.chain_count = (unsigned)(chain - program.chains) + 1;
	return match_rule(&rule, replay->detect->match);
}

static unsigned failed_index(const struct replay *replay, const struct chain *chain)
{
	struct span failed = match_last_failure(replay->detect->match->worker)->option;
	unsigned index = 0;
	while (index < chain->count && chain->options[index].text.data != failed.data)
		index++;
	return index;
}

/* Returns whether it holds. */
static bool try_chain(struct replay *replay, const struct chain *chain, bool is_reached)
{
	struct view view;
	bool has_view = is_reached && last_view(replay->detect->match, chain->source, &view);
	enum outcome outcome = is_reached ? chain_try(replay, chain) : OUTCOME_NO;
	unsigned held = outcome == OUTCOME_MATCH ? chain->count : has_view ? failed_index(replay, chain) : 0;
	bool is_absent = is_reached && !has_view && outcome != OUTCOME_MATCH;

	if (replay->out)
		fprintf(replay->out, "    %-6s%s%s\n", is_absent ? "FAIL" : "in",
			show_buffer_name(&chain->source->buffer), is_absent ? " is not there" : ":");
	for (unsigned i = 0; i < chain->count; i++) {
		if (i == held && has_view)
			try_failure(replay, chain, i, &view, outcome);
		else
			list_option(replay, i < held ? "ok" : "-", chain->options[i].text);
	}
	replay->result.score += (int64_t)OPTION_SCORE * (held + has_view);
	if (outcome != OUTCOME_MATCH)
		fail(replay, STOP_OPTION);
	return outcome == OUTCOME_MATCH;
}

static bool has_any_buffer(struct match *match, const struct rule_program *program)
{
	struct view view;
	for (unsigned i = 0; i < program->chain_count; i++)
		if (view_get(match, program->chains[i].source, 0, &view))
			return true;
	return !program->chain_count;
}

struct attempt try_rule(struct detect *detect, const struct rule *rule, bool has_matched, FILE *out)
{
	const struct rule_program *program = rule->program;
	struct replay replay = { detect, rule, out, has_matched, { STOP_UNTRIED } };
	for (unsigned i = 0; i < program->check_count; i++)
		try_check(&replay, &program->checks[i]);
	bool all_hold = true;
	for (unsigned i = 0; i < program->chain_count; i++)
		all_hold &= try_chain(&replay, &program->chains[i], all_hold || !program->has_variables);
	if (!has_any_buffer(detect->match, program))
		fail(&replay, STOP_BUFFER);
	return replay.result;
}

bool buffers_have_fast_pattern(struct detect *detect, const struct fast_pattern *fast_pattern)
{
	static const struct buffer payload = { .source = SOURCE_PAYLOAD };
	const struct pattern *pattern = &fast_pattern->pattern;
	struct view view;
	if (fast_pattern->kind != FAST_PATTERN_FLOATING && fast_pattern->kind != FAST_PATTERN_ANCHORED)
		return true;
	for (unsigned index = 0; buffers_view(
		     detect->match, fast_pattern->buffer ? fast_pattern->buffer : &payload, index, &view);
	     index++)
		if (view.bytes.len &&
		    search_literal(view.bytes, (struct span){ pattern->bytes, pattern->len },
				   pattern->nocase))
			return true;
	return false;
}
