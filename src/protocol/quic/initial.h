/* QUIC's long-header packets (RFC 9000, 17.2), and opening Initial ones, whose keys anyone can derive. */
#pragma once

#include "protocol/value.h"

enum { QUIC_LONG_FORM = 0x80, QUIC_FIXED_BIT = 0x40, QUIC_VERSION_LEN = 4, MAX_QUIC_ID = 20 };

/* Longer Initial packets are not opened: a path that carries them is not the Internet. */
enum { MAX_QUIC_INITIAL = 9216 };

struct quic_packet {
	const struct quic_version *version;
	struct span bytes; /* all of it */
	struct span destination;
	size_t number_offset;
	bool initial;
};

/* A worker's cipher contexts, made at start because making one allocates. */
struct quic_ciphers *quic_ciphers_create(void);
void quic_ciphers_destroy(struct quic_ciphers *ciphers);

bool quic_knows_version(uint32_t number);
/* RFC 9000, 16. */
bool quic_take_number(struct span *input, uint64_t *number);
bool quic_take_counted(struct span *input, struct span *bytes);
/* Takes the next long-header packet of a known version from a datagram. */
bool quic_take_packet(struct span *datagram, struct quic_packet *packet);
/*
 * Decrypts and authenticates an Initial packet with the keys that `id`, the destination of the client's first
 * packet, gives (RFC 9001, 5). `frames` lies in `ciphers` until the next call.
 */
bool quic_open(struct quic_ciphers *ciphers, const struct quic_packet *packet, struct span id,
	       enum direction direction, struct span *frames);
