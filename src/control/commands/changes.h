/* Changing rules without fear, and answering a complaint. */
#pragma once

#include "control/commands/call.h"

command_fn command_try, command_promote, command_rollback, command_why, command_allow;
