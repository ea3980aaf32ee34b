/* Tells the operator which keys of a suricata.yaml weir does not act on. */
#pragma once

#include "control/config/config.h"

size_t suricata_count_ignored(const struct config *config);
/* Each key with its value and place, grouped by the reason. */
void suricata_print_ignored(const struct config *config, FILE *out);
