#include "control/supervise.h"

#include <limits.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "control/allowed.h"
#include "control/commands/server.h"
#include "control/daemon.h"
#include "control/feeds.h"
#include "control/metrics.h"
#include "control/reload.h"
#include "control/summary.h"
#include "control/upgrade/handover.h"
#include "control/upgrade/takeover.h"

enum { PROGRESS_INTERVAL_MS = 500, TICK_MS = 200, RELOADING_TICK_MS = 5, MS_A_SECOND = 1000 };
enum {
	WATCH_WORKERS,
	WATCH_SIGNALS,
	WATCH_METRICS,
	WATCH_UPGRADE,
	WATCH_SERVER,
	WATCHED = WATCH_SERVER + SERVER_DESCRIPTORS
};

int supervise_signals(void)
{
	static const int handled[] = { SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2 };
	sigset_t signals;
	sigemptyset(&signals);
	for (size_t i = 0; i < COUNT_OF(handled); i++)
		sigaddset(&signals, handled[i]);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	signal(SIGXFSZ, SIG_IGN);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

static void stop_on(struct run *run, int number)
{
	run_stop(run);
	/* A worker may be stuck reading a pipe, so the same signal again ends the process at once. */
	sigset_t fatal;
	sigemptyset(&fatal);
	sigaddset(&fatal, number);
	if (run->options->capture)
		pthread_sigmask(SIG_UNBLOCK, &fatal, NULL);
}

static void print_summary(const struct run *run)
{
	struct summary summary = { .seconds = run_seconds(run), .is_inline = run->options->is_inline };
	run_add_counters(run, &summary.total);
	summary_print(&summary, stdout);
	fflush(stdout);
}

static void handle_signal(struct run *run)
{
	struct signalfd_siginfo signal;
	if (read(run->signals, &signal, sizeof signal) != sizeof signal)
		return;
	int number = (int)signal.ssi_signo;
	if (number == SIGINT || number == SIGTERM)
		stop_on(run, number);
	if (number == SIGUSR1)
		print_summary(run);
	if (number == SIGHUP)
		output_reopen(run->team.output);
	if (number == SIGHUP && run->options->is_daemon)
		daemon_open_log(run->team.settings);
	if (run->reload && (number == SIGHUP || number == SIGUSR2))
		reload_request(run->reload, number == SIGHUP ? RELOAD_IF_CHANGED : RELOAD_ALWAYS);
}

void supervise_capture(struct run *run)
{
	bool shows_progress = isatty(STDERR_FILENO);
	struct pollfd watched[] = { { team_descriptor(run->workers), POLLIN }, { run->signals, POLLIN } };
	while (!watched[WATCH_WORKERS].revents) {
		if (poll(watched, COUNT_OF(watched), shows_progress ? PROGRESS_INTERVAL_MS : -1) == 0) {
			struct counters total = { 0 };
			team_add_counters(run->workers, &total);
			summary_print_progress(&total, run->team.ports[0]->size, stderr);
		}
		if (watched[WATCH_SIGNALS].revents)
			handle_signal(run);
	}
	if (shows_progress)
		fputs("\r\033[K", stderr);
}

void supervise_output(struct run *run)
{
	while (!output_try_finish(run->team.output)) {
		sigset_t pending;
		sigpending(&pending);
		if (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM))
			output_hurry(run->team.output);
	}
}

struct supervisor {
	struct run *run;
	struct server *server;
	struct metrics_server *metrics;
	double next_tick_s, last_stats_s;
	bool is_ready;
};

static void announce(const struct run *run, const char *state)
{
	printf("%s: %s", state,
	       !run->options->is_inline ? "passive on"
					: (run->options->reads_queues ? "inline on" : "inline between"));
	for (size_t i = 0; i < run->options->port_count; i++)
		printf("%s %s (%s)", i % PAIR_PORTS ? " and" : (i ? "," : ""), run->options->ports[i],
		       run->team.ports[i]->driver);
	printf("\n");
	fflush(stdout);
}

static bool open_services(struct supervisor *supervisor, struct error *error)
{
	struct run *run = supervisor->run;
	const struct settings *settings = run->team.settings;
	if (settings->metrics_port && !(supervisor->metrics = metrics_listen(run, error)))
		return false;
	char path[PATH_MAX];
	settings_log_path(settings, settings->control_socket, "", path);
	return !*settings->control_socket || (supervisor->server = server_open(run, path, error));
}

static void log_stats(struct supervisor *supervisor)
{
	const struct run *run = supervisor->run;
	double interval_s = (double)run->log_settings->output_stats_interval;
	if (interval_s <= 0 || run_seconds(run) < supervisor->last_stats_s + interval_s)
		return;
	supervisor->last_stats_s = run_seconds(run);
	struct counters total = { 0 };
	run_add_counters(run, &total);
	output_stats(run->team.output, &total);
}

static void tick(struct supervisor *supervisor)
{
	struct run *run = supervisor->run;
	if (run_seconds(run) < supervisor->next_tick_s)
		return;
	supervisor->next_tick_s = run_seconds(run) + (double)TICK_MS / MS_A_SECOND;
	links_check(&run->links);
	/* This returns only once every worker has answered, so a stuck one starves the watchdog. */
	team_measure(run->workers);
	sd_notify(false, "WATCHDOG=1");
	log_stats(supervisor);
	feeds_tend(run);
	allowed_expire(run);
}

/* False if the first rules cannot be loaded. */
static bool follow_rules(struct supervisor *supervisor, struct error *error)
{
	reload_step(supervisor->run->reload);
	const struct reload_state *state = reload_state(supervisor->run->reload);
	if (!state->in_force_since && state->has_failed) {
		*error = state->failure;
		return false;
	}
	if (state->in_force_since && !supervisor->is_ready) {
		supervisor->is_ready = true;
		announce(supervisor->run, "ready");
		sd_notify(false, "READY=1");
		if (supervisor->run->takeover.is_upgrade)
			takeover_report_running(supervisor->run);
		else if (supervisor->run->options->is_daemon)
			daemon_ready(supervisor->run->daemon, supervisor->run->team.settings);
	}
	return true;
}

static bool serve(struct supervisor *supervisor, struct error *error)
{
	struct run *run = supervisor->run;
	struct pollfd watched[WATCHED] = {
		[WATCH_WORKERS] = { team_descriptor(run->workers), POLLIN },
		[WATCH_SIGNALS] = { run->signals, POLLIN },
		[WATCH_METRICS] = { metrics_descriptor(supervisor->metrics), POLLIN },
	};
	while (!watched[WATCH_WORKERS].revents) {
		if (watched[WATCH_SIGNALS].revents)
			handle_signal(run);
		if (!follow_rules(supervisor, error))
			return false;
		if (handover_step(run))
			return true;
		tick(supervisor);
		metrics_serve(supervisor->metrics);
		server_serve(supervisor->server, watched + WATCH_SERVER);
		server_prepare(supervisor->server, watched + WATCH_SERVER);
		watched[WATCH_UPGRADE] = (struct pollfd){ handover_descriptor(run), POLLIN };
		poll(watched, WATCHED, reload_is_busy(run->reload) ? RELOADING_TICK_MS : TICK_MS);
	}
	return true;
}

bool supervise_live(struct run *run, struct error *error)
{
	struct supervisor supervisor = { run };
	/* A reader of the messages that goes away must not take the wire down. */
	signal(SIGPIPE, SIG_IGN);
	run->reload = reload_create(run);
	links_init(&run->links, &run->team, run->options->ports, &run->counters);
	if (run->starts_open)
		announce(run, "forwarding until the rules are compiled");
	bool good = open_services(&supervisor, error) && serve(&supervisor, error);
	links_fini(&run->links);
	metrics_close(supervisor.metrics);
	if (run->handover.stage == HANDOVER_BEGUN) {
		server_stop_listening(supervisor.server);
		handover_finish(run);
		server_report_upgrade(supervisor.server);
		output_hurry(run->team.output);
	} else {
		run_stop(run);
	}
	server_close(supervisor.server);
	return good;
}
