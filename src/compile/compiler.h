/* What the parts of the compiler share. */
#pragma once

#include "compile/ruleset.h"

enum fast_pattern_kind {
	FAST_PATTERN_NONE,
	FAST_PATTERN_FLOWBIT,
	FAST_PATTERN_ANCHORED,
	FAST_PATTERN_FLOATING,
};

struct fast_pattern {
	enum fast_pattern_kind kind;
	const struct buffer *buffer; /* NULL for the payload */
	struct pattern pattern;
	struct secondary secondary; /* FAST_PATTERN_FLOATING */
	uint16_t first, last;	    /* FAST_PATTERN_ANCHORED: its offsets */
	bool weak;		    /* worth keeping away from traffic that the rule's header excludes */
};

struct rule_ids {
	uint32_t *items;
	size_t count;
};

struct compiler {
	struct ruleset *ruleset;
	struct fast_pattern *fast_patterns; /* by rule */
	enum mspm_kernel kernel;
	struct error *error;
	bool failed;
};

/* A filter to be, and the rules that go into it. */
struct draft {
	struct filter *filter;
	struct rule_ids rules;
};

/* Follows `chosen` for the rules that have a choice there, and fills it in for the others. */
struct fast_pattern *fast_patterns_choose(const struct rule_list *list, bool unfiltered,
					  struct chosen *chosen);

/*
 * Which of a rule's first literals need not be looked for while it waits for any of them: a match that uses a
 * new one also brings the fast pattern, or a later literal.
 */
uint32_t quiet_literals_of(const struct fast_pattern *fast_pattern, const struct rule *rule);
/* For the pattern that ends `piece_end` bytes into one of the rule's literals. */
struct secondary secondary_choose(const struct rule *rule, const struct literal *literal, size_t piece_end);

/* Builds filters that share one matcher, and frees the drafts' rules. */
void filters_build(struct compiler *compiler, struct draft *drafts, size_t count);
/* Builds a group, and frees `rules`. `others` are drafts to share its matcher, after one slot left for it. */
void group_build(struct compiler *compiler, struct group *group, struct rule_ids rules, struct draft *others,
		 size_t count);

/* Whether the rule's ports are few enough to put it in port groups. */
bool port_groups_suit(const struct rule *rule);
void port_groups_build(struct compiler *compiler, struct rule_ids rules);

void address_index_add(struct address_index *index, const struct rule *rule, uint32_t id);
void address_index_finish(struct pool *pool, struct address_index *index);
