#include "flow/index.h"

void index_add(struct index *index, uint32_t hash, uint32_t entry)
{
	for (uint32_t place = hash;; place++) {
		struct bucket *bucket = bucket_at(index, place);
		unsigned free_slots = slots_signed(bucket, 0);
		if (free_slots) {
			bucket->signature[__builtin_ctz(free_slots)] = signature_of(hash);
			bucket->entry[__builtin_ctz(free_slots)] = entry;
			return;
		}
		bucket->spilled++;
	}
}

void index_remove(struct index *index, uint32_t hash, uint32_t entry)
{
	for (uint32_t place = hash;; place++) {
		struct bucket *bucket = bucket_at(index, place);
		for (unsigned slots = slots_signed(bucket, signature_of(hash)); slots; slots &= slots - 1) {
			if (bucket->entry[__builtin_ctz(slots)] == entry) {
				bucket->signature[__builtin_ctz(slots)] = 0;
				return;
			}
		}
		bucket->spilled--;
	}
}
