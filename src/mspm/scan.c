/* The portable kernel, and confirmation. */
#include "mspm/tables.h"

/* The byte at a place, which is negative in `before`; 0 outside both. */
static uint8_t byte_at(const struct input *input, ptrdiff_t at)
{
	if (at >= 0)
		return (size_t)at < input->bytes.len ? input->bytes.data[at] : 0;
	return (size_t)-at <= input->before.len ? input->before.data[input->before.len + at] : 0;
}

static inline void confirm(const struct mspm *mspm, uint32_t pattern, const struct input *input,
			   ptrdiff_t start, struct hits *hits)
{
	const struct confirm *wanted = &mspm->confirms[pattern];
	ptrdiff_t end = start + wanted->len;
	uint8_t joined[MAX_PATTERN];
	if (end > (ptrdiff_t)input->bytes.len)
		return;
	if (UNLIKELY(start < 0)) {
		if (end <= 0 || (size_t)-start > input->before.len)
			return;
		memcpy(joined, input->before.data + input->before.len + start, -start);
		memcpy(joined - start, input->bytes.data, end);
	}
	uint64_t head, tail;
	confirm_load(start < 0 ? joined : input->bytes.data + start, wanted->len, &head, &tail);
	if ((head | wanted->head_fold) == wanted->head && (tail | wanted->tail_fold) == wanted->tail)
		hits_add(hits, pattern, (uint32_t)end);
}

/* The eight bytes around a gram. */
static uint64_t probe_at(const struct input *input, ptrdiff_t at)
{
	if (LIKELY(at >= MARGIN && (size_t)at + GRAM + MARGIN <= input->bytes.len))
		return load_le64(input->bytes.data + at - MARGIN);
	uint64_t probe = 0;
	for (unsigned i = 0; i < PROBE_BYTES; i++)
		probe |= (uint64_t)byte_at(input, at - MARGIN + i) << 8 * i;
	return probe;
}

void probe_hits_confirm(const struct mspm *mspm, const struct probe_hit *found, size_t count,
			const struct input *input, struct hits *hits)
{
	/* Entries are seldom in the cache, so all are asked for before any is read. */
	for (const struct probe_hit *each = found + 1; each < found + count; each++)
		prefetch(each->table->entries + *each->entry_range);
	for (const struct probe_hit *each = found; each < found + count; each++) {
		const struct table *table = each->table;
		const uint32_t *first = each->entry_range;

		bool fits = false;
		for (const struct entry *entry = table->entries + first[0]; entry < table->entries + first[1];
		     entry++) {
			if (LIKELY(!entry_fits(entry, each->probe)))
				continue;
			fits = true;
			confirm(mspm, entry->pattern, input, each->at - entry->offset, hits);
		}
		if (!fits)
			*known_miss_for(hits, table, each->probe) =
				(struct known_miss){ each->probe, table->serial };
	}
}

static unsigned buckets_allowed(const struct masks *masks, uint64_t bytes)
{
	unsigned buckets = UINT8_MAX;
	for (size_t place = 0; place < MASK_BYTES && buckets; place++, bytes >>= 8)
		buckets &= masks->by_low_nibble[place][bytes & 15] &
			   masks->by_high_nibble[place][bytes >> 4 & 15];
	return buckets;
}

static void masks_confirm(const struct mspm *mspm, unsigned buckets, const struct input *input, ptrdiff_t at,
			  struct hits *hits)
{
	const struct masks *masks = mspm->masks;
	for (; buckets; buckets &= buckets - 1) {
		const uint32_t *start = &masks->bucket_start[__builtin_ctz(buckets)];
		for (uint32_t i = start[0]; i < start[1]; i++)
			confirm(mspm, masks->patterns[i].pattern, input, at - masks->patterns[i].offset,
				hits);
	}
}

void masks_confirm_places(const struct mspm *mspm, const uint8_t *buckets, uint32_t places,
			  const struct input *input, ptrdiff_t start, struct hits *hits)
{
	for (; places; places &= places - 1) {
		unsigned place = __builtin_ctz(places);
		masks_confirm(mspm, buckets[place], input, start + place - (MASK_BYTES - 1), hits);
	}
}

static bool word_allows(uint64_t word, uint64_t probe)
{
	for (unsigned i = 0; i < PROBE_BYTES; i++)
		if (word >> 8 * i & class_bit((uint8_t)(probe >> 8 * i)))
			return false;
	return true;
}

void scan_portable(const struct mspm *mspm, struct span before, struct span bytes, struct hits *hits)
{
	const struct input *input = &(struct input){ before, bytes };
	ptrdiff_t end = (ptrdiff_t)input->bytes.len;
	for (ptrdiff_t at = -(ptrdiff_t)input->before.len; mspm->masks && at < end; at++)
		masks_confirm(mspm, buckets_allowed(mspm->masks, probe_at(input, at + MARGIN)), input, at,
			      hits);
	for (unsigned i = 0; i < mspm->table_count; i++) {
		const struct table *table = &mspm->tables[i];
		ptrdiff_t at = table_phase(i) - (input->before.len ? MAX_PATTERN : 0);
		for (; at < end; at += GRAM) {
			uint64_t probe = probe_at(input, at);
			uint32_t word = word_index(table, (uint32_t)(probe >> 8 * MARGIN));
			if (table->words[word] != UINT64_MAX && word_allows(table->words[word], probe))
				probe_hits_confirm(mspm,
						   (struct probe_hit[]){ probe_hit_of(table, probe, at) }, 1,
						   input, hits);
		}
	}
}

static NEVER_INLINE void scan_stretches(const struct mspm *mspm, struct span before, struct span bytes,
					struct hits *hits)
{
	for (size_t from = 0; from < bytes.len; from += STRETCH) {
		hits->origin = (uint32_t)from;
		mspm->scan(mspm,
			   from ? (struct span){ bytes.data + from - MAX_PATTERN, MAX_PATTERN } : before,
			   (struct span){ bytes.data + from, min_u64(bytes.len - from, STRETCH) }, hits);
	}
	hits->origin = 0;
}

ALWAYS_INLINE void mspm_scan_after(const struct mspm *mspm, struct span before, struct span bytes,
				   struct hits *hits)
{
	hits->count = 0;
	if (UNLIKELY(bytes.len > STRETCH))
		scan_stretches(mspm, before, bytes, hits);
	else if (bytes.len && before.len + bytes.len >= mspm->shortest)
		mspm->scan(mspm, before, bytes, hits);
}
