#include "control/trial_report.h"

#include "base/heap.h"
#include "base/syntax.h"
#include "compile/compare.h"
#include "control/candidate.h"
#include "control/describe.h"

enum { MAX_LISTED_RULES = 1000, MAX_LISTED_HOSTS = 10, MAX_COSTLIEST = 10 };

struct listing {
	json_t *rules;
	size_t count;
};

static void list_rule(void *user, const struct rule *rule, const struct rule *before)
{
	struct listing *listing = user;
	if (listing->count++ >= MAX_LISTED_RULES)
		return;
	json_t *object = describe_rule(rule);
	if (before)
		json_object_set_new(object, "action_before", json_string(action_words[before->action]));
	json_array_append_new(listing->rules, object);
}

static json_t *describe_rules(const struct run *run)
{
	const struct rule_list *list = ruleset_rules(run->candidate->rules);
	json_t *object = json_pack("{sI sI ss}", "loaded", (json_int_t)list->loaded, "refused",
				   (json_int_t)list->refused, "sha256", list->digest);
	for (enum difference kind = 0; kind < DIFFERENCES; kind++) {
		struct listing listing = { json_array() };
		rules_each_difference(ruleset_rules(run->ruleset), list, kind, list_rule, &listing);
		json_object_set_new(
			object, difference_words[kind],
			json_pack("{sI so}", "count", (json_int_t)listing.count, "rules", listing.rules));
	}
	return object;
}

struct copies {
	const struct candidate *candidate;
	struct trial_changes *items; /* by worker */
};

static void copy_changes(void *user, struct engine *engine, unsigned worker)
{
	const struct copies *copies = user;
	changes_copy(&copies->items[worker], trial_changes(copies->candidate->trials[worker]));
}

static json_int_t member(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static void add_to(json_t *object, const char *key, uint64_t count)
{
	json_object_set_new(object, key, json_integer(member(object, key) + (json_int_t)count));
}

/* The workers, and the engines that follow for them, each have their own for one rule or limit. */
static json_t *entry_for(json_t *entries, const struct trial_cause *cause)
{
	char key[sizeof "4294967295 4294967295 255"];
	snprintf(key, sizeof key, "%u %u %u", cause->rule ? cause->rule->gid : 0,
		 cause->rule ? cause->rule->sid : 0, cause->limit);
	if (!json_object_get(entries, key)) {
		json_t *entry = cause->rule ? describe_rule(cause->rule)
					    : json_pack("{ss}", "limit", limit_table[cause->limit].name);
		json_object_set_new(entry, "hosts", json_object());
		json_object_set_new(entries, key, entry);
	}
	return json_object_get(entries, key);
}

static void add_sample(json_t *entry, const struct trial_changes *changes, const struct trial_sample *sample)
{
	json_t *ends = describe_ends(sample->address, sample->port, sample->ip_version, sample->ip_proto);
	json_t *hosts = json_object_get(entry, "hosts");
	json_object_set_new(hosts, json_string_value(json_object_get(ends, "src_ip")), json_null());
	if (!json_object_get(entry, "example")) {
		json_t *record = describe_record(
			(struct span){ changes->records + sample->record_at, sample->record_len },
			sample->service);
		json_object_update_new(ends, json_pack("{sI so*}", "time_us", (json_int_t)sample->time_us,
						       "name", describe_name(record)));
		json_object_set(entry, "example", ends);
		json_decref(record);
	}
	json_decref(ends);
}

static void gather(json_t *entries, const struct trial_changes *changes, bool is_candidates)
{
	for (const struct trial_change *change = changes->changes;
	     change < changes->changes + changes->change_count; change++)
		if (change->flows && change->cause.is_candidates == is_candidates)
			add_to(entry_for(entries, &change->cause), "flows", change->flows);
	for (const struct trial_sample *sample = changes->samples;
	     sample < changes->samples + changes->sample_count; sample++) {
		const struct trial_cause *cause = &changes->changes[sample->change].cause;
		if (!sample->is_withdrawn && cause->is_candidates == is_candidates)
			add_sample(entry_for(entries, cause), changes, sample);
	}
}

static void list_hosts(json_t *entry)
{
	json_t *hosts = json_object_get(entry, "hosts"), *listed = json_array(), *unused;
	const char *host;
	json_object_foreach(hosts, host, unused) if (json_array_size(listed) < MAX_LISTED_HOSTS)
		json_array_append_new(listed, json_string(host));
	add_to(entry, "host_count", json_object_size(hosts));
	json_object_set_new(entry, "hosts", listed);
}

static int most_flows_first(const void *a, const void *b)
{
	const json_t *first = *(json_t *const *)a, *second = *(json_t *const *)b;
	json_int_t order = member(second, "flows") - member(first, "flows");
	order = order ? order : member(first, "signature_id") - member(second, "signature_id");
	return (order > 0) - (order < 0);
}

static json_t *describe_flows(const struct copies *copies, bool is_candidates)
{
	json_t *entries = json_object(), *causes = json_array(), *entry, **sorted = NULL;
	json_int_t flows = 0;
	size_t count = 0;
	const char *key;
	for (unsigned i = 0; i < copies->candidate->workers; i++)
		gather(entries, &copies->items[i], is_candidates);
	json_object_foreach(entries, key, entry) * APPEND(sorted, count) = entry;
	if (count)
		qsort(sorted, count, sizeof(json_t *), most_flows_first);
	for (size_t i = 0; i < count; i++) {
		flows += member(sorted[i], "flows");
		list_hosts(sorted[i]);
		json_array_append(causes, sorted[i]);
	}
	free(sorted);
	json_decref(entries);
	return json_pack("{sI so}", "flows", flows, "causes", causes);
}

struct cost {
	const struct rule *rule;
	struct rule_activity activity;
};

static int costliest_first(const void *a, const void *b)
{
	const uint64_t first = ((const struct cost *)a)->activity.cycles,
		       second = ((const struct cost *)b)->activity.cycles;
	return (first < second) - (first > second);
}

/* As shares of what inspection takes with the rules in force alone. */
static json_t *describe_cost(const struct run *run, uint64_t all_cycles)
{
	const struct rule_list *list = team_rules(run->workers);
	struct cost *costs = heap_zalloc(list->count + 1, sizeof *costs);
	size_t count = 0;
	double added = 0, removed = 0;
	for (size_t i = 0; i < list->count; i++) {
		const struct rule *rule = &list->rules[i];
		const struct rule_activity activity =
			rule->only_in ? team_rule_activity(run->workers, i) : (struct rule_activity){ 0 };
		*(rule->only_in == ONLY_IN_CANDIDATE ? &added : &removed) += (double)activity.cycles;
		if (rule->only_in == ONLY_IN_CANDIDATE && activity.cycles)
			costs[count++] = (struct cost){ rule, activity };
	}
	const double whole = (double)all_cycles > added ? (double)all_cycles - added : 1;
	json_t *rules = json_array();
	qsort(costs, count, sizeof *costs, costliest_first);
	for (const struct cost *cost = costs; cost < costs + min_u64(count, MAX_COSTLIEST); cost++) {
		json_t *rule = describe_rule(cost->rule);
		json_object_update_new(rule,
				       json_pack("{sf sI sI}", "share", (double)cost->activity.cycles / whole,
						 "evaluated", (json_int_t)cost->activity.evaluated, "matched",
						 (json_int_t)cost->activity.matched));
		json_array_append_new(rules, rule);
	}
	free(costs);
	return json_pack("{sf so}", "change", (added - removed) / whole, "costliest", rules);
}

json_t *trial_report(struct run *run)
{
	const struct candidate *candidate = run->candidate;
	struct copies copies = { candidate, heap_zalloc(candidate->workers, sizeof *copies.items) };
	json_t *seen = json_object();
	uint64_t cycles = 0;
	team_visit_engines(run->workers, copy_changes, &copies);
	for (const struct trial_changes *own = copies.items; own < copies.items + candidate->workers; own++) {
		add_to(seen, "packets", own->packets);
		add_to(seen, "packets_tried", own->packets_tried);
		add_to(seen, "flows_lost", own->flows_lost);
		cycles += own->cycles;
	}
	json_t *report =
		json_pack("{so sI so so so so so}", "candidate", describe_bytes(span_of(candidate->name)),
			  "seconds", (json_int_t)(time(NULL) - candidate->since), "seen", seen, "rules",
			  describe_rules(run), "newly_blocked", describe_flows(&copies, true), "newly_passed",
			  describe_flows(&copies, false), "cost", describe_cost(run, cycles));
	free(copies.items);
	return report;
}
