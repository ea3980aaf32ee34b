#include "compile/compare.h"

struct key {
	uint32_t gid, sid, node, part;
};

static struct key key_of(const struct rule *rule)
{
	return (struct key){ rule->gid, rule->sid, rule->node, rule->part };
}

struct dictionary rules_index(const struct rule_list *list)
{
	struct dictionary index = { 0 };
	for (struct rule *rule = list->rules; rule < list->rules + list->count; rule++) {
		const struct key key = key_of(rule);
		*dictionary_slot(&index, (struct span){ (const uint8_t *)&key, sizeof key }) = rule;
	}
	return index;
}

const struct rule *rule_counterpart(const struct dictionary *index, const struct rule *rule)
{
	const struct key key = key_of(rule);
	return dictionary_get(index, (struct span){ (const uint8_t *)&key, sizeof key });
}

/* Many rules share a set, which may be long, so each pair of sets is compared once. */
static bool ranges_differ(struct dictionary *compared, struct span a, struct span b)
{
	static char same, different;
	if (a.len != b.len || !a.len)
		return a.len != b.len;
	const void *pair[] = { a.data, b.data };
	void **result = dictionary_slot(compared, (struct span){ (const uint8_t *)pair, sizeof pair });
	if (!*result)
		*result = span_equal(a, b) ? &same : &different;
	return *result == &different;
}

#define RANGES(set)                                                                                          \
	((set) ? (struct span){ (const uint8_t *)(set)->ranges, (set)->count * sizeof *(set)->ranges }       \
	       : SPAN(""))

bool rule_header_differs(struct dictionary *compared, const struct rule *a, const struct rule *b)
{
	return ranges_differ(compared, RANGES(a->sources), RANGES(b->sources)) ||
	       ranges_differ(compared, RANGES(a->destinations), RANGES(b->destinations)) ||
	       ranges_differ(compared, RANGES(a->source_ports), RANGES(b->source_ports)) ||
	       ranges_differ(compared, RANGES(a->destination_ports), RANGES(b->destination_ports));
}

bool rule_text_differs(const struct rule *a, const struct rule *b)
{
	return strcmp(a->text, b->text) != 0 || a->dialect != b->dialect;
}

/* Tuning and variables change a rule as much as its text does. */
bool rule_differs(struct dictionary *compared, const struct rule *a, const struct rule *b)
{
	const uint32_t set_by_compiling = RULE_ENFORCES;
	return a->action != b->action || (a->flags ^ b->flags) & ~set_by_compiling ||
	       rule_text_differs(a, b) || rule_header_differs(compared, a, b);
}

const char *const difference_words[DIFFERENCES] = { "added", "removed", "changed" };

void rules_each_difference(const struct rule_list *old, const struct rule_list *list,
			   enum difference difference, difference_fn *visit, void *user)
{
	const struct rule_list *walked = difference == RULES_ADDED ? list : old;
	struct dictionary others = rules_index(difference == RULES_ADDED ? old : list), compared = { 0 };
	for (const struct rule *rule = walked->rules; rule < walked->rules + walked->count; rule++) {
		const struct rule *other = rule_counterpart(&others, rule);
		if (rule->part != PART_MAIN)
			continue;
		if (difference != RULES_CHANGED && !other)
			visit(user, rule, NULL);
		else if (difference == RULES_CHANGED && other && rule_differs(&compared, rule, other))
			visit(user, other, rule);
	}
	dictionary_clear(&others);
	dictionary_clear(&compared);
}
