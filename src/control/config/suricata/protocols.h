/* Suricata's `app-layer.protocols`: which are enabled, and their `detection-ports`. */
#pragma once

#include "control/config/suricata/translation.h"

bool protocols_translate(struct translation *translation, struct key *protocols_section);
