/* Finds the rule, and tells the stories: the flows that came nearest to an alert first. */
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#include "base/heap.h"
#include "base/syntax.h"
#include "explain/story.h"
#include "keywords/program.h"

/* With --flow, further flows with the same stop get one line each. Without it, only the nearest is shown. */
enum { MAX_DETAILED = 10, MAX_SETTERS = 8 };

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

/* By their bits. */
static const char *const misfit_names[MISFITS] = { "transport",	  "source address",   "destination address",
						   "source port", "destination port", "protocol",
						   "direction",	  "flow state",	      "node or fragment" };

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

struct explanation *explanation_create(const struct ruleset *ruleset, const char *which, const char *flows,
				       struct error *error)
{
	struct flow_filter filter = { 0 };
	const struct rule_list *list = ruleset_rules(ruleset);
	int64_t gid = 0, sid = 0;
	if (!id_parse(which, &gid, &sid, error) || (flows && !flow_filter_parse(flows, &filter, error)))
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
	struct fast_pattern *fast_patterns = fast_patterns_choose(list, ruleset->unfiltered, ruleset->chosen);
	*explanation = (struct explanation){ list, &list->rules[index], fast_patterns[index], flows, filter };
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
	const struct rule *rule = explanation->rule;
	const struct fast_pattern *fast_pattern = &explanation->fast_pattern;
	fprintf(out, "\nrule %u:%u:%u, at ", rule->gid, rule->sid, rule->rev);
	show_text(span_of(rule->file), out);
	fprintf(out, ":%u, read as %s\n  ", rule->line, dialects[rule->dialect]);
	show_text(span_of(rule->text), out);
	fprintf(out, "\n  action: %s%s\n", action_words[rule->action],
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
	fprintf(out, "time %" PRIu64 ".%06" PRIu64 ", to the %s:\n", moment->time_us / US_PER_S,
		moment->time_us % US_PER_S, moment->direction == TO_SERVER ? "server" : "client");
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

/* The flows that had one stop, the nearest first. */
struct group_of_stop {
	struct story **stories;
	size_t count, shown;
	size_t misfits[MISFITS]; /* how many had each */
};

static struct group_of_stop gather(const struct explanation *explanation, enum stop stop)
{
	struct group_of_stop group = { heap_zalloc(explanation->story_count + 1, sizeof(struct story *)) };
	for (size_t i = 0; i < explanation->story_count; i++) {
		struct story *story = explanation->stories[i];
		if (final_stop(story, explanation->rule) != stop ||
		    !flow_filter_takes(&explanation->filter, story))
			continue;
		group.stories[group.count++] = story;
		for (unsigned bit = 0; stop == STOP_HEADER && bit < MISFITS; bit++)
			group.misfits[bit] += story->best.misfits >> bit & 1;
	}
	qsort(group.stories, group.count, sizeof(struct story *), by_nearness);
	group.shown = explanation->lists_flows ? group.count : min_u64(group.count, 1);
	return group;
}

static void print_text(const struct explanation *explanation, const struct group_of_stop groups[STOPS],
		       FILE *out)
{
	size_t flows = 0, shown = 0;
	print_rule(explanation, out);
	for (enum stop stop = STOPS; stop-- > 0;) {
		for (size_t i = 0; i < groups[stop].shown; i++) {
			fputs(i == MAX_DETAILED ? "\n" : "", out);
			print_story(groups[stop].stories[i], stop, i < MAX_DETAILED, out);
		}
		flows += groups[stop].count;
		shown += groups[stop].shown;
	}
	fprintf(out, "\nsid %u, flows: %zu\n", explanation->rule->sid, flows);
	for (enum stop stop = STOPS; stop-- > 0;)
		if (groups[stop].count)
			fprintf(out, "  %-14s %zu\n", stops[stop].name, groups[stop].count);
	for (unsigned bit = 0; bit < MISFITS; bit++)
		if (groups[STOP_HEADER].misfits[bit])
			fprintf(out, "    wrong %s: %zu\n", misfit_names[bit],
				groups[STOP_HEADER].misfits[bit]);
	if (shown < flows)
		fputs("The nearest flow of each kind is shown. For others, give --flow ADDRESS[:PORT], or "
		      "--flow all.\n",
		      out);
}

static json_t *describe_story(const struct story *story, enum stop stop)
{
	char *text;
	size_t len;
	FILE *out = heap_stream(&text, &len);
	print_story(story, stop, true, out);
	fclose(out);
	json_t *object = json_pack("{sI ss ss}", "number", (json_int_t)story->number, "stop",
				   stops[stop].name, "text", text + 1);
	free(text);
	return object;
}

static void print_json(const struct explanation *explanation, const struct group_of_stop groups[STOPS],
		       FILE *out)
{
	json_t *counts = json_object(), *header = json_object(), *flows = json_array();
	for (enum stop stop = STOPS; stop-- > 0;) {
		json_object_set_new(counts, stops[stop].name, json_integer((json_int_t)groups[stop].count));
		for (size_t i = 0; i < groups[stop].shown; i++)
			json_array_append_new(flows, describe_story(groups[stop].stories[i], stop));
	}
	for (unsigned bit = 0; bit < MISFITS; bit++)
		json_object_set_new(header, misfit_names[bit],
				    json_integer((json_int_t)groups[STOP_HEADER].misfits[bit]));
	json_t *root = json_pack("{sI so so so}", "signature_id", (json_int_t)explanation->rule->sid, "stops",
				 counts, "header", header, "flows", flows);
	json_dumpf(root, out, JSON_ENSURE_ASCII);
	fputc('\n', out);
	json_decref(root);
}

void explanation_print(const struct explanation *explanation, bool as_json, FILE *out)
{
	struct group_of_stop groups[STOPS];
	for (enum stop stop = 0; stop < STOPS; stop++)
		groups[stop] = gather(explanation, stop);
	(as_json ? print_json : print_text)(explanation, groups, out);
	for (enum stop stop = 0; stop < STOPS; stop++)
		free(groups[stop].stories);
}
