/* --explain: follows one rule through a capture, and says for each flow why it fired or where it stopped. */
#pragma once

#include "pipeline/engine.h"

struct explanation;

/* `which` is SID or GID:SID, and `flows` the argument of --flow, or NULL. Fails, saying why, if that rule is
 * not in force. */
struct explanation *explanation_create(const struct ruleset *ruleset, const char *which, const char *flows,
				       struct error *error);
/* Give it to the one engine, which must then be attached. */
struct tracer *explanation_tracer(struct explanation *explanation);
void explanation_attach(struct explanation *explanation, struct engine *engine);
void explanation_print(const struct explanation *explanation, bool as_json, FILE *out);
void explanation_destroy(struct explanation *explanation);
