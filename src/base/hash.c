#include "base/hash.h"

#include <stdlib.h>

void hash_key_init(struct hash_key *key)
{
	arc4random_buf(key, sizeof *key);
}

uint64_t hash_bytes(const struct hash_key *key, const void *data, size_t len)
{
	const uint8_t *at = data;
	uint64_t state = key->word[0] ^ len;
	for (; len > 16; at += 16, len -= 16)
		state = hash_fold(load_le64(at) ^ key->word[1], load_le64(at + 8) ^ state) ^ key->word[2];
	uint8_t rest[16] = { 0 };
	if (len)
		memcpy(rest, at, len);
	state = hash_fold(load_le64(rest) ^ key->word[3], load_le64(rest + 8) ^ state);
	return hash_fold(state ^ key->word[4], key->word[5] | 1);
}
