/* A conversation with a running weir, over its control socket. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "weir/error.h"

struct client {
	int descriptor;
	FILE *replies;
};

/* Call client_close() even if it fails. */
bool client_open(struct client *client, const char *path, struct error *error);
/* The reply's message, which the caller owns; NULL on failure. `words` ends with NULL, or is NULL. */
json_t *client_ask(struct client *client, const char *command, char *const *words, struct error *error);
void client_close(struct client *client);
