/*
 * --plan: the cheapest placement that inspects a rate of some traffic.
 *
 *     sample.c    how the traffic divides among hosts and flows
 *     measure.c   what the real workers make of it, from memory
 *     machine.c   the cores, memory and NIC
 *     solve.c     tries each placement, cheapest first
 *     print.c     the configuration, or what stands in the way
 */
#pragma once

#include "control/config/options.h"

bool plan_run(const struct options *options, struct error *error);
