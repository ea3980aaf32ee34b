/* What suricata-update and its kin ask of Suricata, answered in the forms that they parse. */
#pragma once

#include "control/config/config.h"

#define SURICATA_YAML "/etc/suricata/suricata.yaml"

/* -V */
void suricata_print_version(FILE *out);
/* --build-info */
void suricata_print_build_info(FILE *out);
/* --dump-config */
void suricata_print_config(const struct config *config, FILE *out);
