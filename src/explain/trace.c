/* Tries each check and each buffer's options on their own, so that one failure does not hide the next. */
#include <inttypes.h>

#include "explain/story.h"
#include "keywords/content.h"
#include "mspm/search.h"

#define NOTE "          "

/* An option that holds outweighs any nearness of one that fails. */
enum { OPTION_SCORE = 1 << 20, MIN_NEAR_PREFIX = 3, MAX_LIST_ITEMS = 64 };

struct tracer {
	struct detector *detector;
	const struct rule *rule;
	FILE *out;
	struct trace trace;
};

/* The part of a content that the buffer does hold. */
struct near_miss {
	size_t len;
	uint64_t offset;
	bool in_other_case;
};

static void list_option(const struct tracer *tracer, const char *result, struct span text)
{
	if (!tracer->out || !text.len)
		return;
	fprintf(tracer->out, "    %-6s", result);
	show_text(text, tracer->out);
	fputc('\n', tracer->out);
}

static void fail(struct tracer *tracer, enum stop stop)
{
	tracer->trace.stop = min_u64(tracer->trace.stop, stop);
}

static void trace_check(struct tracer *tracer, const struct check *check)
{
	bool holds = check->test(check->data, &tracer->detector->match);
	list_option(tracer, holds ? "ok" : "FAIL", check->text);
	if (holds)
		tracer->trace.score += OPTION_SCORE;
	else
		fail(tracer, check->reads_state ? STOP_STATE : STOP_OPTION);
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

static void trace_failure(struct tracer *tracer, const struct chain *chain, unsigned index,
			  const struct view *view, enum outcome outcome)
{
	const struct option *option = &chain->options[index];
	const struct content *content = option->test == content_test ? option->data : NULL;
	uint64_t cursor = match_last_failure(tracer->detector->match.worker)->offset;
	struct near_miss miss = content ? near_miss_of(content, view, cursor) : (struct near_miss){ 0 };
	tracer->trace.score += (int64_t)miss.len + (view->bytes.len > 0);
	FILE *out = tracer->out;
	if (!out)
		return;
	list_option(tracer, "FAIL", option->text);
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
static enum outcome chain_try(const struct tracer *tracer, const struct chain *chain)
{
	struct rule_program program = *tracer->rule->program;
	struct rule rule = *tracer->rule;
	rule.program = &program;
	program.check_count = 0;
	program.chains = program.has_variables ? program.chains : chain;
	program.chain_count = (unsigned)(chain - program.chains) + 1;
	return match_rule(&rule, &tracer->detector->match);
}

static unsigned failed_index(const struct tracer *tracer, const struct chain *chain)
{
	struct span failed = match_last_failure(tracer->detector->match.worker)->option;
	unsigned index = 0;
	while (index < chain->count && chain->options[index].text.data != failed.data)
		index++;
	return index;
}

/* Returns whether it holds. */
static bool trace_chain(struct tracer *tracer, const struct chain *chain, bool is_reached)
{
	struct view view;
	bool has_view = is_reached && last_view(&tracer->detector->match, chain->source, &view);
	enum outcome outcome = is_reached ? chain_try(tracer, chain) : OUTCOME_NO;
	unsigned held = outcome == OUTCOME_MATCH ? chain->count : has_view ? failed_index(tracer, chain) : 0;
	bool is_absent = is_reached && !has_view && outcome != OUTCOME_MATCH;

	if (tracer->out)
		fprintf(tracer->out, "    %-6s%s%s\n", is_absent ? "FAIL" : "in",
			show_buffer_name(&chain->source->buffer), is_absent ? " is not there" : ":");
	for (unsigned i = 0; i < chain->count; i++) {
		if (i == held && has_view)
			trace_failure(tracer, chain, i, &view, outcome);
		else
			list_option(tracer, i < held ? "ok" : "-", chain->options[i].text);
	}
	tracer->trace.score += (int64_t)OPTION_SCORE * (held + has_view);
	if (outcome != OUTCOME_MATCH)
		fail(tracer, STOP_OPTION);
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

struct trace trace_rule(struct detector *detector, const struct rule *rule, FILE *out)
{
	const struct rule_program *program = rule->program;
	struct tracer tracer = { detector, rule, out, { STOP_UNTRIED } };
	for (unsigned i = 0; i < program->check_count; i++)
		trace_check(&tracer, &program->checks[i]);
	bool all_hold = true;
	for (unsigned i = 0; i < program->chain_count; i++)
		all_hold &= trace_chain(&tracer, &program->chains[i], all_hold || !program->has_variables);
	if (!has_any_buffer(&detector->match, program))
		fail(&tracer, STOP_BUFFER);
	return tracer.trace;
}

bool trace_has_trigger(struct detector *detector, const struct trigger *trigger)
{
	static const struct buffer payload = { .source = SOURCE_PAYLOAD };
	const struct pattern *pattern = &trigger->pattern;
	struct view view;
	if (trigger->kind != TRIGGER_FLOATING && trigger->kind != TRIGGER_ANCHORED)
		return true;
	for (unsigned index = 0;
	     fields_view(&detector->match, trigger->buffer ? trigger->buffer : &payload, index, &view);
	     index++)
		if (view.bytes.len &&
		    search_literal(view.bytes, (struct span){ pattern->bytes, pattern->len },
				   pattern->nocase))
			return true;
	return false;
}
