/*
 * Anchored literals. Each distinct place and width is one probe into a shared hash table, behind a bit set
 * that answers most of them. Domain names are anchored at the end, so thousands of them cost a few probes and
 * no scan. Few probes are made at all: at the start and the end, the two bytes there say which widths to try,
 * and further in, a probe knows the bits that all its anchors share.
 */
#include "base/hash.h"
#include "base/heap.h"
#include "mspm/halves.h"
#include "mspm/mspm.h"

enum { SEEN_BITS_PER_BUCKET_LOG2 = 5, LANES = 8, HALVES = 2, PAIRS = 1024 };

enum edge { AT_START, AT_END, EDGES };

struct probe {
	uint16_t offset, width;
	uint16_t second;      /* the offset of the other byte that is tested first */
	uint16_t mask, value; /* of those two */
};

struct entry {
	uint32_t check, value;
};

/* The inner probes that start in one half of a buffer's first 32 bytes, to be tested at once. */
struct lanes {
	_Alignas(HALF) uint8_t picks[LANES][2];
	uint16_t masks[LANES], values[LANES];
};

struct anchored {
	uint32_t shortest;		  /* the buffer that some anchor fits in */
	uint32_t probe_count, lane_count; /* the first probes have lanes */
	bool has_end_anchors;
	uint8_t bucket_shift;
	struct lanes lanes[HALVES];
	uint8_t probe_of_lane[HALVES * LANES];
	uint64_t *seen;
	uint32_t *buckets;
	struct entry *entries;
	struct probe *probes; /* the inner ones */
	/* Widths are powers of two, and so their own bits. */
	struct widths {
		uint8_t by_outermost[256], by_pair[PAIRS];
	} widths[EDGES];
	uint8_t next_end[MAX_ANCHORED_OFFSET]; /* by offset: the first place after it where a anchor ends, or
						* 0
						*/
};

ALWAYS_INLINE size_t anchored_width(size_t len)
{
	return BIT(63 - __builtin_clzll(min_u64(len, MAX_PATTERN)));
}

/* Sets bit 5 wherever bit 6 is set. Unlike setting it everywhere, that keeps zeros and spaces apart. */
static inline uint64_t fold_case(uint64_t bytes)
{
	return bytes | (bytes >> 1 & CASE_BITS);
}

static inline uint16_t two_bytes(const uint8_t *at, unsigned apart)
{
	return (uint16_t)(at[0] | at[apart] << 8);
}

static inline unsigned pair_index(uint8_t outermost, uint8_t next)
{
	return (outermost * 37U + next) % PAIRS;
}

static inline uint64_t probe_hash(unsigned offset, unsigned width, const uint8_t *at)
{
	uint64_t salt = (uint64_t)offset << 8 | width;
	uint64_t word = width >= 8 ? load_le64(at) : width == 4 ? load_le32(at) : two_bytes(at, width - 1);
	word = fold_case(word);
	if (width == 16)
		salt ^= fold_case(load_le64(at + 8));
	return hash_fold(word ^ UINT64_C(0xa0761d6478bd642f), salt ^ UINT64_C(0xe7037ed1a0b428db)) *
	       UINT64_C(0x9e3779b97f4a7c15);
}

static uint64_t anchor_hash(const struct anchor *anchor)
{
	return probe_hash(anchor->offset, anchor->pattern.len, anchor->pattern.bytes);
}

static void enter_inner(struct anchored *anchored, const struct anchor *anchor)
{
	unsigned second = min_u64(anchor->offset + anchor->pattern.len - 1, anchor->offset | (HALF - 1));
	struct probe wanted = { anchor->offset, anchor->pattern.len, second,
				anchor->pattern.nocase ? 0xdfdf : UINT16_MAX,
				two_bytes(anchor->pattern.bytes, second - anchor->offset) };
	for (struct probe *probe = anchored->probes;
	     probe && probe < anchored->probes + anchored->probe_count; probe++) {
		if (probe->offset == wanted.offset && probe->width == wanted.width) {
			probe->mask &= wanted.mask & ~(probe->value ^ wanted.value);
			return;
		}
	}
	*APPEND(anchored->probes, anchored->probe_count) = wanted;
}

static void enter_at_edge(struct anchored *anchored, const struct pattern *pattern, enum edge edge)
{
	const unsigned last = pattern->len - 1, inward = last > 0, flip = pattern->nocase ? 0x20 : 0;
	const uint8_t outermost = pattern->bytes[edge == AT_END ? last : 0];
	const uint8_t next = pattern->bytes[edge == AT_END ? last - inward : inward];
	anchored->has_end_anchors |= edge == AT_END;
	for (unsigned cases = 0; cases < 4; cases++) {
		uint8_t byte = outermost ^ (cases & 1 ? flip : 0);
		anchored->widths[edge].by_outermost[byte] |= pattern->len;
		anchored->widths[edge].by_pair[pair_index(byte, next ^ (cases & 2 ? flip : 0))] |=
			pattern->len;
	}
}

static void note_end(struct anchored *anchored, unsigned end)
{
	for (unsigned at = end; at-- && (!anchored->next_end[at] || anchored->next_end[at] > end);)
		anchored->next_end[at] = (uint8_t)end;
}

/* Probes that have no lane go last. */
static void fill_lanes(struct anchored *anchored)
{
	unsigned filled[HALVES] = { 0 };
	for (unsigned lane = 0; lane < HALVES * LANES; lane++)
		anchored->lanes[lane / LANES].values[lane % LANES] = 1; /* which an empty mask never gives */
	for (unsigned i = 0; i < anchored->probe_count; i++) {
		struct probe probe = anchored->probes[i];
		unsigned half = probe.offset / HALF;
		if (half >= HALVES || filled[half] == LANES)
			continue;
		struct lanes *lanes = &anchored->lanes[half];
		unsigned lane = filled[half]++;
		lanes->picks[lane][0] = probe.offset % HALF;
		lanes->picks[lane][1] = probe.second % HALF;
		lanes->masks[lane] = probe.mask;
		lanes->values[lane] = probe.value & probe.mask;
		anchored->probe_of_lane[half * LANES + lane] = anchored->lane_count;
		anchored->probes[i] = anchored->probes[anchored->lane_count];
		anchored->probes[anchored->lane_count++] = probe;
	}
}

struct anchored *anchored_compile(struct pool *pool, const struct anchor *anchors, size_t count)
{
	struct anchored *anchored = POOL_NEW(pool, struct anchored);
	unsigned bucket_bits = 64 - (unsigned)__builtin_clzll(count | 15);
	anchored->bucket_shift = 64 - bucket_bits;
	POOL_ARRAY(pool, anchored->seen, BIT(bucket_bits + SEEN_BITS_PER_BUCKET_LOG2) / 64);
	POOL_ARRAY(pool, anchored->buckets, BIT(bucket_bits) + 1);
	POOL_ARRAY(pool, anchored->entries, count);
	anchored->shortest = UINT32_MAX;
	for (size_t i = 0; i < count; i++) {
		anchored->shortest =
			min_u64(anchored->shortest,
				anchors[i].pattern.len +
					(anchors[i].offset == ANCHORED_AT_END ? 0 : anchors[i].offset));
		if (anchors[i].offset && anchors[i].offset != ANCHORED_AT_END)
			enter_inner(anchored, &anchors[i]);
		else
			enter_at_edge(anchored, &anchors[i].pattern, anchors[i].offset ? AT_END : AT_START);
		if (anchors[i].offset != ANCHORED_AT_END)
			note_end(anchored, anchors[i].offset + anchors[i].pattern.len);
		uint64_t hash = anchor_hash(&anchors[i]);
		uint64_t bit = hash >> (anchored->bucket_shift - SEEN_BITS_PER_BUCKET_LOG2);
		anchored->seen[bit / 64] |= BIT(bit % 64);
		anchored->buckets[hash >> anchored->bucket_shift]++;
	}
	for (size_t i = 1; i <= BIT(bucket_bits); i++)
		anchored->buckets[i] += anchored->buckets[i - 1];
	for (size_t i = 0; i < count; i++) {
		uint64_t hash = anchor_hash(&anchors[i]);
		anchored->entries[--anchored->buckets[hash >> anchored->bucket_shift]] =
			(struct entry){ (uint32_t)hash, anchors[i].value };
	}
	fill_lanes(anchored);
	POOL_ADOPT(pool, anchored->probes, anchored->probe_count);
	return anchored;
}

ALWAYS_INLINE uint64_t anchored_next_end(const struct anchored *anchored, uint64_t offset)
{
	return anchored && offset < MAX_ANCHORED_OFFSET && anchored->next_end[offset]
		       ? anchored->next_end[offset]
		       : UINT64_MAX;
}

static inline void look_up(const struct anchored *anchored, uint64_t hash, anchored_found_fn *found,
			   void *user)
{
	uint64_t bit = hash >> (anchored->bucket_shift - SEEN_BITS_PER_BUCKET_LOG2);
	if (LIKELY(!(anchored->seen[bit / 64] & BIT(bit % 64))))
		return;
	const uint32_t *bucket = &anchored->buckets[hash >> anchored->bucket_shift];
	for (uint32_t i = bucket[0]; i < bucket[1]; i++)
		if (anchored->entries[i].check == (uint32_t)hash)
			found(user, anchored->entries[i].value);
}

/* The widths of the anchors that could lie at an edge. One of a single byte needs nothing of the next. */
static inline unsigned edge_widths(const struct anchored *anchored, enum edge edge, uint8_t outermost,
				   uint8_t next)
{
	const struct widths *widths = &anchored->widths[edge];
	unsigned allowed = widths->by_outermost[outermost];
	/* Mostly none is, and then one line of the pairs serves for all. */
	return allowed & (widths->by_pair[pair_index(outermost, next) & -(unsigned)(allowed > 1)] | 1);
}

static inline __m128i test_lanes(const struct lanes *lanes, __m128i half)
{
	const __m128i *rows = (const __m128i *)lanes;
	return _mm_cmpeq_epi16(_mm_shuffle_epi8(half, rows[0]) & rows[1], rows[2]);
}

/* The probes with lanes that may be worth making, as bits. */
static ALWAYS_INLINE unsigned busy_lanes(const struct anchored *anchored, struct span bytes)
{
	if (bytes.len < HALF)
		return (unsigned)_mm_movemask_epi8(_mm_packs_epi16(
			test_lanes(&anchored->lanes[0], load_few(bytes)), _mm_setzero_si128()));
	return (unsigned)_mm_movemask_epi8(
		_mm_packs_epi16(test_lanes(&anchored->lanes[0], load_half(bytes.data)),
				test_lanes(&anchored->lanes[1], load_within(bytes, HALF))));
}

static inline void look_up_inner(const struct anchored *anchored, struct probe probe, struct span bytes,
				 anchored_found_fn *found, void *user)
{
	if (probe.offset + probe.width <= bytes.len &&
	    !((two_bytes(bytes.data + probe.offset, probe.second - probe.offset) ^ probe.value) & probe.mask))
		look_up(anchored, probe_hash(probe.offset, probe.width, bytes.data + probe.offset), found,
			user);
}

/* What the quick tests leave to be looked up: the widths at each edge, and the lanes. */
struct wanted {
	uint8_t widths[EDGES];
	uint16_t lanes;
};

static NEVER_INLINE void look_up_wanted(const struct anchored *anchored, struct span bytes,
					struct wanted wanted, anchored_found_fn *found, void *user)
{
	const uint8_t *end = bytes.data + bytes.len;
	const unsigned short_enough = 2 * anchored_width(bytes.len) - 1;
	for (unsigned widths = wanted.widths[AT_START] & short_enough; widths; widths &= widths - 1)
		look_up(anchored, probe_hash(0, widths & -widths, bytes.data), found, user);
	for (unsigned widths = wanted.widths[AT_END] & short_enough; widths; widths &= widths - 1)
		look_up(anchored, probe_hash(ANCHORED_AT_END, widths & -widths, end - (widths & -widths)),
			found, user);
	for (unsigned lanes = wanted.lanes; lanes; lanes &= lanes - 1)
		look_up_inner(anchored, anchored->probes[anchored->probe_of_lane[__builtin_ctz(lanes)]],
			      bytes, found, user);
	for (uint32_t i = anchored->lane_count; i < anchored->probe_count; i++)
		look_up_inner(anchored, anchored->probes[i], bytes, found, user);
}

ALWAYS_INLINE void anchored_lookup(const struct anchored *anchored, struct span bytes,
				   anchored_found_fn *found, void *user)
{
	if (bytes.len < anchored->shortest)
		return;
	const uint8_t *last = bytes.data + bytes.len - 1;
	const size_t inward = bytes.len > 1;
	const unsigned lanes = anchored->lane_count ? busy_lanes(anchored, bytes) : 0;
	const unsigned at_start = edge_widths(anchored, AT_START, bytes.data[0], bytes.data[inward]);
	const unsigned at_end =
		anchored->has_end_anchors ? edge_widths(anchored, AT_END, *last, *(last - inward)) : 0;
	if (lanes | at_start | at_end | (anchored->probe_count - anchored->lane_count))
		look_up_wanted(anchored, bytes, (struct wanted){ { at_start, at_end }, lanes }, found, user);
}
