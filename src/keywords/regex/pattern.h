/* What can be told of a regular expression from its text. Whatever is not understood yields no claim. */
#pragma once

#include "base/bytes.h"

enum { MAX_PATTERN_LITERALS = 4, MIN_PATTERN_LITERAL = 3, MAX_PATTERN_LITERAL = 64 };

struct pattern_facts {
	size_t extent;	   /* the counted repeats of its longest alternative, added up */
	bool from_start;   /* it has ^, \A or \G */
	bool looks_at_end; /* more bytes could undo a match */
	bool may_ignore_case;
	size_t literal_count;
	/* The longest runs of bytes that every match holds. */
	struct pattern_literal {
		uint8_t bytes[MAX_PATTERN_LITERAL];
		size_t len;
		bool at_start; /* it follows a leading ^ */
	} literals[MAX_PATTERN_LITERALS];
	struct pattern_literal lead; /* that every match starts with; or empty */
	/* The plain text after its last `.*` or `.+`, as a pattern that every match holds a match of. Or
	 * empty. */
	struct span tail;
};

/* `pattern` must have compiled. `flags` are enum regex_flag bits. */
void pattern_study(const char *pattern, unsigned flags, struct pattern_facts *facts);
