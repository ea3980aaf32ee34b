/* Suricata's IP reputation files. Each category that a rule names becomes a dataset of addresses. */
#pragma once

#include "datasets/definition.h"

/* The definition's text lies in `pool`. */
bool reputation_define(const struct settings *settings, const char *category, struct pool *pool,
		       struct set_definition *definition, struct error *error);
