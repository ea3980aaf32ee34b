/* Changes that a site makes to rules without editing them. They are read first, and applied last. */
#pragma once

#include "keywords/rule.h"
#include "rules/dictionary.h"
#include "rules/statement.h"

struct rule_loader;

/* What a setting does to the rules that it lists. */
enum change { CHANGE_ENABLE, CHANGE_DISABLE, CHANGE_ALERT, CHANGE_DROP, CHANGES };

struct tuning {
	struct selector **selectors;
	size_t selector_count;
	struct selector_index *indexes[CHANGES]; /* NULL for an empty list */
	struct threshold_line *lines;
	size_t line_count;
	struct dictionary scopes; /* by gen_id and sig_id */
};

/* tuning.c */

/* Takes a line without its comment. `origin` is "file:line", and lasts as long as the loader. */
typedef bool tuning_line_fn(struct rule_loader *loader, char *line, const char *origin, void *user,
			    struct error *error);

bool tuning_read_lines(struct rule_loader *loader, const char *path, tuning_line_fn *take, void *user,
		       struct error *error);
/* Overwrites the # before each rule that is to be turned on. */
void tuning_uncomment(struct rule_loader *loader, const char *file, char *text, size_t len);
/* Call it once the states files have had their say. */
void tuning_apply(struct rule_loader *loader);
void tuning_fini(struct tuning *tuning);

/* selectors.c */

/* A rule named by its sid outranks one named in bulk. */
enum rank { RANK_NONE, RANK_BULK, RANK_SID };

bool selectors_parse(struct rule_loader *loader, enum change change, const char *list, struct error *error);
/* Reads only the rule's gid, sid, classtype, metadata and file. */
enum rank selectors_rank(struct tuning *tuning, enum change change, const struct rule *rule);
bool selectors_exist(const struct tuning *tuning, enum change change);
void selectors_report_unused(struct rule_loader *loader);
void selectors_fini(struct tuning *tuning);

/* threshold_file.c */

bool threshold_file_read(struct rule_loader *loader, const char *path, struct error *error);

/* threshold_scopes.c */

/* Call it once every line is read. */
void threshold_scopes_index(struct rule_loader *loader);
void threshold_scopes_apply(struct rule_loader *loader, struct rule *rule);
void threshold_scopes_report_unused(struct rule_loader *loader);
