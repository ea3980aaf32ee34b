/* Configuration files in YAML: weir's own, or a whole suricata.yaml. */
#pragma once

#include "control/config/config.h"

bool config_load(struct config *config, const char *path, struct error *error);
/* For --include: after a file of Suricata's, this one is taken to be Suricata's too. */
bool config_include(struct config *config, const char *path, struct error *error);
