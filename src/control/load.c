#include "control/load.h"

#include <glob.h>
#include <limits.h>

#include "weir/log.h"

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

static bool feed(struct rule_loader *loader, const struct options *options, struct error *error)
{
	const struct config *config = &options->config;
	const struct settings *settings = &config->settings;
	for (size_t i = 0; i < config->variable_count; i++)
		rule_loader_variable(loader, config->variables[i].name, config->variables[i].value,
				     config->variables[i].origin);
	if (options->dialect != DIALECTS)
		rule_loader_dialect(loader, options->dialect);
	bool good = !*settings->classification_file ||
		    rule_loader_classifications(loader, settings->classification_file, error);
	for (size_t i = 0; good && i < options->rule_path_count; i++)
		good = rule_loader_path(loader, options->rule_paths[i], error);
	/* As in Suricata, -S replaces the configured files. */
	for (size_t i = 0; good && !options->rule_path_count && i < config->rule_file_count; i++)
		good = load_configured(loader, settings->rule_folder, config->rule_files[i], error);
	return good;
}

struct ruleset *load_rules(const struct options *options, struct error *error)
{
	struct rule_loader *loader = rule_loader_create(report, NULL);
	if (!feed(loader, options, error)) {
		rule_loader_destroy(loader);
		return NULL;
	}
	struct rule_list *list = rule_loader_finish(loader);
	printf("rules: %zu loaded, %zu refused, %zu disabled\n", list->count, list->refused, list->disabled);
	fflush(stdout);
	if (list->refused && (options->strict || options->task == TASK_CHECK)) {
		error_set(error, "not every rule could be loaded");
		rule_list_destroy(list);
		return NULL;
	}
	return ruleset_compile(list, &options->config.settings, error);
}
