/* A whole run, on the main lcore: sets everything up, watches over the workers, and reports. */
#pragma once

#include "control/run_state.h"

/* Starts DPDK and makes the pool. Call run_fini() even if it fails. */
bool run_init(struct run *run, const struct options *options, struct error *error);
/* Opens the capture or the ports that the options name. */
bool run_open_ports(struct run *run, struct error *error);
/* Takes a port of the caller's own making instead. False if it is NULL. */
bool run_add_port(struct run *run, struct port *port);
bool run_load_rules(struct run *run, struct error *error);
/* Runs until the traffic ends or a signal comes, closes the ports, and prints the summary. */
bool run_traffic(struct run *run, struct error *error);
void run_fini(struct run *run);
