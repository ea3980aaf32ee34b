#include "control/commands/table.h"

#include "control/commands/changes.h"
#include "control/commands/datasets.h"
#include "control/commands/listing.h"
#include "control/commands/policy.h"
#include "control/commands/status.h"
#include "control/reload.h"
#include "control/upgrade/handover.h"

enum { ANY_NUMBER = 64 };

static bool done(struct call *call)
{
	fputs("done", call->out);
	return true;
}

static bool reload(struct call *call)
{
	if (call->argc && strcmp(call->argv[0], "--force") != 0)
		return error_set(call->error, "usage: reload [--force]");
	call->awaited_load = reload_request(call->run->reload, call->argc ? RELOAD_FORCED : RELOAD_ALWAYS);
	return true;
}

static bool reload_later(struct call *call)
{
	reload_request(call->run->reload, RELOAD_ALWAYS);
	return done(call);
}

static bool reload_time(struct call *call)
{
	char text[sizeof "2016-07-13T22:42:07.000000+0000"];
	strftime(text, sizeof text, "%FT%T.000000+0000",
		 gmtime_r(&reload_state(call->run->reload)->in_force_since, &(struct tm){ 0 }));
	call->result = json_pack("[{si ss}]", "id", 0, "last_reload", text);
	return true;
}

static bool ruleset_stats(struct call *call)
{
	const struct rule_list *list = ruleset_rules(call->run->ruleset);
	call->result = json_pack("[{si sI sI sI}]", "id", 0, "rules_loaded", (json_int_t)list->loaded,
				 "rules_failed", (json_int_t)list->refused, "rules_skipped",
				 (json_int_t)list->disabled);
	return true;
}

static bool reopen_logs(struct call *call)
{
	output_reopen(call->run->team.output);
	return done(call);
}

static bool shut_down(struct call *call)
{
	run_stop(call->run);
	return done(call);
}

static bool upgrade(struct call *call)
{
	return call->awaits_upgrade = handover_request(call->run, call->error);
}

static bool version(struct call *call)
{
	fputs(WEIR_VERSION, call->out);
	return true;
}

static bool uptime(struct call *call)
{
	call->result = json_integer((json_int_t)run_seconds(call->run));
	return true;
}

static command_fn help, list_commands;

static const struct command {
	const char *name;
	const char *arguments; /* words; those in brackets are optional, and ... allows more */
	const char *help;      /* NULL for one that is there for Suricata's clients */
	command_fn *handler;
} commands[] = {
	{ "status", "", "the rules in force, the ports and the workers", command_status },
	{ "flows", "[COUNT] [ADDRESS]", "the largest open flows", command_flows },
	{ "rules", "[COUNT]", "the rules that were evaluated most since they were loaded", command_rules },
	{ "metrics", "", "the counters, as Prometheus reads them", command_metrics },
	{ "reload", "[--force]", "load the rules and lists again, and say what has changed", reload },
	{ "try", "PATH [ARGUMENT...]", "run other rules beside those in force; or --report, or --stop",
	  command_try },
	{ "promote", "[--force]", "put the rules that are being tried in force", command_promote },
	{ "rollback", "", "restore the rules from before the last promote", command_rollback },
	{ "why", "ADDRESS [ARGUMENT...]", "a host's latest blocked and paced flows", command_why },
	{ "allow", "ADDRESS [ARGUMENT...]", "exempt a host for a while, and unblock its flows",
	  command_allow },
	{ "policy", "ACTION [ARGUMENT...]", "show, set-init, remove-init, set-node or remove-node",
	  command_policy },
	{ "dataset", "ACTION [ARGUMENT...]", "reload, add, remove, lookup, clear or save", command_dataset },
	{ "ruleset-failed-rules", "", "the rules that were refused, and why", command_failed_rules },
	{ "reopen-log-files", "", "open the logs afresh, after rotation", reopen_logs },
	{ "upgrade", "", "start the installed weir anew, and hand it the ports and the flows", upgrade },
	{ "shutdown", "", "stop, as on SIGTERM", shut_down },
	{ "help", "", "this list", help },

	{ "command-list", "", NULL, list_commands },
	{ "dataset-add", "NAME TYPE ENTRY", NULL, command_dataset_add },
	{ "dataset-add-json", "NAME TYPE ENTRY JSON", NULL, command_dataset_add },
	{ "dataset-clear", "NAME TYPE", NULL, command_dataset_clear },
	{ "dataset-dump", "", NULL, command_dataset_dump },
	{ "dataset-lookup", "NAME TYPE ENTRY", NULL, command_dataset_lookup },
	{ "dataset-remove", "NAME TYPE ENTRY", NULL, command_dataset_remove },
	{ "dump-counters", "", NULL, command_dump_counters },
	{ "iface-list", "", NULL, command_iface_list },
	{ "iface-stat", "PORT", NULL, command_iface_stat },
	{ "reload-rules", "", NULL, reload },
	{ "ruleset-reload-rules", "", NULL, reload },
	{ "ruleset-reload-nonblocking", "", NULL, reload_later },
	{ "ruleset-reload-time", "", NULL, reload_time },
	{ "ruleset-stats", "", NULL, ruleset_stats },
	{ "uptime", "", NULL, uptime },
	{ "version", "", NULL, version },
};

static bool help(struct call *call)
{
	enum { USAGE_WIDTH = 30 };
	for (const struct command *command = commands; command < commands + COUNT_OF(commands); command++)
		if (command->help)
			fprintf(call->out, "%s %-*s %s\n", command->name,
				USAGE_WIDTH - (int)strlen(command->name), command->arguments, command->help);
	return true;
}

static bool list_commands(struct call *call)
{
	json_t *names = json_array();
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		json_array_append_new(names, json_string(commands[i].name));
	call->result = json_pack("{sI so}", "count", (json_int_t)COUNT_OF(commands), "commands", names);
	return true;
}

static bool takes(const struct command *command, size_t count)
{
	size_t least = 0, most = strstr(command->arguments, "...") ? ANY_NUMBER : 0;
	for (const char *word = command->arguments; *word; word += strspn(word, " ")) {
		least += *word != '[';
		most++;
		word += strcspn(word, " ");
	}
	return least <= count && count <= most;
}

bool command_run(const char *name, struct call *call)
{
	for (const struct command *command = commands; command < commands + COUNT_OF(commands); command++) {
		if (strcmp(command->name, name) != 0)
			continue;
		return takes(command, call->argc)
			       ? command->handler(call)
			       : error_set(call->error, "usage: %s %s", name, command->arguments);
	}
	return error_set(call->error, "unknown command '%s'; `help` lists them", name);
}
