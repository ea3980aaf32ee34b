#include "control/run.h"

#include <unistd.h>

#include "base/heap.h"
#include "base/log.h"
#include "control/allowed.h"
#include "control/candidate.h"
#include "control/cards.h"
#include "control/daemon.h"
#include "control/feeds.h"
#include "control/findings.h"
#include "control/load.h"
#include "control/log_options.h"
#include "control/privileges.h"
#include "control/promotion.h"
#include "control/reload.h"
#include "control/state_file.h"
#include "control/summary.h"
#include "control/supervise.h"
#include "control/upgrade/handover.h"
#include "control/upgrade/takeover.h"
#include "explain/explain.h"
#include "port/runtime.h"

enum { START_CLOSED, START_OPEN };

static const struct settings *settings_of(const struct run *run)
{
	return &run->options->config.settings;
}

static bool write_pid_file(struct run *run, struct error *error)
{
	const char *path = settings_of(run)->pid_file;
	if (!*path)
		return true;
	FILE *file = fopen(path, "we");
	run->has_pid_file = file;
	if (file)
		fprintf(file, "%d\n", (int)getpid());
	return (file && fclose(file) == 0) || error_set(error, "cannot write %s: %m", path);
}

static bool start_runtime(struct run *run, struct error *error)
{
	const struct options *options = run->options;
	const struct settings *settings = settings_of(run);
	struct runtime_config config = {
		.settings = settings,
		.ports = options->ports,
		.port_count = options->port_count,
		.workers = team_size(settings),
		.frames = team_frames(settings, (unsigned)options->port_count),
		.options = options->eal,
		.option_count = options->eal_count,
		.probes_later = run->takeover.is_upgrade,
		.needs_physical_addresses = run->takeover.sharing == PORTS_PHYSICAL,
	};
	run->has_runtime = runtime_start(&config, error);
	if (run->has_runtime)
		run->team.pool = frame_pool_create(config.frames, error);
	return run->team.pool;
}

static bool takes_commands(const struct run *run)
{
	return run->options->task == TASK_RUN && run->options->port_count &&
	       *settings_of(run)->control_socket;
}

bool run_init(struct run *run, const struct options *options, struct error *error)
{
	*run = (struct run){ .options = options,
			     .team = { .settings = &options->config.settings,
				       .is_inline = options->is_inline,
				       .remembers_blocks = options->port_count || options->why },
			     .log_settings = &options->config.settings };
	run->signals = run->daemon = -1;
	run->takeover.is_upgrade = takeover_is_asked();
	if (!findings_check(options, error))
		return false;
	if (options->is_daemon && !run->takeover.is_upgrade && (run->daemon = daemon_start(error)) < 0)
		return false;
	run->signals = supervise_signals();
	if (run->signals < 0)
		return error_set(error, "cannot receive signals: %m");
	if (options->filter && !(run->team.filter = run->filter = filter_create(options->filter, error)))
		return false;
	if (takes_commands(run) && !launcher_start(&run->handover.launcher, options->argv, error))
		return false;
	return (run->takeover.is_upgrade
			? takeover_begin(run, error)
			: ports_claim(options->ports, options->port_count, &run->claims, error)) &&
	       start_runtime(run, error);
}

bool run_add_port(struct run *run, struct port *port)
{
	if (port)
		run->team.ports[run->team.port_count++] = port;
	return port;
}

/* Before any further thread starts, so that the one which enters card rules inherits what it needs. */
static bool give_up_root(const struct run *run, struct error *error)
{
	const char *user = settings_of(run)->run_as_user;
	const struct privileges_kept kept = { .raw = run->team.ports[0]->ethdev,
					      .workers_admin = run->options->reads_queues };
	return !*user || privileges_drop(user, settings_of(run)->run_as_group, kept, error);
}

bool run_open_ports(struct run *run, struct error *error)
{
	const struct options *options = run->options;
	if (options->capture)
		return run_add_port(
			run, capture_open(options->capture, options->out_capture, run->team.pool, error));
	const struct port_config config = {
		.settings = settings_of(run),
		.pool = run->team.pool,
		.rx_queues = (unsigned)settings_of(run)->worker_count,
		.tx_queues = options->is_inline ? team_size(settings_of(run)) : 0,
		.is_urgent = run->takeover.is_upgrade,
		.inherited = run->takeover.queues.count ? run->takeover.queues.descriptors : NULL,
	};
	if (run->takeover.is_upgrade && run->takeover.sharing != PORTS_SHARED && !takeover_take(run, error))
		return false;
	for (size_t i = 0; i < options->port_count; i++)
		if (!run_add_port(run, cards_open_port(run, i, config, error)))
			return false;
	return options->task == TASK_PROBE_OFFLOAD || (give_up_root(run, error) && cards_start(run, error));
}

static bool may_start_open(const struct run *run)
{
	const struct settings *settings = settings_of(run);
	return run->options->port_count && run->options->is_inline && settings->start == START_OPEN &&
	       settings->uninspected != UNINSPECTED_DROP && !run->options->profile &&
	       !run->takeover.is_upgrade;
}

static struct ruleset *load_first_rules(const struct run *run, struct error *error)
{
	struct promotion promotion = { 0 };
	struct rule_source source = { run->policy };
	const bool is_promoted = promotion_choose(run->options, &promotion, &source);
	struct ruleset *ruleset = load_rules(run->options, &source, error);
	if (ruleset && !is_promoted)
		promotion_end(run->options);
	promotion_fini(&promotion);
	return ruleset;
}

bool run_load_rules(struct run *run, struct error *error)
{
	if (!load_policy(run->options, &run->policy, error))
		return false;
	run->team.policy = run->policy;
	run->starts_open = may_start_open(run);
	run->team.ruleset = run->ruleset =
		run->starts_open ? load_no_rules(settings_of(run), error) : load_first_rules(run, error);
	if (run->ruleset && run->options->explain &&
	    !(run->team.explanation = explanation_create(run->ruleset, run->options->explain,
							 run->options->explained_flows, error)))
		return false;
	if (run->ruleset && run->options->profile)
		run->team.profile = profile_create(ruleset_rules(run->ruleset));
	return run->ruleset;
}

static bool start_candidate(struct run *run, struct error *error)
{
	const struct options *options = run->options;
	struct candidate *candidate = candidate_load(options, options->candidate_paths,
						     options->candidate_path_count, run->ruleset, error);
	if (candidate && candidate_start(run, candidate, error))
		return true;
	candidate_destroy(candidate);
	return false;
}

static bool await_state(void *user, struct team *team, struct span *records, struct error *error)
{
	struct run *run = user;
	run->workers = team;
	if (!run->takeover.is_upgrade)
		state_file_read(run);
	else if (!run->takeover.has_taken_over && !takeover_take(run, error))
		return false;
	*records = run->state;
	allowed_restore(run, run->state);
	return !run->options->candidate_path_count || start_candidate(run, error);
}

static bool follow_live(struct run *run, struct error *error)
{
	if (run->takeover.is_upgrade && !write_pid_file(run, error))
		log_line("%s", error->text);
	bool good = supervise_live(run, error);
	if (run->handover.stage != HANDOVER_BEGUN)
		return good;
	run->has_pid_file &= !run->handover.has_succeeded; /* it is the new weir's now */
	return run->handover.has_succeeded || error_set(error, "%s", run->handover.outcome.text);
}

static bool run_team(struct run *run, struct summary *summary, struct error *error)
{
	run->team.await_state = await_state;
	run->team.user = run;
	run->team.saves_state = takes_commands(run) || state_file_is_used(run);
	struct team *team = run->workers = team_start(&run->team, error);
	state_release(run);
	if (!team)
		return false;
	run_start_clock(run);
	bool good = true;
	if (run->options->port_count)
		good = follow_live(run, error);
	else
		supervise_capture(run);
	if (!run->handover.has_succeeded)
		state_file_write(run);
	team_wait(team);
	summary->seconds = run_seconds(run);
	team_measure(team);
	summary->worker_count = team_size(settings_of(run));
	summary->workers = heap_zalloc(summary->worker_count, sizeof *summary->workers);
	for (unsigned i = 0; i < summary->worker_count; i++)
		summary->workers[i] = *team_counters(team, i);
	team_add_counters(team, &summary->total);
	counters_add(&summary->total, &run->counters);
	summary->nodes = run->policy ? team_node_counts(team) : NULL;
	findings_gather(run);
	team_destroy(team);
	return good;
}

static bool close_ports(struct run *run, struct counters *total)
{
	cards_stop(run, total);
	return run_close_ports(run, total);
}

static bool run_logged(struct run *run, struct summary *summary, struct error *error)
{
	const struct options *options = run->options;
	struct output *output =
		output_create(&(struct output_config){ .settings = settings_of(run),
						       .workers = team_size(settings_of(run)),
						       .is_inline = options->is_inline,
						       .lossless = run->team.ports[0]->is_capture,
						       .port_names = options->ports },
			      error);
	if (!output)
		return false;
	run->team.output = output;
	bool good = run_team(run, summary, error);
	if (run->log_settings->output_stats_interval)
		output_stats(output, &summary->total);
	supervise_output(run);
	uint64_t lines_lost = counter_read(output_counters(output), COUNTER_output_lines_lost);
	counters_add(&summary->total, output_counters(output));
	output_destroy(output);

	if (!close_ports(run, &summary->total) && good)
		good = error_set(error, "not every capture could be read or written");
	if (options->capture && !summary_balances(&summary->total))
		return error_set(error, "not every frame is accounted for, which is a fault in weir");
	return good &&
	       (!lines_lost || !options->capture || error_set(error, "not every event could be logged"));
}

bool run_traffic(struct run *run, struct error *error)
{
	/* After root is given up, so that the file can be removed again. */
	if (!run->takeover.is_upgrade && !write_pid_file(run, error))
		return false;
	struct summary summary = { .is_inline = run->options->is_inline };
	bool good = run_logged(run, &summary, error);
	if (!summary.workers)
		return false;
	good &= feeds_save(run, error);
	summary_print(&summary, run->options->wants_json ? stderr : stdout);
	if (run->policy)
		policy_print_node_counts(run->policy, summary.nodes, stdout);
	if (run->team.explanation)
		explanation_print(run->team.explanation, run->options->wants_json, stdout);
	if (run->team.profile)
		profile_print(run->team.profile, ruleset_rules(run->ruleset),
			      summary.total.value[COUNTER_received], stdout);
	if (*settings_of(run)->output_counters)
		good &= summary_save(&summary, settings_of(run)->output_counters, error);
	good = good && findings_print(run, stdout, error);
	free(summary.workers);
	free(summary.nodes);
	return good;
}

void run_fini(struct run *run)
{
	close_ports(run, &(struct counters){ 0 });
	handover_fini(run);
	takeover_fini(run);
	state_release(run);
	reload_destroy(run->reload);
	candidate_destroy(run->candidate);
	ruleset_destroy(run->ruleset);
	log_options_fini(run);
	free(run->exemptions);
	json_decref(run->trial_report);
	json_decref(run->why_answer);
	policy_destroy(run->policy);
	if (run->has_pid_file)
		unlink(settings_of(run)->pid_file);
	if (run->has_runtime)
		runtime_stop();
	ports_release(&run->claims);
	free(run->team.profile);
	explanation_destroy(run->team.explanation);
	filter_destroy(run->filter);
	if (run->signals >= 0)
		close(run->signals);
}
