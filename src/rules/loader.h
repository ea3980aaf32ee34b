/* The loader's state, and what its files call in one another. Other folders use rules/load.h. */
#pragma once

#include <openssl/evp.h>

#include "keywords/builder.h"
#include "rules/header.h"
#include "rules/load.h"
#include "rules/sets.h"
#include "rules/statement.h"

enum rule_switch { SWITCH_UNSET, SWITCH_ON, SWITCH_OFF };

/* All that is known under one gid and sid. */
struct entry {
	struct rule rule;
	struct rule *second; /* its other part, or NULL */
	bool has_rule, is_on, is_tuned_off;
	enum rule_switch own_switch; /* from the rule's `enable` */
	/* From a states file. */
	const struct action_name *action;
	enum rule_switch policy_switch;
};

/* What a setting does to the rules that it lists. */
enum change { CHANGE_ENABLE, CHANGE_DISABLE, CHANGE_ALERT, CHANGE_DROP, CHANGES };

/* Changes that a site makes to rules without editing them. They are read first, and applied last. */
struct tuning {
	uint64_t protocols_off;
	uint8_t action_ranks[ACTION_ALERT + 1]; /* from 1; all 0 for the usual order */
	struct selector **selectors;
	size_t selector_count;
	struct selector_index *indexes[CHANGES]; /* NULL for an empty list */
	struct threshold_line *lines;
	size_t line_count;
	struct dictionary scopes; /* by gen_id and sig_id */
};

struct rule_loader {
	struct builder_shared shared;
	struct sets sets;
	struct builder *builder;
	rule_report_fn *report;
	void *user;
	bool has_dialect;
	enum dialect dialect;

	struct pool pool; /* for what does not outlast the loader */
	struct entry **entries;
	size_t entry_count;
	size_t first_entry; /* of the current node */
	struct dictionary entry_by_id, paths_read;
	struct rule_file *files;
	size_t file_count;
	bool keeps_copy;
	struct saver copy;
	struct dictionary copied; /* while a copy is read: its files' text, by path */
	unsigned include_depth;
	bool has_lost_file; /* an included one cannot be read, which ends the load */
	struct error lost_file;
	bool has_own_classes; /* the user named a file of them */
	bool has_policy;      /* a states file has turned rules on */
	size_t refused, unsupported, disabled;
	struct rule_refusal *refusals, *turned_off;
	EVP_MD_CTX *digest;
	struct tuning tuning;
};

/* Tells the user, with control characters made harmless. */
__attribute__((format(printf, 2, 3))) void loader_report(struct rule_loader *loader, const char *format, ...);
/* `reason` must last as long as the rules. */
void loader_note_off(struct rule_loader *loader, const struct rule *rule, const char *reason);
/* As text_read(), and notes the file among those that the rules came from. */
char *loader_read_file(struct rule_loader *loader, const char *path, size_t *len, struct error *error);
/* Reads the file that an `include` line in `from` names. */
bool loader_include(struct rule_loader *loader, const char *from, const char *path, struct error *error);
/* Handles a line that is not a rule. */
bool loader_directive(struct rule_loader *loader, const char *file, const struct statement *statement,
		      struct error *error);
/* Decides which of the current node's rules are on. */
void loader_apply_states(struct rule_loader *loader);
/* Puts rules in the order of evaluation. */
void rules_order(struct rule *rules, size_t count, const struct tuning *tuning);
bool action_order_parse(struct tuning *tuning, const char *text, struct error *error);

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
/* Reads only the rule's gid, sid, classtype, metadata, file and text. */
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
