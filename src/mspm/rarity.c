/*
 * Which bytes are rare in traffic? A character model, trained on the sample of everyday protocol text in
 * common_text.inc, answers. It only steers the choice of fast patterns: a wrong guess costs time, never a
 * match.
 */
#include <math.h>
#include <pthread.h>

#include "mspm/mspm.h"

enum { LONGEST_CONTEXT = 4, COUNTS_LOG2 = 18 };

/* How far the model distrusts a context that it has seen only a few times. */
#define ESCAPE 1.5F

static const char common_text[] =
#include "mspm/common_text.inc"
	;

/* Occurrences of each string of 1 to LONGEST_CONTEXT + 1 bytes, by hash. */
static uint16_t counts[1 << COUNTS_LOG2];
static pthread_once_t trained = PTHREAD_ONCE_INIT;

/* Strings are hashed from their end, so that a longer context extends a shorter one. */
static uint32_t extend(uint32_t hash, uint8_t byte)
{
	return (hash ^ hash >> 15 ^ (ascii_lower(byte) + 1U)) * 0x9e3779b1U;
}

static uint16_t *count_of(uint32_t hash)
{
	return &counts[hash >> (32 - COUNTS_LOG2)];
}

static void train(void)
{
	for (size_t end = 1; end < sizeof common_text; end++) {
		uint32_t hash = 0;
		for (size_t len = 1; len <= LONGEST_CONTEXT + 1 && len <= end; len++) {
			hash = extend(hash, (uint8_t)common_text[end - len]);
			++*count_of(hash);
		}
	}
}

/* How likely a byte is, given up to 0, 1 and so on of the bytes before it. */
struct chances {
	float given[LONGEST_CONTEXT + 1];
};

static inline struct chances chances_of(struct span bytes, size_t at)
{
	uint32_t string = extend(0, bytes.data[at]), context = 0;
	/* A fifth of traffic is taken to be compressed or encrypted, where every byte is as likely. */
	float chance = 0.8F * (float)*count_of(string) / sizeof common_text + 0.2F / 256;
	struct chances chances = { { chance } };
	size_t len = 1;
	for (; len <= LONGEST_CONTEXT && len <= at; len++) {
		context = extend(context, bytes.data[at - len]);
		string = extend(string, bytes.data[at - len]);
		uint16_t seen = *count_of(context);
		if (!seen)
			break;
		float escape = ESCAPE * sqrtf(seen);
		chance = ((float)min_u64(*count_of(string), seen) + escape * chance) / ((float)seen + escape);
		chances.given[len] = chance;
	}
	for (; len <= LONGEST_CONTEXT; len++)
		chances.given[len] = chance;
	return chances;
}

float rarity_bits(struct span bytes)
{
	pthread_once(&trained, train);
	double chance = 1;
	for (size_t at = 0; at < bytes.len; at++)
		chance *= chances_of(bytes, at).given[LONGEST_CONTEXT];
	return (float)-log2(chance);
}

size_t rarity_best_piece(struct span bytes, size_t len)
{
	pthread_once(&trained, train);
	struct chances recent[MAX_PATTERN] = { 0 };
	double least = INFINITY;
	size_t best = 0;
	for (size_t end = 1; end <= bytes.len && len < bytes.len; end++) {
		recent[(end - 1) % MAX_PATTERN] = chances_of(bytes, end - 1);
		if (end < len)
			continue;
		/* A piece is met without the bytes before it. */
		double chance = 1;
		for (size_t i = 0; i < len; i++)
			chance *= recent[(end - len + i) % MAX_PATTERN].given[min_u64(i, LONGEST_CONTEXT)];
		if (chance < least) {
			least = chance;
			best = end - len;
		}
	}
	return best;
}
