/* Keyed hashing, for every table that traffic can fill. */
#pragma once

#include "base/bytes.h"

struct hash_key {
	uint64_t word[6];
};

/* Draws a secret key from the kernel. */
void hash_key_init(struct hash_key *key);

/* The two halves of a 128-bit product, folded. Mix a secret word into each argument. */
static inline uint64_t hash_fold(uint64_t a, uint64_t b)
{
	unsigned __int128 product = (unsigned __int128)a * b;
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(const struct hash_key *key, const void *data, size_t len);
