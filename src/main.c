/* The weir program. */
#include <stdlib.h>

#include "base/log.h"
#include "base/syntax.h"
#include "control/cards.h"
#include "control/config/help.h"
#include "control/config/suricata/answers.h"
#include "control/config/suricata/report.h"
#include "control/load.h"
#include "control/run.h"
#include "control/summary.h"
#include "control/upgrade/takeover.h"
#include "keywords/table.h"
#include "output/eve_list.h"
#include "output/eve_log.h"
#include "plan/plan.h"
#include "port/preflight.h"

enum { EXIT_USAGE = 2 };

static void report_ignored_keys(const struct options *options)
{
	/* suricata-update asks for warnings and errors only, in this way. */
	const char *level = getenv("SC_LOG_LEVEL");
	if (level && syntax_is(level, "warning error"))
		return;
	size_t count = suricata_count_ignored(&options->config);
	if (options->is_verbose || options->task == TASK_CHECK)
		suricata_print_ignored(&options->config, stdout);
	else if (count)
		log_line("%zu of Suricata's keys have no effect; -T lists them", count);
}

static bool inspect_traffic(const struct options *options, struct error *error)
{
	report_ignored_keys(options);
	struct run run;
	/* A capture is opened first, to fail early. Ports come last, or they would fill with stale frames. */
	bool good = run_init(&run, options, error) &&
		    (options->capture ? run_open_ports(&run, error) && run_load_rules(&run, error)
				      : run_load_rules(&run, error) && run_open_ports(&run, error)) &&
		    run_traffic(&run, error);
	run_fini(&run);
	return good;
}

static bool probe_offload(const struct options *options, struct error *error)
{
	struct run run;
	bool good = run_init(&run, options, error) && run_open_ports(&run, error);
	if (good)
		cards_print_probe(&run, stdout);
	run_fini(&run);
	return good;
}

static bool check(const struct options *options, struct error *error)
{
	report_ignored_keys(options);
	if (options->filter) {
		struct filter *filter = filter_create(options->filter, error);
		if (!filter)
			return false;
		filter_destroy(filter);
	}
	struct eve_logs logs;
	const bool has_good_logs = eve_logs_read(&logs, &options->config.settings, error);
	eve_logs_fini(&logs);
	if (!has_good_logs)
		return false;
	struct policy *policy;
	struct ruleset *ruleset = load_policy(options, &policy, error)
					  ? load_rules(options, &(struct rule_source){ policy }, error)
					  : NULL;
	policy_destroy(policy);
	if (!ruleset)
		return false;
	ruleset_destroy(ruleset);
	return true;
}

static bool print_policy_graph(const struct options *options, struct error *error)
{
	struct policy *policy;
	if (!load_policy(options, &policy, error))
		return false;
	if (!policy)
		return error_set(error, "--policy-graph needs -c with a file that has a `policy` section");
	policy_print_graph(policy, stdout);
	policy_destroy(policy);
	return true;
}

static bool preflight(const struct options *options, struct error *error)
{
	const struct settings *settings = &options->config.settings;
	struct preflight checks = { settings, "/sys", team_frames(settings, (unsigned)options->port_count),
				    stdout, RTE_EAL_PMD_PATH };
	preflight_runtime(&checks);
	preflight_run(&checks, options->ports, options->port_count);
	return !checks.faults || error_set(error, "faults to mend: %u", checks.faults);
}

static bool perform(const struct options *options, struct error *error)
{
	switch (options->task) {
	case TASK_RUN:
		return inspect_traffic(options, error);
	case TASK_CHECK:
		return check(options, error);
	case TASK_PLAN:
		return plan_run(options, error);
	case TASK_POLICY_GRAPH:
		return print_policy_graph(options, error);
	case TASK_PROBE_OFFLOAD:
		return probe_offload(options, error);
	case TASK_PREFLIGHT:
		return preflight(options, error);
	case TASK_HELP:
		help_print(stdout);
		break;
	case TASK_VERSION:
		puts("weir " WEIR_VERSION);
		break;
	case TASK_SURICATA_VERSION:
		suricata_print_version(stdout);
		break;
	case TASK_BUILD_INFO:
		suricata_print_build_info(stdout);
		break;
	case TASK_DUMP_CONFIG:
		suricata_print_config(&options->config, stdout);
		break;
	case TASK_LIST_KEYWORDS:
		keywords_print(stdout);
		break;
	case TASK_LIST_SETTINGS:
		config_print(&options->config, stdout);
		break;
	case TASK_LIST_COUNTERS:
		summary_list_counters(stdout);
		break;
	case TASK_LIST_EVENTS:
		eve_list(stdout);
		break;
	}
	return true;
}

int main(int argc, char **argv)
{
	struct options options;
	struct error error;
	int status = EXIT_USAGE;
	if (options_parse(&options, argc, argv, &error))
		status = perform(&options, &error) ? EXIT_SUCCESS : EXIT_FAILURE;
	if (status != EXIT_SUCCESS) {
		fflush(stdout);
		log_line("%s", error.text);
		takeover_report_failure(&error);
	}
	options_fini(&options);
	return status;
}
