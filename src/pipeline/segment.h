/* A TCP segment that is not simply the next: what must be weighed before and after its stream takes it. */
#pragma once

#include "pipeline/stages.h"

void segment_take(struct engine *engine);
