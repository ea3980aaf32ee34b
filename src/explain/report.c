/* Finds the rule, and tells the stories: the flows that came nearest to an alert first. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/heap.h"
#include "base/syntax.h"
#include "explain/story.h"
#include "keywords/program.h"

/* Further flows with the same stop get one line each. */
enum { MAX_DETAILED = 10, MAX_SETTERS = 8, MICROSECONDS = 1000000 };

static const struct {
	const char *name, *sentence;
} stops[STOPS] = {
	[STOP_HEADER] = { "header", "the header does not fit" },
	[STOP_BUFFER] = { "no buffer", "the header fits, but what the rule reads never came" },
	[STOP_FAST_PATTERN] = { "fast pattern", "the fast pattern never came" },
	[STOP_ENCRYPTED] = { "encrypted", "no match in the clear, and ciphertext is skipped" },
	[STOP_RETIRED] = { "not inspected", "no match before inspection ended" },
	[STOP_OPTION] = { "option", "an option does not hold" },
	[STOP_STATE] = { "flowbit", "all holds but a flowbit, flowint or xbit" },
	[STOP_UNTRIED] = { "too late",
			   "each option held at some moment, but not when the rule was evaluated" },
	[STOP_PASS] = { "pass rule", "it matched, but an earlier rule had decided" },
	[STOP_THRESHOLD] = { "threshold", "it matched, but no alert was logged" },
	[STOP_FIRED] = { "fired", "it matched" },
};

static bool id_parse(const char *which, int64_t *gid, int64_t *sid, struct error *error)
{
	char *copy = heap_string(which), *rest = copy;
	bool is_valid =
		(!strchr(rest, ':') || syntax_number(syntax_next(&rest, ":"), 1, UINT32_MAX, gid, error)) &&
		syntax_number(rest, 1, UINT32_MAX, sid, error);
	free(copy);
	return is_valid || error_set(error, "--explain %s: expected SID or GID:SID", which);
}

static bool name_absence(const struct rule_refusal *absent, size_t count, int64_t sid, const char *kind,
			 struct error *error)
{
	for (size_t i = 0; i < count; i++) {
		if (absent[i].sid == sid) {
			error_set(error, "sid %" PRId64 ", at %s:%u, is %s%s", sid, absent[i].file,
				  absent[i].line, kind, absent[i].reason);
			return true;
		}
	}
	return false;
}

static void absence_explain(const struct rule_list *list, int64_t sid, struct error *error)
{
	if (!name_absence(list->turned_off, list->disabled, sid, "", error) &&
	    !name_absence(list->refusals, list->refused, sid, "refused at load: ", error))
		error_set(error, "sid %" PRId64 " is in none of the rule files, or is commented out there",
			  sid);
}

struct explanation *explanation_create(const struct ruleset *ruleset, const char *which, struct error *error)
{
	const struct rule_list *list = ruleset_rules(ruleset);
	int64_t gid = 0, sid = 0;
	if (!id_parse(which, &gid, &sid, error))
		return NULL;
	size_t index = 0;
	while (index < list->count &&
	       (list->rules[index].sid != sid || list->rules[index].part != PART_MAIN ||
		(gid && list->rules[index].gid != gid)))
		index++;
	if (index == list->count) {
		absence_explain(list, sid, error);
		return NULL;
	}
	struct explanation *explanation = heap_zalloc(1, sizeof *explanation);
	struct fast_pattern *fast_patterns = fast_patterns_choose(list, ruleset->unfiltered);
	*explanation = (struct explanation){ list, &list->rules[index], fast_patterns[index] };
	free(fast_patterns);
	return explanation;
}

void explanation_destroy(struct explanation *explanation)
{
	if (!explanation)
		return;
	for (size_t i = 0; i < explanation->story_count; i++) {
		free(explanation->stories[i]->best.detail);
		free(explanation->stories[i]);
	}
	free(explanation->stories);
	dictionary_clear(&explanation->by_flow);
	free(explanation);
}

static bool uses_state(const struct rule *rule, uint32_t id, bool writes)
{
	for (unsigned i = 0; i < rule->program->state_use_count; i++)
		if (rule->program->state_uses[i].id == id && rule->program->state_uses[i].writes == writes)
			return true;
	return false;
}

static bool writes_for(const struct rule *writer, const struct rule *reader)
{
	for (unsigned i = 0; i < writer->program->state_use_count; i++)
		if (writer->program->state_uses[i].writes &&
		    uses_state(reader, writer->program->state_uses[i].id, false))
			return true;
	return false;
}

static void print_setters(const struct explanation *explanation, FILE *out)
{
	const struct rule_list *list = explanation->list;
	size_t count = 0;
	fputs("  the state that it tests is set by", out);
	for (const struct rule *rule = list->rules; rule < list->rules + list->count; rule++)
		if (writes_for(rule, explanation->rule) && count++ < MAX_SETTERS)
			fprintf(out, " %s%u", count == 1 ? "sid " : "", rule->sid);
	if (count > MAX_SETTERS)
		fprintf(out, " and %zu more", count - MAX_SETTERS);
	fputs(count ? "\n" : " no rule that is loaded\n", out);
}

static void print_rule(const struct explanation *explanation, FILE *out)
{
	static const char *const dialects[DIALECTS] = { "Suricata", "Snort 2", "Snort 3" };
	static const char *const actions[] = { [ACTION_PASS] = "pass",
					       [ACTION_DROP] = "drop",
					       [ACTION_REJECT] = "reject",
					       [ACTION_ALERT] = "alert" };
	const struct rule *rule = explanation->rule;
	const struct fast_pattern *fast_pattern = &explanation->fast_pattern;
	fprintf(out, "\nrule %u:%u:%u, at ", rule->gid, rule->sid, rule->rev);
	show_text(span_of(rule->file), out);
	fprintf(out, ":%u, read as %s\n  ", rule->line, dialects[rule->dialect]);
	show_text(span_of(rule->text), out);
	fprintf(out, "\n  action: %s%s\n", actions[rule->action],
		rule->flags & RULE_NO_ALERT ? ", unlogged" : "");
	if (rule->node)
		fprintf(out, "  policy node: %u\n", rule->node);
	if (fast_pattern->kind == FAST_PATTERN_FLOATING || fast_pattern->kind == FAST_PATTERN_ANCHORED) {
		fputs("  fast pattern: ", out);
		show_content((struct span){ fast_pattern->pattern.bytes, fast_pattern->pattern.len }, out);
		fprintf(out, " in %s\n", show_buffer_name(fast_pattern->buffer));
	}
	if (rule->flags & RULE_READS_STATE)
		print_setters(explanation, out);
}

/* Some stops are known only once the whole flow has been seen. */
static enum stop final_stop(const struct story *story, const struct rule *rule)
{
	const unsigned may_change = MISFIT_SERVICE | MISFIT_DIRECTION | MISFIT_STATE;
	enum stop stop = story->best.stop;
	if (stop > STOP_STATE || (stop == STOP_HEADER && story->best.misfits & ~may_change))
		return stop;
	if (stop == STOP_OPTION && !story->saw_fast_pattern)
		stop = STOP_FAST_PATTERN;
	if (stop < STOP_OPTION && story->retired_at)
		return STOP_RETIRED;
	bool is_blind = story->encrypted_from && rule->flags & RULE_PAYLOAD && !(rule->flags & RULE_FIELDS);
	return is_blind && (stop == STOP_BUFFER || stop == STOP_FAST_PATTERN) ? STOP_ENCRYPTED : stop;
}

static void print_ends(const struct story *story, FILE *out)
{
	bool has_ports = story->ip_proto == IPPROTO_TCP || story->ip_proto == IPPROTO_UDP;
	show_protocol(story->ip_proto, out);
	for (unsigned end = 0; end < 2; end++) {
		bool is_bracketed = has_ports && story->ip_version == 6;
		fprintf(out, " %s%s", end ? "-> " : "", is_bracketed ? "[" : "");
		show_address(story->address[end], story->ip_version, out);
		if (has_ports)
			fprintf(out, "%s:%u", is_bracketed ? "]" : "", story->port[end]);
	}
	if (story->service)
		fprintf(out, " (%s)", protocols[story->service]->name);
}

static void print_moment(const struct finding *finding, FILE *out)
{
	const struct moment *moment = &finding->moment;
	fputs(finding->stop >= STOP_PASS ? "  at " : "  nearest at ", out);
	if (moment->packet)
		fprintf(out, "the flow's packet %u, ", moment->packet);
	fprintf(out, "time %" PRIu64 ".%06" PRIu64 ", to the %s:\n", moment->time_us / MICROSECONDS,
		moment->time_us % MICROSECONDS, moment->direction == TO_SERVER ? "server" : "client");
}

static void print_circumstances(const struct story *story, enum stop stop, FILE *out)
{
	if (story->alerts || story->withheld)
		fprintf(out, "  alerts logged: %u; matches held back: %u\n", story->alerts, story->withheld);
	if (story->tuned_by.len) {
		fputs("  tuned by ", out);
		show_text(story->tuned_by, out);
		fputc('\n', out);
	}
	if (stop >= STOP_THRESHOLD || stop == STOP_HEADER)
		return;
	if (story->silencer && stop == STOP_PASS)
		fprintf(out, "  silenced by sid %u\n", story->silencer->sid);
	else if (story->silencer && story->retired_at)
		fprintf(out, "  sid %u %s the flow at its packet %u; the rest was not inspected\n",
			story->silencer->sid, story->is_blocked ? "blocked" : "passed", story->retired_at);
	if (story->encrypted_from)
		fprintf(out, "  the flow is encrypted from its packet %u on\n", story->encrypted_from);
	if (story->uninspected)
		fprintf(out, "  packets that met a limit, and were not fully inspected: %u\n",
			story->uninspected);
}

static void print_story(const struct story *story, enum stop stop, bool is_detailed, FILE *out)
{
	fprintf(out, "%sflow %zu, ", is_detailed ? "\n" : "", story->number);
	print_ends(story, out);
	fprintf(out, ": %s\n", stops[stop].name);
	if (!is_detailed)
		return;
	fprintf(out, "  %s\n", stops[stop].sentence);
	if (story->best.detail && *story->best.detail && story->best.stop != STOP_BUFFER) {
		if (story->best.stop != STOP_HEADER)
			print_moment(&story->best, out);
		fputs(story->best.detail, out);
	}
	print_circumstances(story, stop, out);
	if (story->bad_checksums && stop < STOP_PASS)
		fprintf(out, "  packets kept out of the stream by a bad checksum: %u; try -k none\n",
			story->bad_checksums);
}

static int by_nearness(const void *a, const void *b)
{
	const struct story *first = *(struct story *const *)a, *second = *(struct story *const *)b;
	if (first->best.score != second->best.score && first->best.stop < STOP_PASS &&
	    second->best.stop < STOP_PASS)
		return first->best.score > second->best.score ? -1 : 1;
	return first->number < second->number ? -1 : 1;
}

/* Returns how many flows had this stop. */
static size_t print_stop(const struct explanation *explanation, enum stop stop, FILE *out)
{
	struct story **stories = heap_zalloc(explanation->story_count, sizeof(struct story *));
	size_t count = 0;
	for (size_t i = 0; i < explanation->story_count; i++)
		if (final_stop(explanation->stories[i], explanation->rule) == stop)
			stories[count++] = explanation->stories[i];
	qsort(stories, count, sizeof(struct story *), by_nearness);
	for (size_t i = 0; i < count; i++) {
		fputs(i == MAX_DETAILED ? "\n" : "", out);
		print_story(stories[i], stop, i < MAX_DETAILED, out);
	}
	free(stories);
	return count;
}

void explanation_print(const struct explanation *explanation, FILE *out)
{
	size_t counts[STOPS];
	print_rule(explanation, out);
	for (enum stop stop = STOPS; stop-- > 0;)
		counts[stop] = print_stop(explanation, stop, out);
	fprintf(out, "\nsid %u, flows: %zu\n", explanation->rule->sid, explanation->story_count);
	for (enum stop stop = STOPS; stop-- > 0;)
		if (counts[stop])
			fprintf(out, "  %-14s %zu\n", stops[stop].name, counts[stop]);
}
