/* The one place that calls PCRE2. Patterns become machine code at load time; searching allocates nothing. */
#pragma once

#include "base/error.h"
#include "keywords/regex/search.h"

struct regex;
struct builder_shared;

/* Equal patterns are one object, which the rule list owns. NULL if it does not compile. */
struct regex *regex_intern(struct builder_shared *shared, const char *pattern, unsigned flags,
			   struct error *error);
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

/* By backtracking. REGEX_LIMIT if that runs out of steps or stack. */
enum regex_result regex_search(const struct regex *regex, struct regex_scratch *scratch,
			       struct regex_search *search);
/* The same search without backtracking: slower, but linear. It needs no regex_prepare(), and spends `budget`.
 */
enum regex_result regex_search_linear(const struct regex *regex, struct regex_scratch *scratch,
				      struct regex_search *search, int64_t *budget);
