#include "control/run_state.h"

#include <systemd/sd-daemon.h>
#include <time.h>

static double seconds_now(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void run_start_clock(struct run *run)
{
	run->started_s = seconds_now();
}

double run_seconds(const struct run *run)
{
	return seconds_now() - run->started_s;
}

void run_stop(struct run *run)
{
	run->is_stopping = true;
	sd_notify(false, "STOPPING=1");
	output_hurry(run->team.output);
	team_stop(run->workers);
}

void run_add_counters(const struct run *run, struct counters *sum)
{
	team_add_counters(run->workers, sum);
	counters_add(sum, output_counters(run->team.output));
	counters_add(sum, &run->counters);
	offload_add_counters(run->team.offload, sum);
}

bool run_close_ports(struct run *run, struct counters *total)
{
	bool good = true, accountable = run->team.port_count;
	while (run->team.port_count) {
		struct port *port = run->team.ports[--run->team.port_count];
		accountable &= !port->keeps_frames;
		good &= port->ops->close(port);
	}
	if (accountable)
		counter_add(total, COUNTER_port_leaked, rte_mempool_in_use_count(run->team.pool));
	return good;
}
