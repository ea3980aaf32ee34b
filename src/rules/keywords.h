/* Every word that can begin an option: weir's own keywords, and those that protocols' fields bring. */
#pragma once

#include "rules/builder.h"

/* The families, each in a file of its own. */
extern const struct keyword describe_keywords[], content_keywords[], pcre_keywords[], byte_keywords[],
	size_keywords[], decode_keywords[], buffer_keywords[], transform_keywords[], number_keywords[],
	header_keywords[], flow_keywords[], mark_keywords[], xbit_keywords[], threshold_keywords[];

/* What a word means, by dialect. */
struct meaning {
	const struct keyword *keyword[DIALECTS];
	uint16_t field[DIALECTS];    /* 1 + the field that it selects or tests, or 0 */
	uint16_t modifier[DIALECTS]; /* 1 + the field that it moves a content to, or 0 */
	uint8_t dialects;	     /* IN_ bits */
};

void keywords_index(struct dictionary *index, struct pool *pool);
const struct meaning *keywords_find(const struct dictionary *index, struct span name);
bool keyword_parse(struct builder *builder, const struct statement_option *option);

/* Disables the rule if it asks for a version or a feature that weir does not stand in for. */
bool requirement_parse(struct builder *builder, char *value);
/* The dialect that a file's rules are written in. */
enum dialect dialect_recognise(const struct dictionary *index, struct span text);
