#include "control/commands/status.h"

#include <unistd.h>

#include "control/allowed.h"
#include "control/candidate.h"
#include "control/commands/datasets.h"
#include "control/metrics.h"
#include "control/reload.h"

enum { MAX_NAME_BYTES = 128 };

/* A dotted name becomes nested objects, as in Suricata. */
static void nest(json_t *object, const char *name, uint64_t value)
{
	for (const char *dot; (dot = strchr(name, '.')); name = dot + 1) {
		size_t len = (size_t)(dot - name);
		if (!json_is_object(json_object_getn(object, name, len)))
			json_object_setn_new(object, name, len, json_object());
		object = json_object_getn(object, name, len);
	}
	json_object_set_new(object, name, json_integer((json_int_t)value));
}

static json_t *nested(const struct counters *counters)
{
	json_t *object = json_object();
	for (enum counter id = 0; id < COUNTERS; id++)
		nest(object, counter_table[id].name, counter_read(counters, id));
	return object;
}

bool command_dump_counters(struct call *call)
{
	const struct run *run = call->run;
	struct counters total = { 0 };
	team_measure(run->workers);
	run_add_counters(run, &total);
	json_t *threads = json_object();
	for (unsigned i = 0; i < team_size(run->team.settings); i++) {
		char name[MAX_NAME_BYTES];
		snprintf(name, sizeof name, "W#%02u", i + 1);
		json_object_set_new(threads, name, nested(team_counters(run->workers, i)));
	}
	call->result = nested(&total);
	json_object_set_new(call->result, "uptime", json_integer((json_int_t)run_seconds(run)));
	json_object_set_new(call->result, "threads", threads);
	return true;
}

bool command_metrics(struct call *call)
{
	metrics_print(call->run, call->out);
	return true;
}

static json_t *describe_port(const struct run *run, unsigned index)
{
	static const char *const states[] = {
		[LINK_UP] = "up", [LINK_DOWN] = "down", [LINK_HELD] = "held down"
	};
	struct port_traffic traffic = team_port_traffic(run->workers, index);
	return json_pack("{so ss ss sI sI sI sI sI}", "name", command_text(run->options->ports[index]),
			 "driver", run->team.ports[index]->driver, "link", states[run->links.state[index]],
			 "pkts", (json_int_t)traffic.received, "drop", (json_int_t)traffic.missed, "bytes",
			 (json_int_t)traffic.received_bytes, "sent", (json_int_t)traffic.sent, "blocked",
			 (json_int_t)traffic.dropped);
}

static json_t *describe_rules(const struct run *run)
{
	const struct rule_list *list = ruleset_rules(run->ruleset);
	const struct reload_state *state = reload_state(run->reload);
	return json_pack("{sI sI sI ss sI sb so*}", "loaded", (json_int_t)list->loaded, "refused",
			 (json_int_t)list->refused, "disabled", (json_int_t)list->disabled, "sha256",
			 list->digest, "since", (json_int_t)state->in_force_since, "reloading",
			 reload_is_busy(run->reload), "failure",
			 state->has_failed && !state->was_try ? command_text(state->failure.text) : NULL);
}

bool command_status(struct call *call)
{
	const struct run *run = call->run;
	team_measure(run->workers);
	json_t *ports = json_array();
	for (unsigned i = 0; i < run->team.port_count; i++)
		json_array_append_new(ports, describe_port(run, i));
	call->result =
		json_pack("{ss si sf ss si so so}", "version", WEIR_VERSION, "pid", (int)getpid(), "uptime",
			  run_seconds(run), "mode", run->options->is_inline ? "inline" : "passive", "workers",
			  (int)team_size(run->team.settings), "rules", describe_rules(run), "ports", ports);
	json_object_set_new(call->result, "datasets", datasets_describe(run));
	json_object_set_new(call->result, "allowed", allowed_describe(run));
	if (run->candidate)
		json_object_set_new(call->result, "trying",
				    json_pack("{so sI}", "candidate", command_text(run->candidate->name),
					      "since", (json_int_t)run->candidate->since));
	return true;
}

bool command_iface_list(struct call *call)
{
	const struct options *options = call->run->options;
	json_t *names = json_array();
	for (size_t i = 0; i < options->port_count; i++)
		json_array_append_new(names, command_text(options->ports[i]));
	call->result = json_pack("{sI so}", "count", (json_int_t)options->port_count, "ifaces", names);
	return true;
}

bool command_iface_stat(struct call *call)
{
	const struct run *run = call->run;
	team_measure(run->workers);
	for (unsigned i = 0; i < run->team.port_count; i++)
		if (strcmp(run->options->ports[i], call->argv[0]) == 0)
			call->result = describe_port(run, i);
	return call->result || error_set(call->error, "there is no port %s", call->argv[0]);
}
