/* Carries a story through a gate, over a bad network, between two modelled hosts. */
#pragma once

#include "hostile/receiver.h"
#include "hostile/story.h"

struct talk {
	struct gate *gate;
	uint64_t seed;
	const struct story *story;
	/* What an attacker shows weir in place of the story. NULL for honest senders, who play no tricks. */
	const struct story *decoy;
	/* Whether another flow competes for memory. */
	bool is_crowded;

	/* Results. */
	struct receiver receivers[2]; /* by the direction that they read */
	bool leaked_after_block;
	uint64_t spare_fragments; /* dropped, but as repeats that came after their datagram had left */

	/* talk.c's own. */
	struct connection connection, neighbour;
	struct segment syns[2];
	uint32_t first_seq[2];
	size_t acked[2]; /* as far as each sender knows */
	uint32_t max_segment, disorder, trickery, fragmenting;
	uint16_t fragment_id;
	uint64_t rule_drops; /* before this talk */
	uint64_t datagrams;  /* rebuilt before the one being sent */
	bool is_blocked, victim_has_closed;
	bool closes; /* honest senders put a FIN on their last bytes */
	bool sent_fin[2];
};

/* Goes on until all is told or a sender gives up, and drains the gate. */
void talk_run(struct talk *talk);
/* Whether a receiver has assembled the first `len` bytes of its direction as the story has them. */
bool talk_delivered(const struct talk *talk, enum direction direction, size_t len);
