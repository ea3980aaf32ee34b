#include "plan/solve.h"

#include <limits.h>
#include <math.h>

#include "port/runtime.h"
#include "worker/team.h"

enum { MIN_FLOWS = 65536, MAX_FLOWS = 67108864, MEMORY_STEP_MIB = 256 };
/* A busiest worker this far above the mean is worth a spare one, which takes its new flows. */
static const double UNEVEN = 1.25;

double solve_worker_gbit(const struct problem *problem, unsigned workers)
{
	const double *gbit = problem->measured.gbit;
	/* Workers share caches and memory. More than two are taken to lose what two do. */
	return problem->machine.core_speed *
	       (workers > 1 && gbit[1] > 0 ? fmin(gbit[0], gbit[1] / 2) : gbit[0]);
}

double solve_hand_over_gbit(const struct problem *problem)
{
	/* Decoding a frame and passing it to another core are taken to cost as much again as forwarding it.
	 */
	return problem->machine.core_speed * problem->measured.forwarding_gbit / 2;
}

double solve_with_headroom(const struct problem *problem, double amount)
{
	return amount * (1 + (double)problem->options->config.settings.plan_headroom / PERCENT);
}

/* Sends each flow of the sample the way that worker/balance.c would. */
static void load_workers(const struct problem *problem, struct placement *placement)
{
	const unsigned workers = placement->workers;
	double inspected[MAX_WORKERS] = { 0 }, handed_on[MAX_WORKERS] = { 0 }, longest_s = 0;
	for (size_t i = 0; i < problem->sample.flow_count; i++) {
		const struct sample_flow *flow = &problem->sample.flows[i];
		const unsigned receiver = spread_worker(flow->hash, placement->queues);
		const bool skips_hosts = placement->spreads_by_ports && placement->queues == 1;
		const unsigned by_hosts = skips_hosts ? 0 : spread_worker(flow->hash, workers);
		const unsigned owner = placement->spreads_by_ports && !flow->is_kept
					       ? spread_ports_worker(flow->ports_hash, workers)
					       : by_hosts;
		handed_on[receiver] += receiver == by_hosts ? 0 : flow->share;
		handed_on[by_hosts] += by_hosts == owner ? 0 : flow->share;
		inspected[owner] += flow->share;
	}
	for (unsigned i = 0; i < workers; i++) {
		longest_s = fmax(longest_s, inspected[i] / solve_worker_gbit(problem, workers) +
						    handed_on[i] / solve_hand_over_gbit(problem));
		placement->busiest_share = fmax(placement->busiest_share, inspected[i]);
	}
	placement->gbit = 1 / longest_s;
}

static void size_memory(const struct problem *problem, double gbit, struct placement *placement)
{
	const struct sample *sample = &problem->sample;
	struct settings settings = problem->options->config.settings;
	/* A flow stays for its life and then a timeout. */
	const double flows_a_second =
		gbit * 1e9 / CHAR_BIT / (double)sample->bytes * (double)sample->flow_count;
	const double flows = flows_a_second *
			     (sample->mean_flow_s + (double)settings.flow_timeout_tcp_closed) *
			     placement->busiest_share;
	placement->flows = (uint64_t)solve_with_headroom(
		problem, fmax(flows, (double)max_u64(sample->flow_count, MIN_FLOWS)));
	/* Streams may take only part of `memory`, and pacing begins before that is full. */
	const double held = fmax((double)placement->flows * problem->measured.bytes_a_flow,
				 solve_with_headroom(problem, (double)problem->measured.most_memory));
	placement->memory = ((uint64_t)(2 * held) / (MEMORY_STEP_MIB * MIB) + 1) * MEMORY_STEP_MIB * MIB;

	settings.worker_count = placement->workers;
	settings.overflow_workers = placement->overflow_workers;
	placement->hugepage_mib = runtime_mebibytes(team_frames(&settings, problem->machine.nic.ports));
	/* A reload holds two rule sets. */
	placement->total_memory =
		team_size(&settings) * (placement->memory + placement->flows * flow_table_bytes_a_flow()) +
		placement->hugepage_mib * MIB + 2 * problem->measured.rules_bytes;
}

static enum bottleneck find_bottleneck(const struct problem *problem, double gbit,
				       const struct placement *placement)
{
	const struct machine *machine = &problem->machine;
	if (machine->nic.gbit > 0 && gbit > machine->nic.gbit * machine->nic.ports)
		return BOTTLENECK_NIC;
	if (placement->gbit < solve_with_headroom(problem, gbit))
		return BOTTLENECK_CORES;
	return placement->total_memory > machine->memory || placement->flows > MAX_FLOWS ? BOTTLENECK_MEMORY
											 : BOTTLENECK_NONE;
}

static struct placement place(const struct problem *problem, double gbit, unsigned workers, bool by_ports,
			      bool has_spare_core)
{
	struct placement placement = { .workers = workers,
				       .queues = (unsigned)min_u64(workers, problem->machine.nic.queues),
				       .spreads_by_ports = by_ports };
	load_workers(problem, &placement);
	/* It is of no use to a worker that keeps up with twice the rate. */
	placement.overflow_workers = has_spare_core && workers > 1 &&
				     placement.busiest_share * workers > UNEVEN && placement.gbit < 2 * gbit;
	size_memory(problem, gbit, &placement);
	placement.bottleneck = find_bottleneck(problem, gbit, &placement);
	return placement;
}

bool solve(const struct problem *problem, double gbit, struct placement *placement)
{
	const unsigned most = (unsigned)min_u64(max_u64(problem->machine.cpu_count, 2) - 1, MAX_WORKERS);
	*placement = (struct placement){ 0 };
	for (unsigned workers = 1; workers <= most; workers++) {
		for (unsigned by_ports = 0; by_ports <= (workers > 1); by_ports++) {
			struct placement next = place(problem, gbit, workers, by_ports, workers < most);
			if (next.bottleneck == BOTTLENECK_MEMORY)
				next = place(problem, gbit, workers, by_ports, false);
			if (!next.bottleneck || next.gbit > placement->gbit)
				*placement = next;
			if (!next.bottleneck)
				return true;
		}
	}
	return false;
}
