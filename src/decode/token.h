/*
 * Where a packet carries a token: in the option that RFC 4727 leaves to experiments, of IPv4 or of an IPv6
 * destination header. Routers carry it, and a host ignores one that nobody has stripped.
 */
#pragma once

#include "decode/packet.h"

/* The token itself, and what it adds to a packet. */
enum { TOKEN_BYTES = 36, TOKEN_OPTION_BYTES = 40 };

/* Whether it is a plain TCP or UDP packet that stays within `mtu`. A SYN answers for the segments that follow
 * it too. */
bool token_has_room(const struct packet *packet, unsigned mtu);
/* NULL if the packet has none. */
const uint8_t *token_find(const struct packet *packet);
/* These move the headers and leave the payload where it is, so the first writes before `packet->data`. */
void token_insert(struct packet *packet, const uint8_t token[TOKEN_BYTES]);
void token_remove(struct packet *packet);
