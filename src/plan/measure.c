/* DPDK starts once in a process, with its number of workers, so each run is a child's. */
#include "plan/measure.h"

#include <limits.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/heap.h"
#include "bench/baseline.h"
#include "bench/memory_port.h"
#include "control/run.h"

/* Copies that play at once crowd the caches, as the flows of a busy link do. */
enum {
	MAX_COPIES = 16,
	FRAMES_AT_ONCE = 1000000,
	MAX_LAPS = 2000,
	MAX_TIMED_FRAMES = 3000000,
	MAX_TIMED_BYTES = 2000000000
};
enum { LOOK_EVERY_MS = 20 };

enum run_kind { ONE_WORKER, TWO_WORKERS, PROFILED };

struct shared {
	struct measured measured;
	struct error error;
};

static double gbit_of(const struct meter *meters, unsigned count)
{
	double bytes = 0, seconds = 0;
	for (unsigned i = 0; i < count; i++) {
		bytes += (double)meters[i].bytes;
		seconds = fmax(seconds, meters[i].seconds);
	}
	return seconds > 0 ? bytes * CHAR_BIT / seconds / 1e9 : 0;
}

static void watch_memory(struct team *team, struct measured *measured)
{
	uint64_t most_flows = 1;
	struct pollfd finished = { team_descriptor(team), POLLIN };
	while (poll(&finished, 1, LOOK_EVERY_MS) == 0) {
		struct counters total = { 0 };
		team_measure(team);
		team_add_counters(team, &total);
		most_flows = max_u64(most_flows, total.value[COUNTER_flow_active]);
		measured->most_memory = max_u64(measured->most_memory, total.value[COUNTER_worker_memory]);
	}
	measured->bytes_a_flow = (double)measured->most_memory / (double)most_flows;
}

static void note_profile(const struct profile *profile, const struct rule_list *list,
			 struct measured *measured)
{
	double total = 1;
	for (size_t stage = 0; stage < STAGE_COUNT; stage++)
		total += (double)profile->cycles[stage];
	for (size_t stage = 0; stage < STAGE_COUNT; stage++)
		measured->stage_shares[stage] = (double)profile->cycles[stage] / total;
	size_t *order = profile_costliest(profile);
	for (size_t i = 0; i < min_u64(COSTLY_RULES, profile->rule_count); i++) {
		measured->costly_rules[i].sid = list->rules[order[i]].sid;
		measured->costly_rules[i].share = (double)profile->rules[order[i]].cycles / total;
	}
	free(order);
}

/* It leaves out what run_traffic() writes: logs, sets and state. */
static bool play(struct run *run, enum run_kind kind, struct measured *measured, struct error *error)
{
	struct port *port = run->team.ports[0];
	struct meter *meters = heap_zalloc(port->rx_queues, sizeof *meters);
	if (kind == ONE_WORKER) {
		baseline_measure(port, meters);
		measured->forwarding_gbit = gbit_of(meters, 1);
		*meters = (struct meter){ 0 };
	}
	memory_port_rewind(port, meters, false);
	run->team.output = output_create(&(struct output_config){ .settings = run->team.settings,
								  .workers = port->rx_queues,
								  .is_inline = run->team.is_inline,
								  .discards = true },
					 error);
	struct team *team = run->team.output ? team_start(&run->team, error) : NULL;
	if (team && kind == ONE_WORKER)
		watch_memory(team, measured);
	if (team) {
		struct counters total = { 0 };
		poll(&(struct pollfd){ team_descriptor(team), POLLIN }, 1, -1);
		team_wait(team);
		team_add_counters(team, &total);
		measured->encrypted_share = (double)total.value[COUNTER_detect_encrypted_bytes] /
					    (double)total.value[COUNTER_received_bytes];
		if (kind == PROFILED)
			note_profile(run->team.profile, ruleset_rules(run->ruleset), measured);
		else
			measured->gbit[kind] = gbit_of(meters, port->rx_queues);
	}
	free(meters);
	return team;
}

static struct playback playback_for(const struct options *options, const struct sample *sample,
				    enum run_kind kind)
{
	const uint64_t copies =
		kind == PROFILED ? 1 : min_u64(FRAMES_AT_ONCE / sample->frames + 1, MAX_COPIES);
	const uint64_t plays = min_u64(MAX_TIMED_FRAMES / sample->frames, MAX_TIMED_BYTES / sample->bytes);
	const uint64_t laps = kind == PROFILED ? 1 + plays / MAX_COPIES : 2 + plays / copies;
	return (struct playback){ options->capture, (unsigned)min_u64(laps, MAX_LAPS), (unsigned)copies };
}

static bool run_in_child(struct options options, const struct sample *sample, enum run_kind kind,
			 struct shared *shared)
{
	struct settings *settings = &options.config.settings;
	const struct playback playback = playback_for(&options, sample, kind);
	options.is_inline = options.port_count != 1;
	options.port_count = options.eal_count = 0;
	options.profile = kind == PROFILED;
	settings->worker_count = kind == TWO_WORKERS ? 2 : 1;
	settings->worker_spread = SPREAD_OUTER;
	settings->worker_cpus = "";
	settings->overflow_workers = 0;
	settings->checksums = CHECKSUMS_NONE; /* the laps change addresses, and a NIC would verify them */
	struct run run;
	struct rusage usage;
	if (!run_init(&run, &options, &shared->error) || !run_load_rules(&run, &shared->error))
		return false;
	getrusage(RUSAGE_SELF, &usage);
	shared->measured.rules_bytes = (uint64_t)usage.ru_maxrss * KIB;
	const unsigned queues = (unsigned)settings->worker_count;
	const struct port_config config = {
		.settings = settings, .pool = run.team.pool, .rx_queues = queues, .tx_queues = queues
	};
	return run_add_port(&run, memory_port_open(&playback, &config, &shared->error)) &&
	       play(&run, kind, &shared->measured, &shared->error);
}

static bool run_once(const struct options *options, const struct sample *sample, enum run_kind kind,
		     struct shared *shared)
{
	int status;
	error_set(&shared->error, "the measurement was cut short");
	const pid_t child = fork();
	if (!child) {
		/* The first has said all that there is to say about the rules. */
		const bool is_ready = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
				      (kind == ONE_WORKER || freopen("/dev/null", "w", stderr)) &&
				      dup2(STDERR_FILENO, STDOUT_FILENO) >= 0;
		_exit(!(is_ready && run_in_child(*options, sample, kind, shared)));
	}
	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool measure(struct measured *measured, const struct options *options, const struct sample *sample,
	     struct error *error)
{
	struct shared *shared =
		mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		heap_exhausted();
	cpu_set_t allowed;
	const bool has_two = sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) > 1;
	const bool good = run_once(options, sample, ONE_WORKER, shared) &&
			  (!has_two || run_once(options, sample, TWO_WORKERS, shared)) &&
			  run_once(options, sample, PROFILED, shared);
	*measured = shared->measured;
	*error = shared->error;
	munmap(shared, sizeof *shared);
	return good &&
	       (measured->gbit[0] > 0 || error_set(error, "%s is too short to time", options->capture));
}
