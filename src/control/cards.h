/* A run's dealings with SmartNICs. */
#pragma once

#include "control/run_state.h"

/* Opens one of the ports that the options name, readied for what a card may do. */
struct port *cards_open_port(const struct run *run, size_t index, struct port_config config,
			     struct error *error);
/* Once the ports are open: says what they offer, and starts using it. */
bool cards_start(struct run *run, struct error *error);
/* Once the workers have finished. */
void cards_stop(struct run *run, struct counters *total);
/* --probe-offload */
void cards_print_probe(const struct run *run, FILE *out);
