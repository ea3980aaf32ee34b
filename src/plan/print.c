#include "plan/print.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"

enum { HUGEPAGE_MIB = 2, MAX_MACHINES = 1024 };
/* Rules that cost less than this together are not worth naming. */
static const double COSTLY_SHARE = 0.1;

static void print_measured(const struct problem *problem, const char *lead, FILE *out)
{
#define STAGE_NAME(name) #name,
	static const char *const stages[] = { STAGES(STAGE_NAME) };
	const struct measured *measured = &problem->measured;
	fprintf(out, "%sMeasured here, from memory: %.2f Gbit/s with one worker", lead, measured->gbit[0]);
	if (measured->gbit[1] > 0)
		fprintf(out, ", %.2f with two", measured->gbit[1]);
	fprintf(out, ".\n%sWhere the time goes:", lead);
	for (size_t stage = 0; stage < STAGE_COUNT; stage++)
		fprintf(out, " %s %.0f%%%s", stages[stage], PERCENT * measured->stage_shares[stage],
			stage + 1 < STAGE_COUNT ? "," : ".\n");
	double share = 0;
	for (size_t i = 0; i < COSTLY_RULES; i++)
		share += measured->costly_rules[i].share;
	if (share < COSTLY_SHARE)
		return;
	fprintf(out, "%sThe costliest rules:", lead);
	for (size_t i = 0; i < COSTLY_RULES && measured->costly_rules[i].share > 0; i++)
		fprintf(out, "%s sid %" PRIu32 " takes %.0f%%", i ? "," : "", measured->costly_rules[i].sid,
			PERCENT * measured->costly_rules[i].share);
	fputs(".\n", out);
}

/* JSON's strings are YAML's too. */
static void print_paths(const char *key, const char *const *paths, size_t count, FILE *out)
{
	json_t *list = json_array();
	for (size_t i = 0; i < count; i++) {
		char *whole = realpath(paths[i], NULL);
		json_array_append_new(list, json_string(whole ? whole : paths[i]));
		free(whole);
	}
	if (count) {
		fprintf(out, "%s: ", key);
		json_dumpf(list, out, 0);
		fputc('\n', out);
	}
	json_decref(list);
}

static void print_ports(const struct machine *machine, FILE *out)
{
	if (machine->nic.named)
		fputs("port:\n", out);
	for (unsigned side = 0; side < min_u64(machine->nic.named, PAIR_PORTS); side++) {
		fprintf(out, "  %s: \"", side ? "second" : "first");
		for (unsigned i = side; i < machine->nic.named; i += PAIR_PORTS)
			fprintf(out, "%s%s", i > side ? " " : "", machine->nic.addresses[i]);
		fputs("\"\n", out);
	}
}

static void print_workers(const struct problem *problem, const struct placement *placement, FILE *out)
{
	const struct machine *machine = &problem->machine;
	const unsigned size = placement->workers + placement->overflow_workers;
	fprintf(out,
		"\n# The busiest worker gets %.0f%% of the traffic, and is full at %.1f Gbit/s. Receive "
		"queues a port: %u.\n",
		PERCENT * placement->busiest_share, placement->gbit, placement->queues);
	if (placement->spreads_by_ports)
		fprintf(out,
			"# Spreading by addresses would take more workers: one pair of hosts has %.0f%% of "
			"the traffic.\n",
			PERCENT * problem->sample.busiest_pair_share);
	fputs("# Each has a physical core of its own, near the NIC.\n", out);
	fprintf(out, "workers:\n  count: %u\n  spread: %s\n  cpus: \"", placement->workers,
		placement->spreads_by_ports ? "ports" : "outer");
	for (unsigned i = 0; i < size; i++)
		fprintf(out, "%s%u", i ? "," : "", machine->cpus[(i + 1) % machine->cpu_count]);
	fputs("\"\n", out);
	if (placement->overflow_workers)
		fputs("# The load is uneven, so a spare worker takes new flows from one that falls behind.\n",
		      out);
	fprintf(out, "overflow:\n  workers: %u\n", placement->overflow_workers);
}

static void print_memory(const struct problem *problem, const struct placement *placement, FILE *out)
{
	fprintf(out,
		"\n# For each worker. With tables, packet buffers and rules, weir may take %.1f of the "
		"machine's %.1f GiB.\n",
		(double)placement->total_memory / GIB, (double)problem->machine.memory / GIB);
	fprintf(out, "memory: %" PRIu64 "mb\nflow:\n  capacity: %" PRIu64 "\n", placement->memory / MIB,
		placement->flows);
	fprintf(out,
		"# Hugepages: echo %" PRIu64
		" > /sys/devices/system/node/node%ld/hugepages/hugepages-2048kB/nr_hugepages\n",
		/* An upgrade runs two weirs for a moment. */
		2 * (placement->hugepage_mib / HUGEPAGE_MIB + 1),
		problem->machine.numa_node < 0 ? 0 : problem->machine.numa_node);
}

void print_configuration(const struct problem *problem, const struct placement *placement, FILE *out)
{
	const struct options *options = problem->options;
	const struct machine *machine = &problem->machine;
	fprintf(out,
		"# A plan for %g Gbit/s, both directions together, with %" PRIu64
		"%% of headroom, on %s machine with %u cores.\n",
		problem->gbit, options->config.settings.plan_headroom,
		machine->is_described ? "a described" : "this", machine->cpu_count);
	print_measured(problem, "# ", out);
	if (placement->workers > 2 || machine->is_described)
		fputs("# The rest is extrapolation.\n", out);
	print_paths("include", options->config_paths, options->config_path_count, out);
	print_paths("rule-files", options->rule_paths, options->rule_path_count, out);
	print_ports(machine, out);
	print_workers(problem, placement, out);
	print_memory(problem, placement, out);
	if (machine_can_offload(machine))
		fprintf(out,
			"\n# The card can take blocked and passed flows. `encrypted: yes` would also give it "
			"%.0f%% of the bytes,\n"
			"# uninspected. The plan counts on neither.\noffload:\n  backend: auto\n",
			PERCENT * problem->measured.encrypted_share);
}

static void print_hosts(const struct sample_flow *flow, bool with_ports, FILE *out)
{
	for (unsigned end = 0; end < 2; end++) {
		struct text text = { 0 };
		text_address(&text, flow->hosts[end],
			     flow->hosts[end] >> 32 == ADDRESS_V4_BASE >> 32 ? 4 : 6);
		fprintf(out, "%s%.*s", end ? " and " : "", (int)text.len, text.data);
		text_fini(&text);
		if (with_ports)
			fprintf(out, " port %u", flow->ports[end]);
	}
}

/* False if no one flow or pair of hosts is too much by itself. Those cannot be spread over machines either.
 */
static bool print_indivisible(const struct problem *problem, const struct placement *fastest, FILE *out)
{
	const struct sample *sample = &problem->sample;
	const double wanted = solve_with_headroom(problem, problem->gbit),
		     core = solve_worker_gbit(problem, 1);
	const bool is_flow = wanted * sample->busiest_flow->share > core;
	const double pair_most = fmax(core, fmin(solve_hand_over_gbit(problem), core * fastest->workers));
	const double share = is_flow ? sample->busiest_flow->share : sample->busiest_pair_share;
	if (!is_flow && wanted * share <= pair_most)
		return false;
	fprintf(out, "The bottleneck is one %s, between ", is_flow ? "flow" : "pair of hosts");
	print_hosts(is_flow ? sample->busiest_flow : sample->busiest_pair, is_flow, out);
	fprintf(out,
		".\nIt has %.0f%% of the traffic, or %.1f Gbit/s with the headroom, and %s takes %.1f.\nNo "
		"number of such machines would do.\n",
		PERCENT * share, wanted * share, is_flow ? "a core" : "one machine",
		is_flow ? core : pair_most);
	return true;
}

void print_shortfall(const struct problem *problem, const struct placement *fastest, FILE *out)
{
	const struct machine *machine = &problem->machine;
	print_measured(problem, "", out);
	if (print_indivisible(problem, fastest, out))
		return;
	if (fastest->bottleneck == BOTTLENECK_NIC)
		fprintf(out, "The bottleneck is the NIC: %u ports of %g Gbit/s.\n", machine->nic.ports,
			machine->nic.gbit);
	else if (fastest->bottleneck == BOTTLENECK_MEMORY)
		fprintf(out,
			"The bottleneck is memory: %" PRIu64
			" flows a worker take %.1f GiB in all, and there are %.1f.\n",
			fastest->flows, (double)fastest->total_memory / GIB, (double)machine->memory / GIB);
	else
		fprintf(out,
			"The bottleneck is the cores: of %u, one is left to the system, and the workers are "
			"full at %.1f Gbit/s.\n",
			machine->cpu_count, fastest->gbit);
	unsigned machines = 2;
	for (struct placement share;
	     machines <= MAX_MACHINES && !solve(problem, problem->gbit / machines, &share);)
		machines += 1 + machines / 32;
	if (machines <= MAX_MACHINES)
		fprintf(out, "%u such machines would do.\n", machines);
	else
		fprintf(out, "Even %d such machines would not do.\n", MAX_MACHINES);
}
