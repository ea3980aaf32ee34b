/* The bytes of one fragmented datagram. The first copy of each byte is kept, and later ones are compared. */
#pragma once

#include "base/arena.h"
#include "decode/packet.h"

/* Chunks are taken as fragments touch them, so a few bytes at a far offset cost one chunk, not 64 KiB. */
enum { CHUNK_DATA_BYTES = 1984, MAX_CHUNKS = UINT16_MAX / CHUNK_DATA_BYTES + 1 };

/* All zero is an empty datagram. */
struct datagram {
	struct chunk *chunks[MAX_CHUNKS];
	uint8_t *headers;	  /* of the first fragment, from its link header to its data */
	uint16_t l3, headers_len; /* as offsets into `headers` */
	uint32_t received;	  /* distinct bytes */
	uint32_t reach;		  /* the end of the furthest fragment */
	uint32_t memory;	  /* bytes taken from the arena */
	bool has_last;
};

/* How a fragment fits those before it, from best to worst. */
enum fit { FIT_NEW, FIT_OVERLAP, FIT_CONFLICT, FIT_MALFORMED, FIT_NO_ROOM };

uint32_t fragment_id(const struct packet *fragment);

enum fit datagram_add(struct datagram *datagram, struct arena *arena, const struct packet *fragment);
/* Whether it has some of the fragment's bytes already. */
bool datagram_overlaps(const struct datagram *datagram, const struct packet *fragment);
bool datagram_complete(const struct datagram *datagram);
/* The bytes that datagram_write() may need. */
size_t datagram_len(const struct datagram *datagram);
/* Writes a complete datagram as if it had never been fragmented. Returns its length; 0 if IP cannot state it.
 */
size_t datagram_write(const struct datagram *datagram, uint8_t *frame);
/* Leaves it empty. */
void datagram_clear(struct datagram *datagram, struct arena *arena);
