/* The address and port lists of rule headers, and the variables that they name. */
#pragma once

#include "base/dictionary.h"
#include "keywords/rule.h"

struct sets {
	struct pool *pool;
	struct dictionary variables;
	struct dictionary scoped; /* variables that hide those until the next scope */
	bool has_scope;
	struct dictionary by_text[2];	/* of addresses, then ports; emptied when a variable changes */
	struct dictionary by_ranges[2]; /* makes equal sets one object */
};

/* Presets the usual variables. Sets are allocated in `pool`. */
void sets_init(struct sets *sets, struct pool *pool);
void sets_each_preset(void (*visit)(void *user, const char *name, const char *value), void *user);
void sets_fini(struct sets *sets);
void sets_variable(struct sets *sets, const char *name, const char *value, const char *origin);
/* Variables set from here on last until this is called again. */
void sets_begin_scope(struct sets *sets);
/* NULL if it is not set. */
const char *sets_variable_value(const struct sets *sets, struct span name);

bool sets_addresses(struct sets *sets, struct span text, const struct address_set **set, struct error *error);
bool sets_ports(struct sets *sets, struct span text, const struct port_set **set, struct error *error);
