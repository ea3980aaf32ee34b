/* Rules that take two to run (enum rule_part). Each part is built from the whole text, and then cut down. */
#pragma once

#include "keywords/builder.h"

/* Call it after the last option. */
bool parts_settle(struct builder *builder);
