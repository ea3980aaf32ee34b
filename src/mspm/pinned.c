/*
 * Pinned literals. Each distinct place and width is one probe into a shared hash table, behind a bit set that
 * answers most of them. Domain names are pinned at the end, so thousands of them cost a few probes and no
 * scan. Few probes are made at all: at the start and the end, the two bytes there say which widths to try,
 * and further in, a probe knows the bits that all its pins share.
 */
#include <stdlib.h>
#include <tmmintrin.h>

#include "weir/hash.h"
#include "weir/heap.h"
#include "weir/mspm.h"

enum { SEEN_BITS_PER_BUCKET_LOG2 = 5, LANES = 8, LANE_SETS = 2, HALF_HEAD = 16, HEAD = 2 * HALF_HEAD };

enum edge { AT_START, AT_END, EDGES };

struct probe {
	uint16_t offset, width;
	uint16_t mask, value; /* of its first and last byte */
};

struct entry {
	uint32_t check, value;
};

/* Eight inner probes, whose outer bytes are picked from each half of a buffer's head and tested at once. */
struct lanes {
	uint8_t picks[2][LANES][2];
	uint16_t masks[LANES], values[LANES];
};

struct pinned {
	uint32_t probe_count, lane_count; /* the first probes have lanes, if they lie in the head */
	bool has_end_pins;
	unsigned bucket_shift;
	uint64_t *seen;
	uint32_t *buckets;
	struct entry *entries;
	struct probe *probes; /* the inner ones, by the shortest buffer that they fit in */
	struct lanes lanes[LANE_SETS];
	/* By the outermost byte and the next. Widths are powers of two, and so their own bits. */
	uint8_t widths[EDGES][2][256];
};

ALWAYS_INLINE size_t pinned_width(size_t len)
{
	return BIT(63 - __builtin_clzll(min_u64(len, PATTERN_MOST)));
}

/* Sets bit 5 wherever bit 6 is set. Unlike setting it everywhere, that keeps zeros and spaces apart. */
static inline uint64_t fold_case(uint64_t bytes)
{
	return bytes | (bytes >> 1 & UINT64_C(0x2020202020202020));
}

static inline uint16_t outer_bytes(const uint8_t *at, unsigned width)
{
	return (uint16_t)(at[0] | at[width - 1] << 8);
}

static inline uint64_t probe_hash(unsigned offset, unsigned width, const uint8_t *at)
{
	uint64_t salt = (uint64_t)offset << 8 | width;
	uint64_t word = width >= 8 ? load_le64(at) : width == 4 ? load_le32(at) : outer_bytes(at, width);
	word = fold_case(word);
	if (width == 16)
		salt ^= fold_case(load_le64(at + 8));
	return hash_fold(word ^ UINT64_C(0xa0761d6478bd642f), salt ^ UINT64_C(0xe7037ed1a0b428db)) *
	       UINT64_C(0x9e3779b97f4a7c15);
}

static uint64_t pin_hash(const struct pin *pin)
{
	return probe_hash(pin->offset, pin->pattern.len, pin->pattern.bytes);
}

static void enter_inner(struct pinned *pinned, const struct pin *pin)
{
	struct probe wanted = { pin->offset, pin->pattern.len, pin->pattern.nocase ? 0xdfdf : UINT16_MAX,
				outer_bytes(pin->pattern.bytes, pin->pattern.len) };
	for (struct probe *probe = pinned->probes; probe && probe < pinned->probes + pinned->probe_count;
	     probe++) {
		if (probe->offset == wanted.offset && probe->width == wanted.width) {
			probe->mask &= wanted.mask & ~(probe->value ^ wanted.value);
			return;
		}
	}
	size_t at = pinned->probe_count;
	(void)APPEND(pinned->probes, pinned->probe_count);
	for (; at &&
	       pinned->probes[at - 1].offset + pinned->probes[at - 1].width > wanted.offset + wanted.width;
	     at--)
		pinned->probes[at] = pinned->probes[at - 1];
	pinned->probes[at] = wanted;
}

static void enter_at_edge(struct pinned *pinned, const struct pattern *pattern, enum edge edge)
{
	pinned->has_end_pins |= edge == AT_END;
	for (unsigned depth = 0; depth < 2 && depth < pattern->len; depth++) {
		uint8_t byte = pattern->bytes[edge == AT_END ? pattern->len - 1 - depth : depth];
		pinned->widths[edge][depth][byte] |= pattern->len;
		pinned->widths[edge][depth][byte ^ (pattern->nocase ? 0x20 : 0)] |= pattern->len;
	}
}

static void fill_lanes(struct pinned *pinned)
{
	enum { PICK_NONE = 0x80 };
	for (unsigned i = 0; i < LANE_SETS * LANES; i++) {
		struct lanes *lanes = &pinned->lanes[i / LANES];
		lanes->values[i % LANES] = 1; /* which an empty mask never gives */
		if (i >= pinned->probe_count || pinned->probes[i].offset + pinned->probes[i].width > HEAD)
			continue;
		struct probe probe = pinned->probes[i];
		unsigned places[] = { probe.offset, probe.offset + probe.width - 1U };
		for (unsigned half = 0; half < 2; half++)
			for (unsigned k = 0; k < 2; k++)
				lanes->picks[half][i % LANES][k] =
					places[k] / HALF_HEAD == half ? places[k] % HALF_HEAD : PICK_NONE;
		lanes->masks[i % LANES] = probe.mask;
		lanes->values[i % LANES] = probe.value & probe.mask;
		pinned->lane_count++;
	}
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
		if (pins[i].offset && pins[i].offset != PINNED_AT_END)
			enter_inner(pinned, &pins[i]);
		else
			enter_at_edge(pinned, &pins[i].pattern, pins[i].offset ? AT_END : AT_START);
		uint64_t hash = pin_hash(&pins[i]);
		uint64_t bit = hash >> (pinned->bucket_shift - SEEN_BITS_PER_BUCKET_LOG2);
		pinned->seen[bit / 64] |= BIT(bit % 64);
		pinned->buckets[hash >> pinned->bucket_shift]++;
	}
	for (size_t i = 1; i <= BIT(bucket_bits); i++)
		pinned->buckets[i] += pinned->buckets[i - 1];
	for (size_t i = 0; i < count; i++) {
		uint64_t hash = pin_hash(&pins[i]);
		pinned->entries[--pinned->buckets[hash >> pinned->bucket_shift]] =
			(struct entry){ (uint32_t)hash, pins[i].value };
	}
	fill_lanes(pinned);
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

static inline void look_up(const struct pinned *pinned, uint64_t hash, pinned_found_fn *found, void *user)
{
	uint64_t bit = hash >> (pinned->bucket_shift - SEEN_BITS_PER_BUCKET_LOG2);
	if (LIKELY(!(pinned->seen[bit / 64] & BIT(bit % 64))))
		return;
	const uint32_t *bucket = &pinned->buckets[hash >> pinned->bucket_shift];
	for (uint32_t i = bucket[0]; i < bucket[1]; i++)
		if (pinned->entries[i].check == (uint32_t)hash)
			found(user, pinned->entries[i].value);
}

/* The widths of the pins that could lie at an edge. One of a single byte needs nothing of the next. */
static inline unsigned edge_widths(const struct pinned *pinned, enum edge edge, uint8_t outermost,
				   uint8_t next)
{
	return pinned->widths[edge][0][outermost] & (pinned->widths[edge][1][next] | 1);
}

static inline __m128i load_lanes(const void *at)
{
	return _mm_loadu_si128(at);
}

static inline __m128i test_lanes(const struct lanes *lanes, const uint8_t head[HEAD])
{
	__m128i outer = _mm_shuffle_epi8(load_lanes(head), load_lanes(lanes->picks[0])) |
			_mm_shuffle_epi8(load_lanes(head + HALF_HEAD), load_lanes(lanes->picks[1]));
	return _mm_cmpeq_epi16(outer & load_lanes(lanes->masks), load_lanes(lanes->values));
}

/* The probes with lanes that are worth making, as bits. */
static inline unsigned busy_lanes(const struct pinned *pinned, const uint8_t head[HEAD])
{
	return (unsigned)_mm_movemask_epi8(
		_mm_packs_epi16(test_lanes(&pinned->lanes[0], head), test_lanes(&pinned->lanes[1], head)));
}

static inline void look_up_inner(const struct pinned *pinned, struct probe probe, struct span bytes,
				 pinned_found_fn *found, void *user)
{
	look_up(pinned, probe_hash(probe.offset, probe.width, bytes.data + probe.offset), found, user);
}

static NEVER_INLINE void look_up_all(const struct pinned *pinned, struct span bytes, unsigned lanes,
				     pinned_found_fn *found, void *user)
{
	const uint8_t *end = bytes.data + bytes.len;
	unsigned fitting = 2 * pinned_width(bytes.len) - 1, next = bytes.len > 1;
	for (unsigned widths = edge_widths(pinned, AT_START, bytes.data[0], bytes.data[next]) & fitting;
	     widths; widths &= widths - 1)
		look_up(pinned, probe_hash(0, widths & -widths, bytes.data), found, user);
	for (unsigned widths = pinned->has_end_pins
				       ? edge_widths(pinned, AT_END, end[-1], *(end - 1 - next)) & fitting
				       : 0;
	     widths; widths &= widths - 1)
		look_up(pinned, probe_hash(PINNED_AT_END, widths & -widths, end - (widths & -widths)), found,
			user);
	for (; lanes; lanes &= lanes - 1)
		look_up_inner(pinned, pinned->probes[__builtin_ctz(lanes)], bytes, found, user);
	for (uint32_t i = bytes.len < HEAD ? 0 : pinned->lane_count; i < pinned->probe_count; i++) {
		struct probe probe = pinned->probes[i];
		if (probe.offset + probe.width > bytes.len)
			break;
		if (UNLIKELY(!((outer_bytes(bytes.data + probe.offset, probe.width) ^ probe.value) &
			       probe.mask)))
			look_up_inner(pinned, probe, bytes, found, user);
	}
}

ALWAYS_INLINE void pinned_lookup(const struct pinned *pinned, struct span bytes, pinned_found_fn *found,
				 void *user)
{
	unsigned lanes = 0;
	if (LIKELY(bytes.len >= HEAD)) {
		lanes = pinned->lane_count ? busy_lanes(pinned, bytes.data) : 0;
		if (!(lanes | edge_widths(pinned, AT_START, bytes.data[0], bytes.data[1]) |
		      pinned->has_end_pins | (pinned->probe_count - pinned->lane_count)))
			return;
	}
	if (bytes.len)
		look_up_all(pinned, bytes, lanes, found, user);
}
