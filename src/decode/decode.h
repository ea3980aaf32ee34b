/* Frames into packet records, and what else needs to know header layouts. */
#pragma once

#include "base/arena.h"
#include "decode/decoder.h"

/*
 * The caller sets data, frame, time_us, len, link and port, and PACKET_CUT if so, and zeroes the rest. Reads
 * nothing past `len`. Stops at the first IP packet; sets PACKET_TUNNEL if that carries another.
 */
void decode_packet(const struct decoder *decoder, struct packet *packet);
/* Decodes what a PACKET_TUNNEL carries into `inner`, which shares its bytes. False if there is no IP inside,
 * or if a UDP payload only looked like a tunnel. */
bool decode_inner(const struct decoder *decoder, const struct packet *outer, struct packet *inner);

/*
 * Sets PACKET_BAD_CHECKSUM if the IP or transport checksum is wrong. One that an offloading host left
 * unfinished counts as right and sets PACKET_REWRITTEN, so that an inline run finishes it; but not in a
 * tunnel.
 */
void checksum_verify(const struct decoder *decoder, struct packet *packet);
/* Recomputes them after PACKET_REWRITTEN. For a tunnel, mend the inner packet first. Bad ones stay bad. */
void checksum_mend(struct packet *packet);
/* Only that of an IPv4 header. */
void checksum_mend_ip(struct packet *packet);

enum { MAX_REJECT_BYTES = 1280 };

/* Builds the TCP reset or ICMP error that answers `packet`, towards its sender or its receiver; 0 for none.
 */
size_t reject_build(const struct packet *packet, bool to_sender, uint8_t frame[MAX_REJECT_BYTES]);
