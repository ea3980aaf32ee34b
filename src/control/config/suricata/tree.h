/*
 * Suricata's keys as it sees them: a tree in which a list's items are named 0, 1, 2 and so on, so that
 * `--set outputs.1.eve-log.enabled=no` means the same to both programs.
 */
#pragma once

#include "policy/document.h"

struct key {
	char *name;
	char *value;  /* NULL for a section, or a key that was left empty */
	char *origin; /* file:line, or the flag */
	struct key *parent;
	struct key **children;
	size_t child_count;
	size_t total;	   /* in the root: how many keys have been made */
	bool is_from_flag; /* and so overrides any file */
	bool has_effect;
};

struct key *tree_create(void);
void tree_destroy(struct key *root);
/* Adds a file's keys, but for those that `skips`. A key that is given again replaces all that it held. */
bool tree_read(struct key *root, struct document *document, yaml_node_t *mapping,
	       bool (*skips)(const char *path));
/* For --set. */
bool tree_set(struct key *root, const char *path, const char *value, struct error *error);
/* Every key, as `path = value`. */
void tree_print(const struct key *root, FILE *out);

/* In a pattern, a level of `*` stands for any one level, `a|b` for either, and a last `**` for any more. */
bool path_matches(const char *path, const char *pattern);
/* The caller frees it. */
char *key_path(const struct key *key);

/* These take NULL for `key`. They give NULL where there is no such key, or no value. */
struct key *key_find(struct key *key, const char *path);
struct key *key_child(const struct key *key, size_t index);
/* Also notes that the key has an effect. */
const char *key_take(struct key *key, const char *path);
/* Whether the value is one that Suricata takes for yes; `otherwise` if there is none. */
bool key_is_yes(const struct key *key, bool otherwise);
bool key_take_flag(struct key *key, const char *path, bool otherwise);
/* The value, or a list's values with commas between. The caller frees it. */
char *key_take_list(struct key *key);
