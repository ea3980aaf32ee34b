#include "control/load.h"

#include <glob.h>
#include <limits.h>
#include <unistd.h>

#include "base/log.h"
#include "protocol/choice.h"
#include "rules/load.h"

static void report(void *user, const char *text)
{
	log_line("%s", text);
}

/* An entry of `rule-files`, which may have wildcards. */
static bool load_configured(struct rule_loader *loader, const char *folder, const char *name,
			    struct error *error)
{
	char pattern[PATH_MAX];
	bool in_folder = *folder && *name != '/';
	snprintf(pattern, sizeof pattern, "%s%s%s", in_folder ? folder : "", in_folder ? "/" : "", name);
	glob_t found;
	bool good =
		glob(pattern, GLOB_NOCHECK, NULL, &found) == 0 || error_set(error, "cannot read %s", pattern);
	for (size_t i = 0; good && i < found.gl_pathc; i++)
		good = rule_loader_path(loader, found.gl_pathv[i], error);
	globfree(&found);
	return good;
}

static bool load_named(struct rule_loader *loader, const struct options *options, struct error *error)
{
	const struct config *config = &options->config;
	bool good = true;
	for (size_t i = 0; good && i < options->rule_path_count; i++)
		good = rule_loader_path(loader, options->rule_paths[i], error);
	/* As in Suricata, -S replaces the configured files. */
	for (size_t i = 0; good && !options->rule_path_count && i < config->rule_file_count; i++)
		good = load_configured(loader, config->settings.rule_folder, config->rule_files[i], error);
	for (size_t i = 0; good && i < options->extra_rule_path_count; i++)
		good = rule_loader_path(loader, options->extra_rule_paths[i], error);
	return good;
}

struct node_finder {
	struct rule_finder finder;
	const struct options *options;
	bool gave_named;
};

static bool find_for_node(struct rule_finder *finder, struct rule_loader *loader, const char *folder,
			  const char *name, struct error *error)
{
	struct node_finder *own = CONTAINER_OF(finder, struct node_finder, finder);
	const char *configured = own->options->config.settings.rule_folder;
	if (name)
		return load_configured(loader, *configured ? configured : folder, name, error);
	own->gave_named = true;
	return options_name_rules(own->options)
		       ? load_named(loader, own->options, error)
		       : error_set(
				 error,
				 "`default` stands for the rules of -S or `rule-files`, and there are none");
}

static bool load_nodes(struct rule_loader *loader, const struct options *options, const struct policy *policy,
		       struct error *error)
{
	struct node_finder finder = { { find_for_node }, options };
	if (!policy_load_rules(policy, loader, &finder.finder, error))
		return false;
	return finder.gave_named || !options_name_rules(options) ||
	       error_set(error, "no node of the policy uses the rules of -S or `rule-files`; "
				"give one `rules: default`");
}

static bool load_classes(struct rule_loader *loader, const struct config *config, struct error *error)
{
	const char *path = config->settings.classification_file;
	/* Suricata's stock file names one that goes when Suricata is removed, and Suricata too only warns. */
	if (*path && config->suricata_path && access(path, F_OK) != 0) {
		log_line("%s: %m; the built-in classes apply", path);
		return true;
	}
	return !*path || rule_loader_classifications(loader, path, error);
}

static bool load_source(struct rule_loader *loader, const struct options *options,
			const struct rule_source *source, struct error *error)
{
	if (options->port_count)
		rule_loader_keep_copy(loader);
	if (source->copy.len)
		return rule_loader_copy(loader, source->copy, error);
	bool good = source->path_count || load_named(loader, options, error);
	for (size_t i = 0; good && i < source->path_count; i++)
		good = rule_loader_path(loader, source->paths[i], error);
	return good;
}

static bool feed(struct rule_loader *loader, const struct options *options, const struct rule_source *source,
		 struct error *error)
{
	const struct config *config = &options->config;
	const struct settings *settings = &config->settings;
	if (options->has_no_detection)
		return protocol_choice_read(&(struct protocol_choice){ 0 }, settings, error);
	for (size_t i = 0; i < config->variable_count; i++)
		rule_loader_variable(loader, config->variables[i].name, config->variables[i].value,
				     config->variables[i].origin);
	if (options->dialect != DIALECTS)
		rule_loader_dialect(loader, options->dialect);
	if (!load_classes(loader, config, error) ||
	    !rule_loader_datasets(loader, settings, source->in_force, error) ||
	    !rule_loader_tuning(loader, settings, error))
		return false;
	return source->policy ? load_nodes(loader, options, source->policy, error)
			      : load_source(loader, options, source, error);
}

struct rule_list *load_rule_list(const struct options *options, const struct rule_source *source,
				 struct error *error)
{
	struct rule_loader *loader = rule_loader_create(source->is_quiet ? NULL : report, NULL);
	if (!feed(loader, options, source, error)) {
		rule_loader_destroy(loader);
		return NULL;
	}
	struct rule_list *list = rule_loader_finish(loader);
	if (!source->is_quiet)
		fprintf(options->wants_json ? stderr : stdout, "%s: %zu loaded, %zu refused, %zu disabled\n",
			source->path_count ? "candidate" : "rules", list->loaded, list->refused,
			list->disabled);
	fflush(stdout);
	return list;
}

/* As in Suricata, /dev/null is the way to ask for no rules. */
static const struct rule_file *first_rule_file(const struct rule_list *list, size_t *count)
{
	const struct rule_file *first = NULL;
	for (const struct rule_file *file = list->files; file < list->files + list->file_count; file++)
		if (file->is_for_rules && strcmp(file->path, "/dev/null") != 0 && !(*count)++)
			first = file;
	return first;
}

static bool has_usable_rule(const struct options *options, const struct rule_list *list, struct error *error)
{
	size_t files = 0;
	const struct rule_file *file = first_rule_file(list, &files);
	if (list->count || !file)
		return true;
	if (list->refused && !options->explain)
		return error_set(error, "no rule is usable: %zu refused, the first with: %s", list->refused,
				 list->refusals->reason);
	/* A capture may be read for its protocol logs alone, and nothing relies on that for protection. */
	if (options->capture && options->task == TASK_RUN)
		return true;
	if (list->disabled)
		return error_set(error, "no rule is usable: %zu disabled, the first %s", list->disabled,
				 list->turned_off->reason);
	return error_set(error, "no rule is usable: %s %s%s", file->path,
			 file->size ? "holds none that is not commented out" : "is empty",
			 files > 1 ? ", and the other files hold none" : "");
}

bool load_check(const struct options *options, const struct rule_list *list, struct error *error)
{
	bool is_usable = has_usable_rule(options, list, error);
	size_t faults = list->refused - (options->skips_unsupported ? list->unsupported : 0);
	if (!faults || !(options->strict || options->task == TASK_CHECK))
		return is_usable;
	return is_usable ? error_set(error, "not every rule could be loaded")
			 : error_prefix(error, "not every rule could be loaded, and ");
}

struct ruleset *load_rules(const struct options *options, const struct rule_source *source,
			   struct error *error)
{
	struct rule_list *list = load_rule_list(options, source, error);
	if (list && load_check(options, list, error))
		return ruleset_compile(list, &options->config.settings, error);
	rule_list_destroy(list);
	return NULL;
}

bool load_policy(const struct options *options, struct policy **policy, struct error *error)
{
	const char *path = options->has_no_detection ? NULL : options->config.policy_path;
	*policy = path ? policy_parse(path, options->config.policy_text, error) : NULL;
	if (!*policy)
		return !path;
	const bool gets_merged =
		options->reads_queues && options->config.settings.nfq_gso && policy_signs(*policy);
	if (!gets_merged &&
	    (!policy_report_unreachable(*policy, report, NULL) || options->task != TASK_CHECK))
		return true;
	policy_destroy(*policy);
	*policy = NULL;
	return error_set(error, gets_merged ? "a merged packet has no room for a token; set `nfq.gso: no`"
					    : "not every node of the policy can be reached");
}

struct ruleset *load_no_rules(const struct settings *settings, struct error *error)
{
	return ruleset_compile(rule_loader_finish(rule_loader_create(NULL, NULL)), settings, error);
}
