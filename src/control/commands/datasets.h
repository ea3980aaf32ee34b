/* `weirctl dataset`, and the `dataset-*` commands of suricatasc. */
#pragma once

#include "control/commands/call.h"

command_fn command_dataset;
/* These take a set's name, its type and, but for the last two, an entry as Suricata's files have it. */
command_fn command_dataset_add, command_dataset_remove, command_dataset_lookup, command_dataset_clear,
	command_dataset_dump;

/* Each set's size, age and hits. */
json_t *datasets_describe(const struct run *run);
