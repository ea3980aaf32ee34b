/* A flow has few flowbits and flowints, so they are a short array that is searched in full. */
#include "keywords/flowvars.h"

enum { MAX_FLOWVARS = 1024, WORDS_STEP = 14 };

struct flowvars {
	uint16_t bit_count, number_count;
	uint32_t capacity;
	uint32_t words[]; /* an id and a value for each flowint, then the flowbits */
};

static size_t words_used(const struct flowvars *flowvars)
{
	return 2 * (size_t)flowvars->number_count + flowvars->bit_count;
}

size_t flowvars_bits(const struct flowvars *flowvars, const uint32_t **bits)
{
	*bits = flowvars ? flowvars->words + 2 * (size_t)flowvars->number_count : NULL;
	return flowvars ? flowvars->bit_count : 0;
}

size_t flowvars_numbers(const struct flowvars *flowvars, const uint32_t **pairs)
{
	*pairs = flowvars->words;
	return flowvars->number_count;
}

/* These two give an index into `words`, or -1. */
static long bit_find(const struct flowvars *flowvars, uint32_t bit)
{
	const uint32_t *bits;
	size_t count = flowvars_bits(flowvars, &bits);
	for (size_t i = 0; i < count; i++)
		if (bits[i] == bit)
			return bits + i - flowvars->words;
	return -1;
}

static long number_find(const struct flowvars *flowvars, uint32_t id)
{
	for (long i = 0; flowvars && i < flowvars->number_count; i++)
		if (flowvars->words[2 * i] == id)
			return 2 * i + 1;
	return -1;
}

bool flowvars_has(const struct flowvars *flowvars, uint32_t bit)
{
	return bit_find(flowvars, bit) >= 0;
}

bool flowvars_number(const struct flowvars *flowvars, uint32_t id, uint32_t *value)
{
	long index = number_find(flowvars, id);
	*value = index >= 0 ? flowvars->words[index] : 0;
	return index >= 0;
}

struct flowvars *flowvars_copy(struct arena *arena, const struct flowvars *flowvars)
{
	const size_t size = flowvars ? sizeof *flowvars + flowvars->capacity * sizeof *flowvars->words : 0;
	struct flowvars *copy = size ? arena_alloc(arena, size) : NULL;
	return copy ? memcpy(copy, flowvars, size) : NULL;
}

void flowvars_free(struct arena *arena, struct flowvars *flowvars)
{
	if (flowvars)
		arena_free(arena, flowvars);
}

/* Makes room for one more flowbit or flowint. */
static struct flowvars *flowvars_grow(struct match *match)
{
	struct flowvars *old = *match->flowvars, *flowvars = old;
	if (old && old->bit_count + old->number_count == MAX_FLOWVARS) {
		flowvars = NULL;
	} else if (!old || words_used(old) + 2 > old->capacity) {
		uint32_t capacity = WORDS_STEP + (old ? 2 * old->capacity : 0);
		flowvars = arena_resize(match->worker->arena, old,
					sizeof *flowvars + capacity * sizeof *flowvars->words);
		if (flowvars && !old)
			flowvars->bit_count = flowvars->number_count = 0;
		if (flowvars) {
			flowvars->capacity = capacity;
			*match->flowvars = flowvars;
		}
	}
	if (!flowvars)
		COUNT(match->worker->counters, match_marks_no_room);
	return flowvars;
}

bool flowvars_set(struct match *match, uint32_t bit, bool on)
{
	struct flowvars *flowvars = *match->flowvars;
	long index = bit_find(flowvars, bit);
	if (on == (index >= 0) || (on && !(flowvars = flowvars_grow(match))))
		return false;
	if (on) {
		flowvars->words[words_used(flowvars)] = bit;
		flowvars->bit_count++;
	} else {
		flowvars->bit_count--;
		flowvars->words[index] = flowvars->words[words_used(flowvars)];
	}
	return true;
}

bool flowvars_set_number(struct match *match, uint32_t id, uint32_t value)
{
	struct flowvars *flowvars = *match->flowvars;
	long index = number_find(flowvars, id);
	if (index >= 0) {
		bool differs = flowvars->words[index] != value;
		flowvars->words[index] = value;
		return differs;
	}
	if (!(flowvars = flowvars_grow(match)))
		return false;
	memmove(flowvars->words + 2, flowvars->words, words_used(flowvars) * sizeof *flowvars->words);
	flowvars->words[0] = id;
	flowvars->words[1] = value;
	flowvars->number_count++;
	return true;
}

void flowvars_save(const struct flowvars *flowvars, struct saver *saver)
{
	save_number(saver, flowvars ? flowvars->number_count : 0);
	save_number(saver, flowvars ? flowvars->bit_count : 0);
	for (size_t i = 0; flowvars && i < words_used(flowvars); i++)
		save_number(saver, flowvars->words[i]);
}

void flowvars_restore(struct match *match, struct span *fields)
{
	const uint64_t numbers = saved_number(fields), bits = saved_number(fields);
	for (uint64_t i = 0; i < min_u64(numbers, MAX_FLOWVARS); i++) {
		const uint32_t id = (uint32_t)saved_number(fields);
		flowvars_set_number(match, id, (uint32_t)saved_number(fields));
	}
	for (uint64_t i = 0; i < min_u64(bits, MAX_FLOWVARS); i++)
		flowvars_set(match, (uint32_t)saved_number(fields), true);
}
