/* The netlink socket of one queue: binding it, and reading its packets. One thread reads it. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "base/settings.h"

/* A netlink attribute holds less than 64 KiB, and a few small ones come with it. */
enum { MAX_QUEUE_MESSAGE_BYTES = 68 * 1024 };

struct queued_packet {
	struct span bytes; /* from the IP header on */
	uint32_t id, mark;
	bool is_cut;		   /* it was too long for a message */
	bool has_pending_checksum; /* the kernel has verified it, or will fill it in */
};

struct channel;

/* Returns a socket that is bound to the queue, or -1. */
int channel_bind(uint16_t number, const struct settings *settings, struct error *error);
/* Takes the socket. */
struct channel *channel_create(int socket);
void channel_destroy(struct channel *channel);

/* Reads up to `most` packets in one system call, unless some still wait from the last. */
void channel_fill(struct channel *channel, unsigned most);
/* The first that waits, or NULL. It lasts until channel_pop(). */
const struct queued_packet *channel_peek(struct channel *channel);
void channel_pop(struct channel *channel);
/* How full the socket is, in percent; negative if the kernel does not say. */
int channel_backlog(const struct channel *channel);
