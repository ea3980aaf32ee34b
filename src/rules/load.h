/* Reads rule files, and the files that tune them, into a rule list. */
#pragma once

#include "keywords/rule.h"

struct rule_loader;

/* Told of each rule that is skipped, as "file:line: sid N: reason". */
typedef void rule_report_fn(void *user, const char *text);

/* Starts with the usual variables and classifications preset. */
struct rule_loader *rule_loader_create(rule_report_fn *report, void *user);
void rule_loader_destroy(struct rule_loader *loader);
/* `origin` says where it was set, for messages. */
void rule_loader_variable(struct rule_loader *loader, const char *name, const char *value,
			  const char *origin);
/*
 * What is loaded from here on belongs to this node of a policy graph. A node has its own sids, flowbits and
 * states files, and its own variables on top of those set before the first node.
 */
void rule_loader_node(struct rule_loader *loader, uint16_t node);
/* Without this, each file's dialect is recognised. */
void rule_loader_dialect(struct rule_loader *loader, enum dialect dialect);
bool rule_loader_classifications(struct rule_loader *loader, const char *path, struct error *error);
/* Takes `threshold-file` and the `rules.` settings. Call it after the variables and before any rules. */
bool rule_loader_tuning(struct rule_loader *loader, const struct settings *settings, struct error *error);
/* Takes the settings for datasets. Unchanged sets are shared with `in_force`, which may be NULL. */
bool rule_loader_datasets(struct rule_loader *loader, const struct settings *settings,
			  const struct rule_list *in_force, struct error *error);
/* A rule file, a states file or a folder of them. False if a file cannot be read, or is of another kind. */
bool rule_loader_path(struct rule_loader *loader, const char *path, struct error *error);
/* Has the list keep a copy of the rule files, from which rule_loader_copy() loads the same rules later. */
void rule_loader_keep_copy(struct rule_loader *loader);
bool rule_loader_copy(struct rule_loader *loader, struct span copy, struct error *error);
void rule_loader_text(struct rule_loader *loader, const char *name, struct span text);
void rule_loader_text_in(struct rule_loader *loader, enum dialect dialect, const char *name,
			 struct span text);
/* Destroys the loader. */
struct rule_list *rule_loader_finish(struct rule_loader *loader);
void rule_list_destroy(struct rule_list *list);
