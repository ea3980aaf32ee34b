/*
 * Decides a regular expression without backtracking, for the searches on which PCRE2 runs out of steps or
 * stack.
 *
 * It is Thompson's simulation with threads in order of priority, as Pike did it, so it finds the very match
 * and group that PCRE2 would, in one pass. pcre2_dfa_match() finds another match and no group, starts afresh
 * at each byte and may allocate. Few patterns ever get here, so each is compiled when it does, into the
 * worker's scratch: loading rules costs nothing more.
 */
#pragma once

#include "keywords/regex/search.h"

struct nfa;

struct nfa *nfa_create(void);
void nfa_destroy(struct nfa *nfa);

/*
 * PCRE2 must have accepted `pattern`. Each instruction compiled or followed takes one from `budget`. The
 * result is REGEX_LIMIT if that runs out, or if it depends on a condition, a recursion, a verb or a Unicode
 * property.
 */
enum regex_result nfa_search(struct nfa *nfa, const char *pattern, unsigned flags,
			     struct regex_search *search, int64_t *budget);
