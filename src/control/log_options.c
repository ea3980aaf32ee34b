#include "control/log_options.h"

#include "base/heap.h"
#include "base/syntax.h"

/* The logs point into their options, and change so seldom that all are kept. */
struct log_options {
	struct options options;
	struct log_options *earlier;
};

bool shapes_logs(const char *key)
{
	const bool is_fixed = strcmp(key, "output.queue") == 0 || strcmp(key, "output.counters") == 0;
	return (span_starts(span_of(key), SPAN("output.")) && !is_fixed) || strcmp(key, "sensor-name") == 0;
}

struct change {
	struct output *output;
	struct logs *logs;
};

static void serve(void *user, struct engine *engine, unsigned worker)
{
	const struct change *change = user;
	output_serve_logs(change->output, worker, change->logs);
	engine_follow_logs(engine);
}

static void report_setting(void *out, const char *key, const char *first, const char *second)
{
	fprintf(out, "logs: %s is now '%s'\n", key, second);
}

/* Returns whether the logs now use `config`. */
static bool apply(struct run *run, struct config *config, FILE *report)
{
	const struct config *before =
		run->log_options ? &run->log_options->options.config : &run->options->config;
	struct error error;
	if (!config_differences(before, config, shapes_logs, NULL, NULL))
		return false;
	config->settings.log_folder = run->team.settings->log_folder;
	struct change change = { run->team.output,
				 output_open_logs(run->team.output, &config->settings, &error) };
	if (!change.logs) {
		fprintf(report, "logs: they stay as they are: %s\n", error.text);
		return false;
	}
	team_visit_engines(run->workers, serve, &change);
	output_change_logs(change.output, change.logs);
	config_differences(before, config, shapes_logs, report_setting, report);
	return true;
}

void log_options_refresh(struct run *run, FILE *report)
{
	struct log_options *now = heap_zalloc(1, sizeof *now);
	if (options_parse(&now->options, run->options->argc, run->options->argv, &(struct error){ 0 }) &&
	    apply(run, &now->options.config, report)) {
		now->earlier = run->log_options;
		run->log_options = now;
		run->log_settings = &now->options.config.settings;
		return;
	}
	options_fini(&now->options);
	free(now);
}

void log_options_fini(struct run *run)
{
	for (struct log_options *each; (each = run->log_options);) {
		run->log_options = each->earlier;
		options_fini(&each->options);
		free(each);
	}
}
