/* Builds filters from the fast patterns of their rules. */
#include <stdlib.h>

#include "base/heap.h"
#include "compile/compiler.h"

struct use {
	struct pattern pattern;
	uint32_t draft, rule;
	uint32_t number; /* of the pattern, among the distinct ones */
};

struct uses {
	struct use *items;
	size_t count;
};

static int by_pattern(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct pattern));
}

static int by_bit(const void *a, const void *b)
{
	uint32_t first = ((const struct precheck *)a)->needs_bit,
		 second = ((const struct precheck *)b)->needs_bit;
	return (first > second) - (first < second);
}

static struct precheck precheck_for(const struct ruleset *ruleset, uint32_t id)
{
	const struct rule *rule = &ruleset->list->rules[id];
	if (ruleset->unfiltered || rule->flags & RULE_FIELDS)
		return (struct precheck){ id, rule->needs_bit, .max_dsize = UINT32_MAX, .icmp_type = -1,
					  .ip_proto = -1 };
	return (struct precheck){ id,
				  rule->needs_bit,
				  rule->min_dsize,
				  rule->max_dsize,
				  rule->tcp_flags_mask,
				  rule->tcp_flags,
				  rule->icmp_type,
				  rule->only_ip_proto };
}

/* Everything but the floating patterns, which are added to `uses`. */
static void build_own_parts(const struct compiler *compiler, const struct draft *draft, uint32_t index,
			    struct uses *uses)
{
	struct pool *pool = &compiler->ruleset->pool;
	struct filter *filter = draft->filter;
	struct anchor *anchors = NULL;
	size_t anchor_count = 0;
	for (size_t i = 0; i < draft->rules.count; i++) {
		uint32_t id = draft->rules.items[i];
		const struct fast_pattern *fast_pattern = &compiler->fast_patterns[id];
		if (fast_pattern->kind == FAST_PATTERN_FLOATING) {
			*APPEND(uses->items, uses->count) = (struct use){ fast_pattern->pattern, index, id };
		} else if (fast_pattern->kind == FAST_PATTERN_ANCHORED) {
			for (uint32_t offset = fast_pattern->first; offset <= fast_pattern->last; offset++)
				*APPEND(anchors, anchor_count) =
					(struct anchor){ fast_pattern->pattern, (uint16_t)offset, id };
		} else {
			struct prechecks *prechecks = fast_pattern->kind == FAST_PATTERN_FLOWBIT
							      ? &filter->by_flowbit
							      : &filter->always;
			*APPEND(prechecks->items, prechecks->count) = precheck_for(compiler->ruleset, id);
		}
	}
	if (filter->by_flowbit.count)
		qsort(filter->by_flowbit.items, filter->by_flowbit.count, sizeof *filter->by_flowbit.items,
		      by_bit);
	POOL_ADOPT(pool, filter->always.items, filter->always.count);
	POOL_ADOPT(pool, filter->by_flowbit.items, filter->by_flowbit.count);
	if (anchor_count)
		filter->anchored = anchored_compile(pool, anchors, anchor_count);
	free(anchors);
}

static void link_patterns(const struct compiler *compiler, struct filter *filter, uint32_t index,
			  struct uses uses, struct mspm *mspm)
{
	size_t pattern_count = uses.items[uses.count - 1].number + 1, count = 0;
	uint32_t *start = POOL_ARRAY(&compiler->ruleset->pool, filter->pattern_start, pattern_count + 1);
	for (size_t i = 0; i < uses.count; i++) {
		if (uses.items[i].draft == index)
			*APPEND(filter->pattern_rules, count) = (struct pattern_rule){
				uses.items[i].rule, compiler->fast_patterns[uses.items[i].rule].secondary
			};
		start[uses.items[i].number + 1] = (uint32_t)count;
	}
	POOL_ADOPT(&compiler->ruleset->pool, filter->pattern_rules, count);
	filter->floating = count ? mspm : NULL;
}

static struct mspm *compile_distinct(struct compiler *compiler, struct uses uses)
{
	struct pattern *patterns = heap_zalloc(uses.count, sizeof *patterns);
	size_t count = 0;
	qsort(uses.items, uses.count, sizeof *uses.items, by_pattern);
	for (size_t i = 0; i < uses.count; i++) {
		if (!count || by_pattern(&patterns[count - 1], &uses.items[i].pattern))
			patterns[count++] = uses.items[i].pattern;
		uses.items[i].number = (uint32_t)count - 1;
	}
	struct mspm *mspm =
		mspm_compile(&compiler->ruleset->pool, patterns, count, compiler->kernel, compiler->error);
	free(patterns);
	if (mspm)
		*APPEND(compiler->ruleset->matchers, compiler->ruleset->matcher_count) = mspm;
	compiler->failed |= !mspm;
	return mspm;
}

void filters_build(struct compiler *compiler, struct draft *drafts, size_t count)
{
	struct uses uses = { 0 };
	for (uint32_t i = 0; i < count; i++) {
		build_own_parts(compiler, &drafts[i], i, &uses);
		free(drafts[i].rules.items);
	}
	if (!uses.count)
		return;
	struct mspm *mspm = compile_distinct(compiler, uses);
	for (uint32_t i = 0; i < count; i++)
		link_patterns(compiler, drafts[i].filter, i, uses, mspm);
	free(uses.items);
}

/* Snort tries a rule such as `flags:FS; isdataat:!0` on an empty packet too. */
static bool needs_payload(const struct rule *rule)
{
	bool tests_empty =
		rule->dialect != DIALECT_SURICATA && rule->flags & RULE_PACKET && !rule->literal_count;
	return rule->flags & RULE_PAYLOAD && !tests_empty;
}

void group_build(struct compiler *compiler, struct group *group, struct rule_ids rules, struct draft *others,
		 size_t count)
{
	struct draft packet = { &group->packet }, payload = { &group->payload };
	for (size_t i = 0; i < rules.count; i++) {
		struct draft *draft =
			needs_payload(&compiler->ruleset->list->rules[rules.items[i]]) ? &payload : &packet;
		*APPEND(draft->rules.items, draft->rules.count) = rules.items[i];
	}
	free(rules.items);
	filters_build(compiler, &packet, 1);
	if (count)
		others[0] = payload;
	filters_build(compiler, count ? others : &payload, max_u64(count, 1));
}
