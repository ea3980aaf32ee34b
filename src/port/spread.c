#include "port/spread.h"

enum { WORD_BITS = 16, ADDRESSES_AT_V4 = 12, ADDRESSES_AT_V6 = 8, ADDRESSES_LEN_V6 = 32 };

uint32_t spread_hash(const struct packet *packet)
{
	/* The key repeats every 16 bits and the hash is linear, so the input can be folded to 16 bits first.
	 */
	const uint8_t *header = packet->data + packet->l3;
	uint64_t folded = 0;
	if (packet->ip_version == 4)
		folded = load_be64(header + ADDRESSES_AT_V4);
	else
		for (size_t i = 0; i < ADDRESSES_LEN_V6; i += sizeof folded)
			folded ^= load_be64(header + ADDRESSES_AT_V6 + i);
	folded ^= folded >> 2 * WORD_BITS;
	folded ^= folded >> WORD_BITS;

	const uint64_t key = SPREAD_KEY * UINT64_C(0x100010001);
	uint32_t hash = 0;
	for (unsigned bit = 0; bit < WORD_BITS; bit++)
		hash ^= (uint32_t)(key >> (bit + 1)) & -(uint32_t)(folded >> bit & 1);
	return hash;
}

uint32_t spread_ports_hash(const struct packet *packet)
{
	/* Hosts choose even ports, or ports in a row, so the high bits of a product are used. */
	return (spread_hash(packet) + packet->source_port + packet->destination_port) * 0x9e3779b1U;
}
