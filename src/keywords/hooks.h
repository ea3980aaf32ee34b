/* Suricata 8's rule hooks, as in `alert tls:client_hello_done`: the point at which a rule is evaluated. */
#pragma once

#include "keywords/builder.h"

/* Has the rule wait for that point. Call it once the rule's `services` are set. */
bool hook_parse(struct builder *builder, const char *name);
