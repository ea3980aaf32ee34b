/* Which rule of a new set each rule of the earlier sets has become. */
#include <stdlib.h>

#include "base/heap.h"
#include "compile/compile.h"
#include "compile/ruleset.h"

static int by_identity(const void *a, const void *b)
{
	const struct rule *first = *(const struct rule *const *)a, *second = *(const struct rule *const *)b;
	const uint32_t keys[][2] = { { first->sid, second->sid },
				     { first->gid, second->gid },
				     { first->node, second->node },
				     { first->part, second->part },
				     { first->only_in == ONLY_IN_CANDIDATE,
				       second->only_in == ONLY_IN_CANDIDATE } };
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (keys[i][0] != keys[i][1])
			return keys[i][0] < keys[i][1] ? -1 : 1;
	return 0;
}

/* The action may differ, as when an alert is turned into a drop. */
static bool tests_the_same(const struct rule *a, const struct rule *b)
{
	return a->dialect == b->dialect && a->literal_count == b->literal_count &&
	       strcmp(a->text + strcspn(a->text, " \t"), b->text + strcspn(b->text, " \t")) == 0;
}

static uint32_t *find_new_ids(const struct rule_list *old, const struct rule_list *list)
{
	const struct rule **sorted = heap_zalloc(list->count, sizeof(const struct rule *));
	for (size_t i = 0; i < list->count; i++)
		sorted[i] = &list->rules[i];
	qsort(sorted, list->count, sizeof(const struct rule *), by_identity);
	uint32_t *new_ids = heap_zalloc(old->count, sizeof *new_ids);
	for (size_t i = 0; i < old->count; i++) {
		const struct rule *rule = &old->rules[i];
		const struct rule **found =
			bsearch(&rule, sorted, list->count, sizeof(const struct rule *), by_identity);
		new_ids[i] =
			found && tests_the_same(rule, *found) ? (uint32_t)(*found - list->rules) : NO_RULE;
	}
	free(sorted);
	return new_ids;
}

void ruleset_map_from(struct ruleset *ruleset, const struct ruleset *old, bool has_same_rules)
{
	for (size_t age = 0; age < MAX_RULE_MAPS; age++)
		free(ruleset->rule_maps[age].new_ids);
	memset(ruleset->rule_maps, 0, sizeof ruleset->rule_maps);
	uint32_t *new_ids = find_new_ids(old->list, ruleset->list);
	ruleset->rule_maps[0] =
		(struct rule_map){ old->generation, has_same_rules, old->list->count, new_ids };
	for (size_t age = 1; age < MAX_RULE_MAPS && old->rule_maps[age - 1].new_ids; age++) {
		const struct rule_map *older = &old->rule_maps[age - 1];
		struct rule_map *rule_map = &ruleset->rule_maps[age];
		*rule_map = (struct rule_map){ older->generation, has_same_rules && older->has_same_rules,
					       older->rule_count,
					       heap_zalloc(older->rule_count, sizeof *new_ids) };
		for (size_t i = 0; i < older->rule_count; i++)
			rule_map->new_ids[i] =
				older->new_ids[i] == NO_RULE ? NO_RULE : new_ids[older->new_ids[i]];
	}
}

const struct rule_map *ruleset_rule_map(const struct ruleset *ruleset, uint16_t generation)
{
	for (size_t age = 0; age < MAX_RULE_MAPS; age++)
		if (ruleset->rule_maps[age].generation == generation)
			return &ruleset->rule_maps[age];
	return NULL;
}
