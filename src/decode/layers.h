/* The general decoder: one function a layer, each taking its header from the front of what is left. */
#pragma once

#include "decode/decoder.h"
#include "decode/wire.h"

struct walk {
	const struct decoder *decoder;
	struct packet *packet;
	struct span rest;
	size_t lost;   /* bytes past `rest` that the IP length promises and the capture lacks */
	bool is_guess; /* that this is a tunnel at all, so a bad header only shows that it is none */
	bool is_refuted;
};

/* Marks and counts the packet. Returns false, so that a caller can `return walk_malformed(...)`. */
static inline bool walk_malformed(struct walk *walk, enum counter reason)
{
	if (walk->is_guess) {
		walk->is_refuted = true;
		return false;
	}
	walk->packet->flags |= PACKET_MALFORMED;
	counter_add(walk->decoder->counters, reason, 1);
	return false;
}

/* Takes `len` bytes, or marks the packet as malformed and returns NULL. */
static inline const uint8_t *walk_take(struct walk *walk, size_t len, enum counter reason)
{
	const uint8_t *header = span_take(&walk->rest, len);
	if (!header)
		walk_malformed(walk, reason);
	return header;
}

static inline size_t walk_offset(const struct walk *walk)
{
	return walk->rest.data - walk->packet->data;
}

/* Decodes any frame. The shortcut in decode_packet() is tested against it. */
void decode_general(const struct decoder *decoder, struct packet *packet);

/* Takes the header that `packet->link` implies, and says what follows. */
enum ether_type link_enter(struct walk *walk);
/* For a header that does not say what follows. ETHER_NONE if it is not IP. */
enum ether_type link_type_by_ip_version(const struct walk *walk);
/* Takes one tag, label or shim of `type`, and says what follows. */
enum ether_type link_take_shim(struct walk *walk, enum ether_type type);
/* Takes tags, labels and shims, starting with one of `type`, and decodes the IP packet under them. */
void link_decode(struct walk *walk, enum ether_type type);

void ip_decode(struct walk *walk, unsigned version);
/* The offset of the end of a decoded packet's captured IP bytes. */
size_t ip_end(const struct packet *packet);
bool ip_is_extension(unsigned version, uint8_t protocol);
/* The length of an extension header already known to be whole. */
size_t ip_extension_len(uint8_t protocol, const uint8_t *header);
/* The address that transport checksums cover: with a source route, its last stop. */
const uint8_t *ip_final_destination(const struct packet *packet);

/* Takes the header of `packet->ip_proto`, leaving the payload. False if it is malformed. */
bool transport_decode(struct walk *walk);

/* Whether a packet with this transport header and payload carries another packet. */
bool tunnel_recognise(const struct walk *walk);
/* The same for UDP, given the walk's parts. */
bool tunnel_in_datagram(const struct decoder *decoder, struct packet *packet, struct span rest, size_t lost);
