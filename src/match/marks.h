/* Changing a flow's marks. Each call returns whether it did. */
#pragma once

#include "match/program.h"

bool marks_set(struct match *match, uint32_t bit, bool on);
/* False if the flow has no such flowint. */
bool marks_number(const struct marks *marks, uint32_t id, uint32_t *value);
bool marks_set_number(struct match *match, uint32_t id, uint32_t value);
