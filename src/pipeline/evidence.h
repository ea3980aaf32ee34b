/* Why a rule has blocked a flow, taken from what the engine holds anyway. Clean traffic never comes here. */
#pragma once

#include "pipeline/stages.h"

/* From the heap. */
struct last_match *last_match_create(void);

/* At a match that may drop, while its buffers are still there. */
void evidence_note_match(struct engine *engine, const struct rule *rule);
/* Once `verdict.blocker` has dropped the packet, and before the flow's state is freed. */
void evidence_keep(struct engine *engine);
