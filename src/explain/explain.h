/* --explain: follows one rule through a capture, and says for each flow why it fired or where it stopped. */
#pragma once

#include "pipeline/engine.h"

struct explanation;

/* `which` is SID or GID:SID. Fails, saying why, if that rule is not in force. */
struct explanation *explanation_create(const struct ruleset *ruleset, const char *which, struct error *error);
/* Give it to the one engine, which must then be attached. */
struct tracer *explanation_tracer(struct explanation *explanation);
void explanation_attach(struct explanation *explanation, struct engine *engine);
void explanation_print(const struct explanation *explanation, FILE *out);
void explanation_destroy(struct explanation *explanation);
