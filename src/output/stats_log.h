/* Suricata's stats.log: a table of the counters that are not zero. */
#pragma once

#include "output/format.h"

void stats_log_format(struct text *text, const struct stats *stats);
