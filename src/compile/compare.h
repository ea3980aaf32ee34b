/* How the rules of two loads correspond, and which have changed. */
#pragma once

#include "base/dictionary.h"
#include "keywords/rule.h"

/* By gid, sid, node and part. Free it with dictionary_clear(). */
struct dictionary rules_index(const struct rule_list *list);
/* NULL if the indexed list has none. */
const struct rule *rule_counterpart(const struct dictionary *index, const struct rule *rule);

/* `compared` starts empty, and remembers which sets of addresses and ports are equal. */
bool rule_differs(struct dictionary *compared, const struct rule *a, const struct rule *b);
bool rule_header_differs(struct dictionary *compared, const struct rule *a, const struct rule *b);
bool rule_text_differs(const struct rule *a, const struct rule *b);

enum difference { RULES_ADDED, RULES_REMOVED, RULES_CHANGED, DIFFERENCES };

extern const char *const difference_words[DIFFERENCES];

/* `before` is NULL unless the rule has changed. */
typedef void difference_fn(void *user, const struct rule *rule, const struct rule *before);

/* In the order of evaluation, so rules that pass and drop come first. */
void rules_each_difference(const struct rule_list *old, const struct rule_list *list,
			   enum difference difference, difference_fn *visit, void *user);
