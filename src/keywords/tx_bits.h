/* Bits that belong to one transaction of a flow: `xbits` with `track tx`, and what joins a `=>` rule's parts.
 */
#pragma once

#include "keywords/builder.h"

/* Has the rule set the bit, or require it. `kind` is as builder_state() takes it. */
bool tx_bit_add(struct builder *builder, char kind, const char *name, bool sets);
