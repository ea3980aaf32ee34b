#include "compile/merge.h"

#include <stdlib.h>

#include "base/heap.h"
#include "compile/compare.h"
#include "keywords/set_use.h"

struct merge {
	const struct rule_list *in_force, *candidate;
	const struct rule **twins; /* for each rule in force, the candidate's that does the same, or NULL */
	bool *is_shared;	   /* for each of the candidate's */
	struct dictionary apart;   /* flowbits and their kin that the two sets may give different values */
};

static bool uses_same_sets(const struct rule *a, const struct rule *b)
{
	const struct set_use *first = a->program->set_uses, *second = b->program->set_uses;
	for (; first && second && first->set == second->set; first = first->next)
		second = second->next;
	return first == second;
}

static void pair_up(struct merge *merge)
{
	struct dictionary index = rules_index(merge->candidate), compared = { 0 };
	for (size_t i = 0; i < merge->in_force->count; i++) {
		const struct rule *rule = &merge->in_force->rules[i], *twin = rule_counterpart(&index, rule);
		/* An xbit may have been set by a flow that only one of the sets let get so far. */
		if (twin && !rule_differs(&compared, rule, twin) && uses_same_sets(rule, twin) &&
		    !(rule->flags & RULE_READS_XBITS)) {
			merge->twins[i] = twin;
			merge->is_shared[twin - merge->candidate->rules] = true;
		}
	}
	dictionary_clear(&index);
	dictionary_clear(&compared);
}

static struct span key_of(const struct state_use *use)
{
	return (struct span){ (const uint8_t *)&use->id, sizeof use->id };
}

static void set_apart(struct merge *merge, const struct rule *rule)
{
	for (unsigned i = 0; i < rule->program->state_use_count; i++)
		if (rule->program->state_uses[i].writes)
			*dictionary_slot(&merge->apart, key_of(&rule->program->state_uses[i])) = merge;
}

static bool reads_apart(const struct merge *merge, const struct rule *rule)
{
	for (unsigned i = 0; i < rule->program->state_use_count; i++)
		if (!rule->program->state_uses[i].writes &&
		    dictionary_get(&merge->apart, key_of(&rule->program->state_uses[i])))
			return true;
	return false;
}

/* A rule that tests what only one set writes must run for each, and so in turn must its own readers. */
static void part_readers(struct merge *merge)
{
	for (size_t i = 0; i < merge->in_force->count; i++)
		if (!merge->twins[i])
			set_apart(merge, &merge->in_force->rules[i]);
	for (size_t i = 0; i < merge->candidate->count; i++)
		if (!merge->is_shared[i])
			set_apart(merge, &merge->candidate->rules[i]);
	for (bool has_parted = true; has_parted;) {
		has_parted = false;
		for (size_t i = 0; i < merge->in_force->count; i++) {
			const struct rule *twin = merge->twins[i];
			if (!twin || !reads_apart(merge, twin))
				continue;
			set_apart(merge, twin);
			merge->is_shared[twin - merge->candidate->rules] = false;
			merge->twins[i] = NULL;
			has_parted = true;
		}
	}
}

static struct span buffer_key(const struct buffer *buffer)
{
	return span_of(((const struct source *)buffer)->key);
}

/* Equal buffers get one number, so that each is fetched and scanned once. */
static void merge_buffers(struct rule_list *merged, const struct rule_list *in_force,
			  struct rule_list *candidate)
{
	struct dictionary known = { 0 };
	merged->buffers =
		heap_zalloc(in_force->buffer_count + candidate->buffer_count, sizeof(struct buffer *));
	for (; merged->buffer_count < in_force->buffer_count; merged->buffer_count++) {
		struct buffer *buffer = in_force->buffers[merged->buffer_count];
		*dictionary_slot(&known, buffer_key(buffer)) = merged->buffers[buffer->id] = buffer;
	}
	for (size_t i = 0; i < candidate->buffer_count; i++) {
		struct buffer *buffer = candidate->buffers[i];
		const struct buffer *equal = dictionary_get(&known, buffer_key(buffer));
		buffer->id = equal ? equal->id : (unsigned)merged->buffer_count++;
		if (!equal)
			merged->buffers[buffer->id] = buffer;
	}
	free(candidate->buffers);
	candidate->buffers = heap_copy(merged->buffers, merged->buffer_count * sizeof(struct buffer *));
	candidate->buffer_count = merged->buffer_count;
	dictionary_clear(&known);
}

static void add_candidates(const struct merge *merge, struct rule_list *merged, size_t *next, size_t end)
{
	for (; *next < end; ++*next) {
		if (merge->is_shared[*next])
			continue;
		struct rule *rule = &merged->rules[merged->count++];
		*rule = merge->candidate->rules[*next];
		rule->only_in = ONLY_IN_CANDIDATE;
		rule->flags &= ~(RULE_ENFORCES | RULE_REPLACES);
	}
}

struct rule_list *rules_merge(const struct rule_list *in_force, struct rule_list *candidate)
{
	struct merge merge = { in_force, candidate, heap_zalloc(in_force->count, sizeof(struct rule *)),
			       heap_zalloc(candidate->count, sizeof(bool)) };
	struct rule_list *merged = heap_zalloc(1, sizeof *merged);
	pair_up(&merge);
	part_readers(&merge);
	merge_buffers(merged, in_force, candidate);
	POOL_ARRAY(&candidate->storage->pool, merged->rules, in_force->count + candidate->count);
	/* Each set keeps its order. */
	size_t next = 0;
	for (size_t i = 0; i < in_force->count; i++) {
		if (merge.twins[i])
			add_candidates(&merge, merged, &next, (size_t)(merge.twins[i] - candidate->rules));
		merged->rules[merged->count] = in_force->rules[i];
		merged->rules[merged->count++].only_in = merge.twins[i] ? IN_BOTH_SETS : ONLY_IN_FORCE;
	}
	add_candidates(&merge, merged, &next, candidate->count);
	merged->loaded = in_force->loaded;
	free(merge.twins);
	free(merge.is_shared);
	dictionary_clear(&merge.apart);
	return merged;
}
