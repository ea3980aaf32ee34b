/* The counters in Prometheus's text format, and the HTTP server that gives them. All on the main thread. */
#pragma once

#include "control/run_state.h"

void metrics_print(struct run *run, FILE *out);

struct metrics_server;

struct metrics_server *metrics_listen(struct run *run, struct error *error);
/* Call metrics_serve() when this is readable, and every second or so to time clients out. */
int metrics_descriptor(struct metrics_server *server);
void metrics_serve(struct metrics_server *server);
void metrics_close(struct metrics_server *server);
