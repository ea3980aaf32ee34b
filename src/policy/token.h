/* What the walker does for `token` nodes, beside their passes. */
#pragma once

#include "policy/walker.h"

/* Whether a packet that is about to go out could finish a match that neither weir has seen whole. */
bool token_is_wanting(const struct ticket *ticket);
/* Once the packet has its verdict. */
void token_sign(struct walker *walker, struct ticket *ticket);
