/* A rule file's text as statements: rules, however many lines they take, and one-line directives. */
#pragma once

#include "keywords/builder.h"

enum { MAX_STATEMENT_LINES = 1024 };

/* Its spans last until the next statement is read. */
struct statement {
	unsigned line;
	const char *fault; /* why it cannot be read, or NULL */
	struct span text;
	bool has_options;
	struct span header; /* what precedes the options; all of a directive */
	size_t option_count;
	struct statement_option {
		struct span text, name, value;
	} options[MAX_STATEMENT_OPTIONS];
};

struct reader;

struct reader *reader_create(struct span text);
void reader_destroy(struct reader *reader);
/* NULL at the end. */
const struct statement *reader_next(struct reader *reader);

/* The value of the first option with that name; its `data` is NULL if there is none. */
struct span statement_value(const struct statement *statement, const char *name);
