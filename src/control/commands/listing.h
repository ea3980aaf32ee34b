/* Commands that list flows and rules. */
#pragma once

#include "control/commands/call.h"

command_fn command_flows, command_rules, command_failed_rules;
