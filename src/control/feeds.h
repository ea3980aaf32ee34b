/* The datasets of a run: keeping them fresh, and saving them. All on the main thread. */
#pragma once

#include "control/run_state.h"
#include "datasets/catalog.h"

const struct catalog *feeds_catalog(const struct run *run);
struct set_readers feeds_readers(struct run *run);

/* Reads one set's files again, and says in `report` how that went. */
bool feeds_reload(struct run *run, struct dataset *set, bool is_forced, FILE *report, struct error *error);
/* The same for each set whose files have changed. */
void feeds_refresh(struct run *run, bool is_forced, FILE *report);
/* Call it every so often. */
void feeds_tend(struct run *run);
bool feeds_save(const struct run *run, struct error *error);

/* False if the lists differ in their sets, or have a GeoIP database, which may have been updated. */
bool feeds_are_same(const struct rule_list *a, const struct rule_list *b);
/* Saves the sets that `list` no longer has. */
void feeds_retire(const struct rule_list *old, const struct rule_list *list);
