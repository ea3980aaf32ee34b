/* One request on the control socket, as a command's handler sees it. */
#pragma once

#include <jansson.h>

#include "control/run_state.h"

/* One request, handled on the main thread. */
struct call {
	struct run *run;
	size_t argc;
	const char **argv;	    /* the words after the command's name */
	FILE *out;		    /* the answer as text */
	json_t *result;		    /* or as JSON, which the caller takes */
	unsigned long awaited_load; /* if set, the answer is how that load ends; see reload_request() */
	bool awaits_upgrade;	    /* the answer is how that ends */
	struct error *error;
};

typedef bool command_fn(struct call *call);

/* A JSON string. Text that is not UTF-8 has its high bytes replaced. */
json_t *command_text(const char *text);
/* Reads the optional count that is the call's first word, and takes it off. */
bool command_take_count(struct call *call, size_t *count);
