/* The card's side of a Pigasus ring, for the model and for the driver's tests. */
#pragma once

#include "offload/pigasus.h"

/* The header that the card gives a frame. Like the card, it reads every frame as if it were plain IPv4. */
struct pigasus_header writer_header(struct span frame, size_t id_count);
/* Writes a record at the tail, and then moves the tail. False, writing nothing, while there is no room. */
bool writer_put(const struct pigasus_ring *ring, const struct pigasus_header *header, struct span frame,
		const uint16_t *ids, size_t id_count);
