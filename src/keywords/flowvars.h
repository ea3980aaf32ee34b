/* Changing a flow's flowvars. Each call returns whether it did. */
#pragma once

#include "keywords/program.h"

bool flowvars_set(struct match *match, uint32_t bit, bool on);
/* False if the flow has no such flowint. */
bool flowvars_number(const struct flowvars *flowvars, uint32_t id, uint32_t *value);
bool flowvars_set_number(struct match *match, uint32_t id, uint32_t value);

/* For the next process. The first takes NULL too. */
void flowvars_save(const struct flowvars *flowvars, struct saver *saver);
void flowvars_restore(struct match *match, struct span *fields);
