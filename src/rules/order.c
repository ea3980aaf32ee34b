/* The order of evaluation. One packet can set a flowbit and satisfy its reader only if the writer runs first.
 */
#include <stdlib.h>

#include "base/heap.h"
#include "rules/loader.h"

/* Rules that both read and write take a stage after the writers they depend on. Circles stop at the last. */
enum { STAGE_WRITES, STAGE_BOTH_FIRST, STAGE_BOTH_LAST = 16, STAGE_READS, STAGE_STATELESS };

struct place {
	const struct rule *rule;
	unsigned stage;
};

static unsigned stage_of(const struct rule *rule)
{
	if (rule->flags & RULE_WRITES_STATE)
		return rule->flags & RULE_READS_STATE ? STAGE_BOTH_FIRST : STAGE_WRITES;
	return rule->flags & RULE_READS_STATE ? STAGE_READS : STAGE_STATELESS;
}

/* Moves a rule behind the latest writer of what it reads, and notes it as a writer itself. */
static void place_settle(struct place *place, struct dictionary *latest_writers)
{
	const struct rule_program *program = place->rule->program;
	for (unsigned i = 0; i < program->state_use_count; i++) {
		const struct state_use *use = &program->state_uses[i];
		void **slot = dictionary_slot(latest_writers,
					      (struct span){ (const uint8_t *)&use->id, sizeof use->id });
		const struct place *writer = *slot;
		if (use->writes && (!writer || writer->stage < place->stage))
			*slot = place;
		else if (!use->writes && writer && writer != place && writer->stage >= place->stage)
			place->stage = min_u64(writer->stage + 1, STAGE_BOTH_LAST);
	}
}

static int place_order(const void *left, const void *right)
{
	const struct place *a = left, *b = right;
	const uint32_t keys[][2] = { { a->rule->action, b->rule->action },
				     { a->stage, b->stage },
				     { a->rule->priority, b->rule->priority },
				     { a->rule->sid, b->rule->sid },
				     { a->rule->gid, b->rule->gid } };
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (keys[i][0] != keys[i][1])
			return keys[i][0] < keys[i][1] ? -1 : 1;
	return 0;
}

void rules_order(struct rule *rules, size_t count)
{
	struct rule *unordered = heap_copy(rules, count * sizeof *rules);
	struct place *places = heap_zalloc(count, sizeof *places);
	struct dictionary latest_writers = { 0 };
	for (size_t i = 0; i < count; i++)
		places[i] = (struct place){ &unordered[i], stage_of(&unordered[i]) };
	for (int round = 0; round <= STAGE_BOTH_LAST; round++)
		for (size_t i = 0; i < count; i++)
			if (places[i].stage >= STAGE_BOTH_FIRST && places[i].stage <= STAGE_BOTH_LAST)
				place_settle(&places[i], &latest_writers);
	qsort(places, count, sizeof *places, place_order);
	for (size_t i = 0; i < count; i++)
		rules[i] = *places[i].rule;
	dictionary_clear(&latest_writers);
	free(places);
	free(unordered);
}
