/*
 * What two applications say to each other, in some disguise. A story and its harmless twin come from one seed
 * and differ in one letter, so whatever mixture of the two a receiver assembles is one or the other.
 */
#pragma once

#include "hostile/text.h"

enum { MAX_STORY_TURNS = 16 };

#define STORY_RAW_ATTACK "raw-attack"

/* The same drop rules in two dialects. */
extern const char *const story_rules[2];

struct story {
	const char *plot;
	uint16_t port;
	/* By sender. One has the mark: with that byte, its receiver has a whole match. */
	struct text said[2];
	/* In place of a mark: the client's byte that hides a match, unless it is taken out as urgent. */
	size_t urgent_at;
	struct story_turn {
		enum direction direction;
		size_t end;
	} turns[MAX_STORY_TURNS];
	unsigned turn_count;
};

void story_write(struct story *story, uint64_t seed, bool is_attack);
