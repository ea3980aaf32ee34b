/* A YAML document, with its includes in place, and the few ways that it is read. Each failure names file and
 * line. */
#pragma once

#include <yaml.h>

#include "base/bytes.h"
#include "base/error.h"

struct document {
	yaml_document_t yaml;
	const char *name;   /* for messages */
	const char *folder; /* where relative paths start */
	struct error *error;
	char **files; /* `name`, and then each that was included */
	size_t file_count;
};

/* A YAML file's bytes, which the caller frees; or NULL. */
char *document_file_read(const char *path, size_t *len, struct error *error);
/* Set `name`, `folder` and `error` first. Returns the root; only then must the document be closed. */
yaml_node_t *document_open(struct document *document, struct span text);
void document_close(struct document *document);

/* Returns false. */
__attribute__((format(printf, 3, 4))) bool document_refuse(struct document *document, const yaml_node_t *at,
							   const char *format, ...);
const char *document_file(const struct document *document, const yaml_node_t *at);
/* A file that the document names: in its folder, unless `name` is absolute. `path` has PATH_MAX bytes. */
void document_path(const struct document *document, const char *name, char *path);
/* "file:line"; the caller frees it. */
char *document_origin(const struct document *document, const yaml_node_t *at);

/* Refuses a key that one file gives twice. An included file may repeat another's keys, to override them. */
bool document_has_distinct_keys(struct document *document, const yaml_node_t *mapping);
/* Whether it is a mapping whose keys are distinct, and among `keys`, which spaces separate. */
bool document_has_only(struct document *document, const yaml_node_t *mapping, const char *keys);
/* NULL if there is no such key, or no mapping. */
yaml_node_t *document_member(struct document *document, const yaml_node_t *mapping, const char *key);
/* The pair's value, or NULL past the last. `key` may be NULL. */
yaml_node_t *document_pair(struct document *document, const yaml_node_t *mapping, size_t index,
			   yaml_node_t **key);
/* NULL past the last. Anything but a list counts as a list of itself. */
yaml_node_t *document_item(struct document *document, yaml_node_t *list, size_t index);

/* These refuse whatever is not what they read. */
const char *document_text(struct document *document, const yaml_node_t *scalar);
/* Both leave the result alone if `scalar` is NULL. */
bool document_number(struct document *document, const yaml_node_t *scalar, int64_t least, int64_t most,
		     int64_t *number);
bool document_choice(struct document *document, const yaml_node_t *scalar, const char *choices, int *choice);
/* A list in the brackets of a rule, "[a,b]". The caller frees it. */
char *document_join(struct document *document, yaml_node_t *list);

/* As YAML on one line. */
void document_print(struct document *document, const yaml_node_t *node, FILE *out);
