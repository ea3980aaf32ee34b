/* A conversation with a running weir, over its control socket. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/error.h"

struct client {
	int descriptor;
	FILE *replies;
	json_t *report; /* that came with the last answer, good or bad; or NULL */
};

/* Call client_close() even if it fails. */
bool client_open(struct client *client, const char *path, struct error *error);
/* The reply's message, which the caller owns; NULL on failure. `words` ends with NULL, or is NULL. */
json_t *client_ask(struct client *client, const char *command, char *const *words, struct error *error);
void client_close(struct client *client);
