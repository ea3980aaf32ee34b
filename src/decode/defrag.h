/*
 * Inspects the frames that are more than one packet, or less: tunnels and IP fragments, nested in any order.
 * Only its worker may call it.
 *
 * Inline, a frame with a fragment in it is held until the datagram is inspected. Then the datagram's frames
 * leave as they came and in the order they came, or are dropped together. A passive run holds no frame.
 */
#pragma once

#include "decode/defrag_config.h"

struct defrag;

struct defrag *defrag_create(const struct defrag_config *config);
/* Call defrag_flush() first. */
void defrag_destroy(struct defrag *defrag);

static inline bool defrag_wants(const struct packet *packet)
{
	return packet->flags & (PACKET_FRAGMENT | PACKET_TUNNEL);
}

/*
 * Inspects a decoded frame, in place of inspecting it directly. True if it took `packet->frame`, which comes
 * back through `settle` in a later call; at most `defrag.frames` are held. Otherwise `packet->drop` is the
 * verdict of all its layers, checksums are mended, and the frames that waited for this one have been settled.
 */
bool defrag_inspect(struct defrag *defrag, struct packet *packet);
/* While nothing can drop, fragments are not held, so one whose others take another path still arrives. */
void defrag_let_by(struct defrag *defrag, bool lets_by);

static inline bool drop_is_for_fragments(enum drop_reason reason)
{
	return reason == DROP_fragment_conflict || reason == DROP_fragment_timeout ||
	       reason == DROP_fragment_no_room || reason == DROP_fragment_rewrite;
}

/* Gives up on datagrams older than `defrag.timeout`. Cheap when there are none. */
void defrag_expire(struct defrag *defrag, uint64_t now_us);
/* Gives up on all of them. */
void defrag_flush(struct defrag *defrag);
/* While this is on, each layer gets in its `event` what only defragmentation can see. */
void defrag_audit(struct defrag *defrag, bool is_on);
