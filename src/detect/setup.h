/* The memory that detection needs. Load time only. */
#pragma once

#include "detect/detect.h"

/* Its pointers to the other stages must be set. */
void detect_init(struct detect *detect);
void detect_fini(struct detect *detect);

void detect_scratch_init(struct detect_scratch *scratch, const struct ruleset *ruleset);
void detect_scratch_fini(struct detect_scratch *scratch);
