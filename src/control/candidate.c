#include "control/candidate.h"

#include "base/heap.h"
#include "compile/merge.h"
#include "control/load.h"
#include "rules/load.h"

static char *join(char *const *paths, size_t count)
{
	char *text;
	size_t len;
	FILE *out = heap_stream(&text, &len);
	for (size_t i = 0; i < count; i++)
		fprintf(out, "%s%s", i ? " " : "", paths[i]);
	fclose(out);
	return text;
}

struct candidate *candidate_load(const struct options *options, char *const *paths, size_t path_count,
				 const struct ruleset *in_force, struct error *error)
{
	const struct settings *settings = &options->config.settings;
	const struct rule_source source = { .paths = paths,
					    .path_count = path_count,
					    .in_force = ruleset_rules(in_force) };
	if (options->config.policy_path || options->profile || options->explain) {
		error_set(error, "rules cannot be tried under a policy graph, --profile or --explain");
		return NULL;
	}
	struct rule_list *list = load_rule_list(options, &source, error);
	if (!list || !load_check(options, list, error)) {
		rule_list_destroy(list);
		return NULL;
	}
	struct rule_list *merged = rules_merge(source.in_force, list);
	struct candidate *candidate = heap_zalloc(1, sizeof *candidate);
	candidate->name = join(paths, path_count);
	if ((candidate->rules = ruleset_compile(list, settings, error)))
		candidate->merged = ruleset_compile_after(merged, in_force, true, settings, error);
	else
		rule_list_destroy(merged);
	if (!candidate->merged) {
		candidate_destroy(candidate);
		return NULL;
	}
	candidate->config =
		(struct trial_config){ candidate->merged, candidate->rules, match_shared_create(settings) };
	return candidate;
}

void candidate_destroy(struct candidate *candidate)
{
	if (!candidate)
		return;
	for (unsigned i = 0; i < candidate->workers; i++)
		trial_destroy(candidate->trials[i]);
	if (candidate->config.shared)
		match_shared_destroy(candidate->config.shared);
	ruleset_destroy(candidate->merged);
	ruleset_destroy(candidate->rules);
	free(candidate->trials);
	free(candidate->name);
	free(candidate);
}

bool candidate_start(struct run *run, struct candidate *candidate, struct error *error)
{
	candidate->workers = team_size(run->team.settings);
	candidate->trials = heap_zalloc(candidate->workers, sizeof(struct trial *));
	candidate->since = time(NULL);
	if (!team_try(run->workers, &candidate->config, candidate->trials))
		return error_set(error, "there is not enough memory to try the rules");
	run->candidate = candidate;
	return true;
}

struct candidate *candidate_stop(struct run *run, struct ruleset *ruleset)
{
	struct candidate *candidate = run->candidate;
	ruleset_map_from(ruleset, candidate->merged, ruleset == run->ruleset);
	team_switch(run->workers, ruleset, NULL);
	run->candidate = NULL;
	return candidate;
}
