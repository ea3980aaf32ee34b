/* Makes IP packets with right checksums, for connections that keep their own sequence numbers. */
#pragma once

#include "hostile/gate.h"

enum { FORGE_TTL = 64, MAX_FORGE_PAYLOAD = 65000, FORGE_MSS = 1460 };
enum { FORGE_IPV4_BYTES = 20, FORGE_IPV6_BYTES = 40, FORGE_EXTENSION_BYTES = 8 };

struct connection {
	uint32_t client; /* the low bits of its address */
	uint16_t port[2];
	uint32_t seq[2];
	bool is_ipv6, is_udp;
	/* Takes each frame. The client's come in on port 0. */
	void (*send)(void *user, struct gate_frame *frame);
	void *user;
};

struct segment {
	enum direction direction;
	uint32_t seq, ack;
	uint8_t flags, ttl;
	uint8_t extensions; /* IPv6 extension headers, or words of IPv4 options */
	uint16_t urgent;
	bool bad_checksum;
	struct span payload;
};

/* A `send` whose `user` is a gate. */
void forge_to_gate(void *gate, struct gate_frame *frame);

/* The segment that would come next, with ACK set. Changes nothing. */
struct segment forge_next(const struct connection *connection, enum direction direction, struct span payload);
struct gate_frame *forge_frame(const struct connection *connection, const struct segment *segment);
/* What follows the fixed IP header, and IPv4's options. */
struct span forge_ip_payload(const struct gate_frame *frame);
/* A fragment with the header of `whole`, and any data at all. */
struct gate_frame *forge_fragment(const struct gate_frame *whole, uint16_t id, size_t offset,
				  struct span data, bool has_more);

void forge_send(const struct connection *connection, const struct segment *segment);
/* Sends the next segment without payload. SYN and FIN use up a number. */
void forge_flags(struct connection *connection, enum direction direction, uint8_t flags);
void forge_open(struct connection *connection);
/* Sends bytes in order, `size` at a time, and then the other side's ACK. */
void forge_say(struct connection *connection, enum direction direction, struct span bytes, size_t size);
void forge_close(struct connection *connection);
