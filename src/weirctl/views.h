/* Replies as a person reads them. */
#pragma once

#include "weirctl/client.h"

typedef void view_fn(json_t *message, FILE *out);

view_fn view_status, view_counters, view_flows, view_rules, view_failed_rules;
/* Replaces control characters, since text from a rule must not drive the terminal. */
void view_line(const char *text, FILE *out);
/* Text as it is, and anything else as JSON. */
view_fn view_plain;

/* Nested counters by their dotted names, if those start with `prefix`. The caller owns the result. */
json_t *counters_flatten(json_t *nested, const char *prefix);

/* A member that is missing or of another type gives 0, or "". */
double member_number(const json_t *object, const char *key);
const char *member_text(const json_t *object, const char *key);

/* top.c. Redraws until interrupted; without a terminal, prints one screen. */
bool top_run(struct client *client, double interval_s, struct error *error);
