/* `weirctl policy`: shows the graph in force, and changes it one entry at a time. */
#pragma once

#include "control/commands/call.h"

command_fn command_policy;
