/* The one place that calls PCRE2. Patterns become machine code at load time; searching allocates nothing. */
#pragma once

#include "keywords/program.h"

enum regex_flag {
	REGEX_NOCASE = 1 << 0,
	REGEX_DOT_ALL = 1 << 1,
	REGEX_MULTILINE = 1 << 2,
	REGEX_EXTENDED = 1 << 3,
	REGEX_ANCHORED = 1 << 4,
	REGEX_DOLLAR_AT_END = 1 << 5,
	REGEX_UNGREEDY = 1 << 6,
};

/* The letters that stand for those flags, in order. */
#define REGEX_FLAG_LETTERS "ismxAEG"

/* What a search does when it reaches the end of the subject. */
enum regex_mode {
	REGEX_WHOLE,
	REGEX_SOFT, /* reports it, if it finds no match */
	REGEX_HARD, /* reports it at once */
};

enum regex_result { REGEX_NO, REGEX_CUT_SHORT, REGEX_LIMIT, REGEX_MATCH };

struct regex;
struct builder;

/* Equal patterns are one object, which the rule list owns. NULL after refusing. */
struct regex *regex_get(struct builder *builder, const char *pattern, unsigned flags);
/* Before any search in that mode. */
bool regex_prepare(struct regex *regex, enum regex_mode mode, struct error *error);
void regex_free(struct regex *regex);
/* Whether a match can only begin where the search does. */
bool regex_is_anchored(const struct regex *regex);
/* Whether a match can depend on the bytes before it, or on there being none. `^` is not counted. */
bool regex_looks_behind(const struct regex *regex);
unsigned regex_group_count(const struct regex *regex);

struct regex_scratch *regex_scratch_create(uint32_t max_steps);
void regex_scratch_destroy(struct regex_scratch *scratch);

struct regex_search {
	struct span subject;
	size_t from;
	bool is_inside; /* the subject's start is not the buffer's, so `^` does not match there */
	enum regex_mode mode;
	uint64_t
		max_steps; /* from each start, if that is less than the scratch allows; 0 for no such bound */
	size_t start, end; /* of a match */
	struct span group; /* and what its first group took, if anything */
};

/* By backtracking. REGEX_LIMIT if that runs out of steps or stack. */
enum regex_result regex_search(const struct regex *regex, struct regex_scratch *scratch,
			       struct regex_search *search);
/* The same search without backtracking: slower, but linear. It needs no regex_prepare(), and spends `budget`.
 */
enum regex_result regex_search_linear(const struct regex *regex, struct regex_scratch *scratch,
				      struct regex_search *search, int64_t *budget);
