#include "control/cards.h"
#include "port/open.h"

struct port *cards_open_port(const struct run *run, size_t index, struct port_config config,
			     struct error *error)
{
	const struct options *options = run->options;
	const struct settings *settings = config.settings;
	if (strcmp(options->ports[index], PIGASUS_PORT_NAME) == 0)
		return pigasus_open(&config, run->ruleset ? ruleset_rules(run->ruleset) : NULL, error);
	bool may_hairpin =
		settings->offload_backend != OFFLOAD_NONE &&
		(settings->offload_forward == FORWARD_AUTO || settings->offload_forward == FORWARD_HAIRPIN);
	if (may_hairpin && (options->is_inline || options->task == TASK_PROBE_OFFLOAD))
		config.hairpin_peer = options->ports[port_peer((unsigned)index, options->port_count)];
	return port_open(options->ports[index], &config, error);
}

static struct offload_config describe(const struct run *run)
{
	return (struct offload_config){ .settings = run->team.settings,
					.ports = run->team.ports,
					.port_names = run->options->ports,
					.port_count = run->team.port_count,
					.workers = team_size(run->team.settings),
					.has_bpf_filter = run->team.filter };
}

bool cards_start(struct run *run, struct error *error)
{
	struct offload_config config = describe(run);
	if (!offload_start(&config, stdout, &run->team.offload, error))
		return false;
	team_reset_offload(run->team.offload, run->team.policy);
	return true;
}

void cards_stop(struct run *run, struct counters *total)
{
	offload_add_counters(run->team.offload, total);
	offload_stop(run->team.offload);
	run->team.offload = NULL;
}

void cards_print_probe(const struct run *run, FILE *out)
{
	struct offload_config config = describe(run);
	offload_print_probe(&config, out);
}
