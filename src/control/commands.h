/* What the control socket can be asked. A command is a handler and a row in commands.c. */
#pragma once

#include <jansson.h>

#include "control/run.h"

/* One request, handled on the main thread. */
struct call {
	struct run *run;
	size_t argc;
	const char **argv;	    /* the words after the command's name */
	FILE *out;		    /* the answer as text */
	json_t *result;		    /* or as JSON, which the caller takes */
	unsigned long awaited_load; /* if set, the answer is how that load ends; see reload_request() */
	struct error *error;
};

typedef bool command_fn(struct call *call);

bool command_run(const char *name, struct call *call);

/* A JSON string. Text that is not UTF-8 has its high bytes replaced. */
json_t *command_text(const char *text);
/* Reads the optional count that is the call's first word, and takes it off. */
bool command_take_count(struct call *call, size_t *count);

/* status.c */
command_fn command_status, command_dump_counters, command_iface_list, command_iface_stat, command_metrics;
/* listing.c */
command_fn command_flows, command_rules, command_failed_rules;
/* policy_commands.c */
command_fn command_policy;
