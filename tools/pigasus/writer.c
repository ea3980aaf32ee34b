#include "writer.h"

#include <netinet/in.h>

enum { PROTOCOL_AT = 23, SOURCE_AT = 26, DESTINATION_AT = 30, PORTS_AT = 34, PORTS_END = 38 };

static uint32_t lines_for(size_t id_count)
{
	return flits_for((uint32_t)(id_count * sizeof(uint16_t)));
}

struct pigasus_header writer_header(struct span frame, size_t id_count)
{
	uint8_t start[PORTS_END] = { 0 };
	memcpy(start, frame.data, min_u64(frame.len, sizeof start));
	uint8_t protocol = start[PROTOCOL_AT];
	return (struct pigasus_header){
		.destination_port = load_be16(start + PORTS_AT + sizeof(uint16_t)),
		.source_port = load_be16(start + PORTS_AT),
		.destination = load_be32(start + DESTINATION_AT),
		.source = load_be32(start + SOURCE_AT),
		.protocol = protocol == IPPROTO_TCP || protocol == IPPROTO_UDP ? protocol : PIGASUS_UNPARSED,
		.id_lines = lines_for(id_count),
		.frame_len = (uint32_t)frame.len,
		.flits = 1 + flits_for((uint32_t)frame.len) + lines_for(id_count),
		.action = PIGASUS_ACTION_CHECK,
	};
}

/* Fills whole flits, and returns the slot after them. */
static uint32_t put_flits(const struct pigasus_ring *ring, uint32_t slot, const void *data, size_t len)
{
	for (size_t at = 0; at < len; at += FLIT_BYTES, slot = (slot + 1) % ring->flits) {
		memset(ring->memory->slots[slot], 0, FLIT_BYTES);
		memcpy(ring->memory->slots[slot], (const uint8_t *)data + at, min_u64(len - at, FLIT_BYTES));
	}
	return slot;
}

bool writer_put(const struct pigasus_ring *ring, const struct pigasus_header *header, struct span frame,
		const uint16_t *ids, size_t id_count)
{
	uint32_t tail = ring->registers->tail,
		 head = __atomic_load_n(&ring->registers->head, __ATOMIC_ACQUIRE);
	uint32_t room = (head + ring->flits - tail - 1) % ring->flits; /* one slot stays free */
	if (1 + flits_for((uint32_t)frame.len) + lines_for(id_count) > room)
		return false;
	tail = put_flits(ring, tail, header, sizeof *header);
	tail = put_flits(ring, tail, frame.data, frame.len);
	tail = put_flits(ring, tail, ids, id_count * sizeof *ids);
	__atomic_store_n(&ring->registers->tail, tail, __ATOMIC_RELEASE);
	__atomic_store_n(&ring->memory->tail, tail, __ATOMIC_RELEASE);
	return true;
}
