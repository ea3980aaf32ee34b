/*
 * Pinned literals. Each distinct place and width is one probe into a shared hash table, behind a bit set that
 * answers most of them. Domain names are pinned at the end, so thousands of them cost a few probes and no
 * scan.
 */
#include <stdlib.h>

#include "weir/hash.h"
#include "weir/heap.h"
#include "weir/mspm.h"

enum { SEEN_BITS_PER_BUCKET_LOG2 = 5 };

struct probe {
	uint16_t offset, width;
	uint32_t reach;		 /* the shortest buffer it fits in */
	uint64_t first_bytes[4]; /* a bit for each byte that some pin starts with */
};

struct entry {
	uint32_t check, value;
};

struct pinned {
	struct probe *probes; /* by reach */
	size_t probe_count;
	unsigned bucket_shift;
	uint64_t *seen;
	uint32_t *buckets;
	struct entry *entries;
};

size_t pinned_width(size_t len)
{
	return BIT(63 - __builtin_clzll(min_u64(len, PATTERN_MOST)));
}

/* Sets bit 5 wherever bit 6 is set. Unlike setting it everywhere, that keeps zeros and spaces apart. */
static inline uint64_t fold_case(uint64_t bytes)
{
	return bytes | (bytes >> 1 & UINT64_C(0x2020202020202020));
}

static inline uint64_t probe_hash(const struct probe *probe, const uint8_t *at)
{
	uint64_t salt = (uint64_t)probe->offset << 8 | probe->width;
	uint64_t word = probe->width >= 8   ? load_le64(at)
			: probe->width == 4 ? load_le32(at)
					    : at[0] | (uint32_t)at[probe->width - 1] << 8;
	word = fold_case(word);
	if (probe->width == 16)
		salt ^= fold_case(load_le64(at + 8));
	return hash_fold(word ^ UINT64_C(0xa0761d6478bd642f), salt ^ UINT64_C(0xe7037ed1a0b428db)) *
	       UINT64_C(0x9e3779b97f4a7c15);
}

static struct probe *probe_for(struct pinned *pinned, const struct pin *pin)
{
	uint16_t width = pin->pattern.len;
	struct probe probe = { pin->offset, width, width + (pin->offset == PINNED_AT_END ? 0 : pin->offset) };
	for (size_t i = 0; i < pinned->probe_count; i++)
		if (pinned->probes[i].offset == probe.offset && pinned->probes[i].width == probe.width)
			return &pinned->probes[i];
	(void)APPEND(pinned->probes, pinned->probe_count);
	size_t at = pinned->probe_count - 1;
	for (; at && pinned->probes[at - 1].reach > probe.reach; at--)
		pinned->probes[at] = pinned->probes[at - 1];
	pinned->probes[at] = probe;
	return &pinned->probes[at];
}

static void allow_first_byte(struct probe *probe, uint8_t byte)
{
	probe->first_bytes[byte / 64] |= BIT(byte % 64);
}

struct pinned *pinned_compile(const struct pin *pins, size_t count)
{
	struct pinned *pinned = heap_zalloc(1, sizeof *pinned);
	unsigned bucket_bits = 64 - (unsigned)__builtin_clzll(count | 15);
	pinned->bucket_shift = 64 - bucket_bits;
	pinned->seen = heap_zalloc(BIT(bucket_bits + SEEN_BITS_PER_BUCKET_LOG2) / 64, sizeof *pinned->seen);
	pinned->buckets = heap_zalloc(BIT(bucket_bits) + 1, sizeof *pinned->buckets);
	pinned->entries = heap_zalloc(count, sizeof *pinned->entries);
	for (size_t i = 0; i < count; i++) {
		struct probe *probe = probe_for(pinned, &pins[i]);
		uint8_t first = pins[i].pattern.bytes[0];
		allow_first_byte(probe, first);
		if (pins[i].pattern.nocase)
			allow_first_byte(probe, first ^ 0x20);
		uint64_t hash = probe_hash(probe, pins[i].pattern.bytes);
		uint64_t bit = hash >> (pinned->bucket_shift - SEEN_BITS_PER_BUCKET_LOG2);
		pinned->seen[bit / 64] |= BIT(bit % 64);
		pinned->buckets[hash >> pinned->bucket_shift]++;
	}
	for (size_t i = 1; i <= BIT(bucket_bits); i++)
		pinned->buckets[i] += pinned->buckets[i - 1];
	for (size_t i = 0; i < count; i++) {
		uint64_t hash = probe_hash(probe_for(pinned, &pins[i]), pins[i].pattern.bytes);
		pinned->entries[--pinned->buckets[hash >> pinned->bucket_shift]] =
			(struct entry){ (uint32_t)hash, pins[i].value };
	}
	return pinned;
}

void pinned_destroy(struct pinned *pinned)
{
	if (!pinned)
		return;
	free(pinned->probes);
	free(pinned->seen);
	free(pinned->buckets);
	free(pinned->entries);
	free(pinned);
}

void pinned_lookup(const struct pinned *pinned, struct span bytes, pinned_found_fn *found, void *user)
{
	const struct probe *end = pinned->probes + pinned->probe_count;
	for (const struct probe *probe = pinned->probes; probe < end && probe->reach <= bytes.len; probe++) {
		size_t offset = probe->offset == PINNED_AT_END ? bytes.len - probe->width : probe->offset;
		if (LIKELY(!(probe->first_bytes[bytes.data[offset] / 64] & BIT(bytes.data[offset] % 64))))
			continue;
		uint64_t hash = probe_hash(probe, bytes.data + offset);
		uint64_t bit = hash >> (pinned->bucket_shift - SEEN_BITS_PER_BUCKET_LOG2);
		if (LIKELY(!(pinned->seen[bit / 64] & BIT(bit % 64))))
			continue;
		const uint32_t *bucket = &pinned->buckets[hash >> pinned->bucket_shift];
		for (uint32_t i = bucket[0]; i < bucket[1]; i++)
			if (pinned->entries[i].check == (uint32_t)hash)
				found(user, pinned->entries[i].value);
	}
}
