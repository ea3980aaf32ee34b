/*
 * A name's bits lie in a ring of unnamed flowints, so they go with the flow. Each holds the bits of 16
 * transactions, under a tag that says which, and the ring spans 1,024 that wait for their answers at once.
 */
#include "keywords/tx_bits.h"

#include "keywords/flowvars.h"

enum { WORD_BITS = 16, RING_WORDS = 64 };

struct place {
	uint32_t id, tag, bit;
	uint32_t value; /* what the flowint holds for these transactions, with the tag */
};

static bool place_find(uint32_t name, const struct match *match, struct place *place)
{
	uint64_t transaction;

	if (!match->flowvars || !match->transaction || !match->transaction(match, &transaction))
		return false;
	place->id = name + 1 + transaction / WORD_BITS % RING_WORDS;
	place->tag = (uint32_t)(transaction / WORD_BITS / RING_WORDS) << WORD_BITS;
	place->bit = 1U << transaction % WORD_BITS;
	flowvars_number(*match->flowvars, place->id, &place->value);
	if (place->value >> WORD_BITS != place->tag >> WORD_BITS)
		place->value = place->tag;
	return true;
}

static bool bit_test(const void *name, const struct match *match)
{
	struct place place;

	return place_find(*(const uint32_t *)name, match, &place) && place.value & place.bit;
}

static bool bit_apply(const void *name, struct match *match)
{
	struct place place;

	return place_find(*(const uint32_t *)name, match, &place) &&
	       flowvars_set_number(match, place.id, place.value | place.bit);
}

bool tx_bit_add(struct builder *builder, char kind, const char *name, bool sets)
{
	uint32_t *id = BUILDER_NEW(builder, uint32_t);

	if (!builder_state(builder, kind, name, sets, id))
		return false;
	if (sets)
		builder_effect(builder, bit_apply, id)->writes_state = true;
	else
		builder_check(builder, bit_test, id)->reads_state = true;
	return true;
}
