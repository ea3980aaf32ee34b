/* One search for a regular expression, whichever method does it. */
#pragma once

#include "base/bytes.h"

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
