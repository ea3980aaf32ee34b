/* Reads a ring. The card can write it at any time, so each byte is copied out once and checked there. */
#include <netinet/in.h>

#include "offload/pigasus.h"

/* Registers take single 32-bit accesses. */
static void store(uint32_t *word, uint32_t value)
{
	__atomic_store_n(word, value, __ATOMIC_RELEASE);
}

static uint32_t load(const uint32_t *word)
{
	return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

bool pigasus_ring_attach(struct pigasus_ring *ring, struct error *error)
{
	/* Only a reset clears the card's tail, while the memory is new and zero. */
	ring->head = load(&ring->registers->tail);
	if (ring->head >= ring->flits)
		return error_set(error, "the card's tail is %u, past offload.pigasus.ring-flits", ring->head);
	store(&ring->memory->tail, ring->head);
	pigasus_ring_release(ring);
	return true;
}

void pigasus_ring_release(struct pigasus_ring *ring)
{
	store(&ring->registers->head, ring->head);
}

/* From `skip` flits past the head. A record continues at slot 0 when it meets the end. */
static void copy_out(const struct pigasus_ring *ring, uint32_t skip, void *to, size_t len)
{
	uint32_t slot = (ring->head + skip) % ring->flits;
	size_t before_end = min_u64(len, (size_t)(ring->flits - slot) * FLIT_BYTES);
	memcpy(mempcpy(to, ring->memory->slots + slot, before_end), ring->memory->slots, len - before_end);
}

static bool has_sound_lengths(const struct pigasus_header *header, uint32_t waiting)
{
	return header->frame_len >= MIN_PIGASUS_FRAME && header->frame_len <= MAX_PIGASUS_FRAME &&
	       header->id_lines && header->flits <= waiting &&
	       header->flits == 1 + (uint64_t)flits_for(header->frame_len) + header->id_lines;
}

static bool has_sound_fields(const struct pigasus_header *header)
{
	static const uint8_t zero[sizeof header->zero];
	return header->id <= UINT8_MAX && header->action == PIGASUS_ACTION_CHECK &&
	       (header->protocol == IPPROTO_TCP || header->protocol == IPPROTO_UDP ||
		header->protocol == PIGASUS_UNPARSED) &&
	       !memcmp(header->zero, zero, sizeof zero);
}

static void keep_id(struct pigasus_record *record, uint16_t id)
{
	for (unsigned i = 0; i < record->id_count; i++)
		if (record->ids[i] == id)
			return;
	if (record->id_count < COUNT_OF(record->ids))
		record->ids[record->id_count++] = id;
}

static bool read_ids(const struct pigasus_ring *ring, struct pigasus_record *record)
{
	record->id_count = 0;
	for (uint32_t flit = record->header.flits - record->header.id_lines; flit < record->header.flits;
	     flit++) {
		uint16_t line[IDS_A_LINE];
		copy_out(ring, flit, line, sizeof line);
		for (unsigned i = 0; i < IDS_A_LINE; i++) {
			if (line[i] > MAX_PIGASUS_RULE_ID)
				return false;
			if (line[i]) /* zero is a blank, and no end */
				keep_id(record, line[i]);
		}
	}
	return true;
}

bool pigasus_ring_read(struct pigasus_ring *ring, struct pigasus_record *record)
{
	uint32_t tail = load(&ring->memory->tail);
	ring->rejected += tail >= ring->flits && !ring->has_bad_tail;
	ring->has_bad_tail = tail >= ring->flits;
	while (!ring->has_bad_tail && ring->head != tail) {
		struct pigasus_header *header = &record->header;
		copy_out(ring, 0, header, sizeof *header);
		if (!has_sound_lengths(header, (tail + ring->flits - ring->head) % ring->flits)) {
			/* Nothing marks a header, but the tail only ever stands between two records. */
			ring->head = tail;
		} else {
			bool is_sound = has_sound_fields(header) && read_ids(ring, record);
			copy_out(ring, 1, record->frame, header->frame_len);
			ring->head = (ring->head + header->flits) % ring->flits;
			if (is_sound)
				return true;
		}
		ring->rejected++;
	}
	return false;
}
