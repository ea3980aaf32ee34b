/* What a rule or the configuration says of a dataset: its type, its files and their format. */
#pragma once

#include "base/pool.h"
#include "base/settings.h"
#include "datasets/entry.h"

enum { MAX_SET_NAME = 63 };

#define SET_FORMAT_NAMES "csv text json ndjson"
enum set_format {
	FORMAT_LINES, /* an entry a line; strings are in base64 */
	FORMAT_TEXT,  /* the same, but strings are as they stand */
	FORMAT_JSON,
	FORMAT_NDJSON,
	FORMAT_REPUTATION, /* iprep's `address,category,score` */
};

/* Text that is not given is empty. */
struct set_definition {
	const char *name;
	bool has_type;
	enum set_type type;
	enum set_format format;
	const char *load; /* for FORMAT_REPUTATION, several paths with a line feed between */
	const char *save;
	const char *value_key, *array_key;
	bool removes_key;
	unsigned category; /* FORMAT_REPUTATION */
	uint64_t memcap;
};

/* Where the files that a definition names may lie. */
struct set_origin {
	const struct settings *settings;
	const char *rule_file; /* NULL for the operator's own configuration, which may name any file */
	struct pool *pool;     /* takes the paths */
};

struct set_definition definition_begin(const char *name, const struct settings *settings);
/* Reads one option, such as `type md5`, and cuts it up. The definition then points into it. */
bool definition_read(struct set_definition *definition, char *option, const struct set_origin *origin,
		     struct error *error);
/* The same for `load PATH`. */
bool definition_load_from(struct set_definition *definition, const char *path,
			  const struct set_origin *origin, struct error *error);
bool definition_check(const struct set_definition *definition, struct error *error);
/* Whether `later` adds nothing to the set's first definition. */
bool definition_agrees(const struct set_definition *first, const struct set_definition *later,
		       struct error *error);
bool definition_equals(const struct set_definition *a, const struct set_definition *b);
struct set_definition definition_copy(const struct set_definition *definition, struct pool *pool);
