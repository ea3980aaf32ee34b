/* Everything that a configuration file or --set can say: settings, rule variables and rule files. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/settings.h"

struct variable {
	const char *name, *value;
	const char *origin; /* where it was set, for messages */
};

struct key;

struct config {
	struct settings settings;
	bool *is_given;		    /* for each setting, whether it was named itself */
	struct key *suricata;	    /* the keys that are Suricata's; see suricata/tree.h */
	const char *suricata_path;  /* the first file of those, or NULL */
	struct variable *variables; /* of two with one name, the later wins */
	size_t variable_count;
	const char **rule_files;
	size_t rule_file_count;
	const char *policy_path; /* the last file that had a policy graph, or NULL */
	struct span policy_text;
	const char *policy_tables; /* the graph alone, to tell whether it has changed */
	char **strings;		   /* owns all the text above */
	size_t string_count;
};

void config_init(struct config *config);
void config_fini(struct config *config);

/* Whether config_set() knows this dotted key. */
bool config_knows(const char *key);
/* Writes the one spelling of a known key, which is no longer than any other. */
void config_key_normalise(const char *key, char *normal);
/* Copies the text. Each value of `rule-files` adds a file. */
bool config_set(struct config *config, const char *key, const char *value, const char *origin,
		struct error *error);
/* Sets what a key of Suricata's stands for. The setting must exist. */
bool config_imply(struct config *config, const char *key, const char *value, struct error *error);
bool config_is_given(const struct config *config, const char *key);
/* The last value that it was given, or NULL. */
const char *config_variable(const struct config *config, const char *name);
/* A copy that lasts as long as the configuration. */
const char *config_keep(struct config *config, const char *text);
void config_set_policy(struct config *config, const char *path, struct span text, const char *tables);
typedef void config_difference_fn(void *user, const char *key, const char *first, const char *second);
/* How many of the settings that `counts` differ. `report` may be NULL. */
size_t config_differences(const struct config *a, const struct config *b, bool (*counts)(const char *key),
			  config_difference_fn *report, void *user);
bool config_has_same_variables(const struct config *a, const struct config *b);
/* Every setting, as `key = value`, with its meaning. */
void config_print(const struct config *config, FILE *out);
