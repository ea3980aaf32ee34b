/* The one table of what each key of a suricata.yaml means to weir. */
#pragma once

#include "control/config/suricata/translation.h"

/* Whether Suricata has such a key. A file may hold others too, but --set may not. */
bool suricata_knows(const char *path);
/* Sets what the keys stand for. Call it once, after the files and before weir's own flags. */
bool suricata_translate(struct translation *translation);
/* Why a key that had no effect has none; NULL if weir does not know it. */
const char *suricata_why_ignored(const char *path);
