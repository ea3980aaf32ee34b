/* What each `classtype` stands for. */
#pragma once

#include "keywords/builder.h"

void classes_preset(struct builder_shared *shared);
/* Reads what follows "config classification:", which is "name,description,priority". */
bool classes_add(struct builder_shared *shared, char *text, struct error *error);
