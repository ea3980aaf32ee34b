/* What defragmentation asks of its worker. */
#pragma once

#include "base/limit.h"
#include "decode/decode.h"

struct defrag_config {
	const struct decoder *decoder;
	struct arena *arena;
	bool is_inline;
	void *user;
	/*
	 * Called for each layer, outermost first: the frame's own packet, each fragment, each rebuilt
	 * datagram and each packet out of a tunnel. It does what is done for a plain packet:
	 * checksum_verify(), engine_inspect() and sending rejects. It neither mends, forwards nor frees.
	 */
	void (*inspect)(void *user, struct packet *packet);
	/* Gives back a held frame, to be forwarded (DROP_none) or dropped and counted. `port` is its way in.
	 */
	void (*settle)(void *user, void *frame, uint8_t port, enum drop_reason drop);
	/* The fate of a packet whose contents cannot be reached. A malformed one is `inspect`'s to settle. */
	enum drop_reason (*meet_limit)(void *user, const struct packet *packet, enum limit limit);
};
