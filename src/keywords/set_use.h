/* What the keywords that read datasets share: a rule's uses of sets, and what its last match found in them.
 */
#pragma once

#include "datasets/catalog.h"
#include "keywords/builder.h"

struct set_use {
	struct dataset *set;
	const char *context_key; /* under which an alert shows the entry */
	bool shows_reputation;
	unsigned slot; /* in a run's `set_hits` */
	const struct set_use *next;
};

/* Adds a use to the rule, so that its matches are counted and shown. False after refusing. */
bool set_use_add(struct builder *builder, struct set_use *use, struct dataset *set, const char *context_key);

static inline struct set_hit *set_use_hit(const struct set_use *use, const struct match *match)
{
	return &match->worker->run.set_hits[use->slot];
}

/* An address as ip.src has it. The bytes lie in the hit. */
struct span set_hit_address(struct set_hit *hit, address_t address);
/* Adds a check whose answer is the same for all of a flow, so that the rule need not see each packet. */
void builder_address_check(struct builder *builder, check_fn *test, const void *data);
