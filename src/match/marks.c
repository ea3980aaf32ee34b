/* A flow has few marks, so they are a short array that is searched in full. */
#include "match/marks.h"

enum { MARKS_MOST = 1024, WORDS_STEP = 14 };

struct marks {
	uint16_t bit_count, number_count;
	uint32_t capacity;
	uint32_t words[]; /* an id and a value for each flowint, then the flowbits */
};

static size_t words_used(const struct marks *marks)
{
	return 2 * (size_t)marks->number_count + marks->bit_count;
}

size_t marks_bits(const struct marks *marks, const uint32_t **bits)
{
	*bits = marks ? marks->words + 2 * (size_t)marks->number_count : NULL;
	return marks ? marks->bit_count : 0;
}

/* These two give an index into `words`, or -1. */
static long bit_find(const struct marks *marks, uint32_t bit)
{
	const uint32_t *bits;
	size_t count = marks_bits(marks, &bits);
	for (size_t i = 0; i < count; i++)
		if (bits[i] == bit)
			return bits + i - marks->words;
	return -1;
}

static long number_find(const struct marks *marks, uint32_t id)
{
	for (long i = 0; marks && i < marks->number_count; i++)
		if (marks->words[2 * i] == id)
			return 2 * i + 1;
	return -1;
}

bool marks_has(const struct marks *marks, uint32_t bit)
{
	return bit_find(marks, bit) >= 0;
}

bool marks_number(const struct marks *marks, uint32_t id, uint32_t *value)
{
	long index = number_find(marks, id);
	*value = index >= 0 ? marks->words[index] : 0;
	return index >= 0;
}

void marks_free(struct arena *arena, struct marks *marks)
{
	if (marks)
		arena_free(arena, marks);
}

/* Makes room for one more mark of either kind. */
static struct marks *marks_grow(struct match *match)
{
	struct marks *old = *match->marks, *marks = old;
	if (old && old->bit_count + old->number_count == MARKS_MOST) {
		marks = NULL;
	} else if (!old || words_used(old) + 2 > old->capacity) {
		uint32_t capacity = WORDS_STEP + (old ? 2 * old->capacity : 0);
		marks = arena_resize(match->worker->arena, old,
				     sizeof *marks + capacity * sizeof *marks->words);
		if (marks && !old)
			marks->bit_count = marks->number_count = 0;
		if (marks) {
			marks->capacity = capacity;
			*match->marks = marks;
		}
	}
	if (!marks)
		COUNT(match->worker->counters, match_marks_no_room);
	return marks;
}

bool marks_set(struct match *match, uint32_t bit, bool on)
{
	struct marks *marks = *match->marks;
	long index = bit_find(marks, bit);
	if (on == (index >= 0) || (on && !(marks = marks_grow(match))))
		return false;
	if (on) {
		marks->words[words_used(marks)] = bit;
		marks->bit_count++;
	} else {
		marks->bit_count--;
		marks->words[index] = marks->words[words_used(marks)];
	}
	return true;
}

bool marks_set_number(struct match *match, uint32_t id, uint32_t value)
{
	struct marks *marks = *match->marks;
	long index = number_find(marks, id);
	if (index >= 0) {
		bool differs = marks->words[index] != value;
		marks->words[index] = value;
		return differs;
	}
	if (!(marks = marks_grow(match)))
		return false;
	memmove(marks->words + 2, marks->words, words_used(marks) * sizeof *marks->words);
	marks->words[0] = id;
	marks->words[1] = value;
	marks->number_count++;
	return true;
}
