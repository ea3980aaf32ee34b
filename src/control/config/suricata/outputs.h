/* Suricata's `outputs`. */
#pragma once

#include "control/config/suricata/translation.h"

bool outputs_translate(struct translation *translation, struct key *outputs);
