/* The loader's state, shared by the files that read text, read paths and finish the list. */
#pragma once

#include <openssl/evp.h>

#include "rules/builder.h"
#include "rules/header.h"
#include "rules/tuning.h"

enum rule_switch { SWITCH_UNSET, SWITCH_ON, SWITCH_OFF };

/* All that is known under one gid and sid. */
struct entry {
	struct rule rule;
	bool has_rule, is_on, is_tuned_off;
	enum rule_switch own_switch; /* from the rule's `enable` */
	/* From a states file. */
	const struct action_name *action;
	enum rule_switch policy_switch;
};

struct rule_loader {
	struct builder_shared shared;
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
void rules_order(struct rule *rules, size_t count);
