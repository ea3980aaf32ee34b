/* The order of evaluation. One packet can set a flowbit and satisfy its reader only if the writer runs first.
 */
#include <stdlib.h>

#include "base/heap.h"
#include "rules/loader.h"

/* Rules that both read and write take a stage after the writers they depend on. Circles stop at the last. */
enum { STAGE_WRITES, STAGE_BOTH_FIRST, STAGE_BOTH_LAST = 16, STAGE_READS, STAGE_STATELESS };

struct place {
	const struct rule *rule;
	unsigned stage, action_rank;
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
	const uint32_t keys[][2] = {
		{ a->action_rank, b->action_rank },	  { a->stage, b->stage },
		{ a->rule->priority, b->rule->priority }, { a->rule->sid, b->rule->sid },
		{ a->rule->gid, b->rule->gid },		  { a->rule->part, b->rule->part }
	};
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (keys[i][0] != keys[i][1])
			return keys[i][0] < keys[i][1] ? -1 : 1;
	return 0;
}

bool action_order_parse(struct tuning *tuning, const char *text, struct error *error)
{
	char *copy = heap_string(text), *rest = copy;
	unsigned count = 0, seen = 0;
	for (const char *word; (word = strsep(&rest, BLANKS "[,]"));) {
		const int action = syntax_choice(word, "pass drop reject alert");
		count += *word != '\0';
		if (action >= 0) {
			tuning->action_ranks[action] = (uint8_t)count;
			seen |= 1U << action;
		}
	}
	free(copy);
	return (count == COUNT_OF(tuning->action_ranks) && seen == BIT(count) - 1) ||
	       error_set(error, "rules.action-order: name pass, drop, reject and alert once each");
}

static unsigned action_rank(const struct tuning *tuning, enum action action)
{
	return tuning->action_ranks[action] ? tuning->action_ranks[action] : action;
}

void rules_order(struct rule *rules, size_t count, const struct tuning *tuning)
{
	struct rule *unordered = heap_copy(rules, count * sizeof *rules);
	struct place *places = heap_zalloc(count, sizeof *places);
	struct dictionary latest_writers = { 0 };
	for (size_t i = 0; i < count; i++)
		places[i] = (struct place){ &unordered[i], stage_of(&unordered[i]),
					    action_rank(tuning, unordered[i].action) };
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
