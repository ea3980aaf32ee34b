/* Replies as a person reads them. */
#pragma once

#include "views/text.h"
#include "weirctl/client.h"

view_fn view_status, view_counters, view_flows, view_rules, view_failed_rules, view_allow;
/* Text as it is, and anything else as JSON. */
view_fn view_plain;

/* Nested counters by their dotted names, if those start with `prefix`. The caller owns the result. */
json_t *counters_flatten(json_t *nested, const char *prefix);

/* top.c. Redraws until interrupted; without a terminal, prints one screen. */
bool top_run(struct client *client, double interval_s, struct error *error);
