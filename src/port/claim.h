/* Keeps weir off ports where it would protect nothing. */
#pragma once

#include "port/port.h"

/* Keeps other weirs off the ports of an inline run. All zero holds nothing. */
struct port_claims {
	int descriptors[MAX_PORTS];
	unsigned count;
};

/*
 * Fails if weir could not do its job on these ports: two are one, another weir is inline on one, or the
 * kernel would forward around an inline pair. Release the claims even then.
 */
bool ports_claim(const char *const *names, size_t count, struct port_claims *claims, struct error *error);
/* Takes those of the weir that this one replaces, and sets their count to 0. */
void ports_adopt(struct port_claims *claims, const int *descriptors, unsigned *count);
void ports_release(struct port_claims *claims);

/* What keeps weir off a port, and the command that mends it. */
struct conflict {
	struct error cause, remedy;
};

/* For one of the ports of a run. It takes no claim. */
bool port_has_conflict(const char *const *names, size_t count, size_t index, struct conflict *conflict);
