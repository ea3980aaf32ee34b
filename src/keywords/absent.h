/* `absent`: the message lacks the sticky buffer. */
#pragma once

#include "keywords/builder.h"

/* The same buffer, whose chain holds if the message lacks it. */
const struct source *absent_source(struct builder *builder, const struct source *source);
