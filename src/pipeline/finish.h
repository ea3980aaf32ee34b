/* The last steps of the current flow's inspection. */
#pragma once

#include "pipeline/stages.h"

/* Decides whatever still waits, and ends its parser. */
void finish_rules(struct engine *engine);
/* Frees its storage. With `keeps_logged`, that stays if its later `flow` event will need it. */
void finish_storage(struct engine *engine, bool keeps_logged);
