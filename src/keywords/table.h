/* Every word that can begin an option: weir's own keywords, and those that protocols' fields bring. */
#pragma once

#include <stdio.h>

#include "base/dictionary.h"
#include "keywords/keyword.h"

/* What a word means, by dialect. */
struct meaning {
	const struct keyword *keyword[DIALECTS];
	uint16_t field[DIALECTS];    /* 1 + the field that it selects or tests, or 0 */
	uint16_t modifier[DIALECTS]; /* 1 + the field that it moves a content to, or 0 */
	uint8_t dialects;	     /* IN_ bits */
};

void keywords_index(struct dictionary *index, struct pool *pool);
const struct meaning *keywords_find(const struct dictionary *index, struct span name);
bool keyword_parse(struct builder *builder, struct span name, struct span value);

/* Disables the rule if it asks for a version or a feature that weir does not stand in for. */
bool requirement_parse(struct builder *builder, char *value);
/* Prints every keyword by dialect, as Markdown tables. */
void keywords_print(FILE *out);
