/*
 * TCP connections that left the table and must not go on: met again in the middle, the rest of a match would
 * pass. Each keeps four bytes here, until a new handshake on its ports or a later entry takes the place.
 */
#pragma once

#include "base/hash.h"
#include "flow/flow.h"

struct barred {
	uint32_t *slots; /* a fingerprint, above the two ends' bits */
	uint32_t mask;
	bool has_any;
	struct hash_key key;
};

bool barred_init(struct barred *barred, size_t flows);
void barred_fini(struct barred *barred);
void barred_clear(struct barred *barred);
/* `directions` are ON_ bits of the senders that may not go on; 0 forgets the connection. */
void barred_set(struct barred *barred, const struct flow *flow, unsigned directions);
unsigned barred_get(const struct barred *barred, const struct flow *flow);
