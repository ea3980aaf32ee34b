/* What the control socket can be asked. A command is a handler and a row in table.c. */
#pragma once

#include "control/commands/call.h"

bool command_run(const char *name, struct call *call);
