/* Commands that tell how the run is doing. */
#pragma once

#include "control/commands/call.h"

command_fn command_status, command_dump_counters, command_iface_list, command_iface_stat, command_metrics;
