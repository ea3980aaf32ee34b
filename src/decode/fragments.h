/* A worker's table of unfinished datagrams, and the frames that wait for them. */
#pragma once

#include <sys/queue.h>

#include "base/hash.h"
#include "decode/datagram.h"
#include "decode/defrag_config.h"

struct held_frame {
	STAILQ_ENTRY(held_frame) link;
	void *frame;
	uint8_t port;
};

STAILQ_HEAD(held_frames, held_frame);

/* Has no padding, so that it is hashed and compared as bytes. */
struct fragment_key {
	address_t source, destination;
	uint64_t path; /* a digest of the tunnels around the fragment */
	uint32_t id;
	uint16_t vlan[2];
};

struct reassembly {
	struct fragment_key key;
	LIST_ENTRY(reassembly) in_bucket;
	TAILQ_ENTRY(reassembly) by_age;
	uint64_t first_us;
	struct held_frames frames;
	uint8_t ttl;
	uint8_t refusal;   /* enum drop_reason; once set, the entry only turns further fragments away */
	bool is_irregular; /* it had overlaps, or its fragments may not all travel equally far */
	struct datagram datagram;
};

enum { FRAGMENT_BUCKETS = 16384 };

struct defrag {
	struct defrag_config config;
	bool lets_by, audits;
	struct hash_key hash_key;
	size_t memory, frames_held;
	TAILQ_HEAD(, reassembly) by_age;
	LIST_HEAD(, reassembly) buckets[FRAGMENT_BUCKETS];
};

/* The entry for a fragment's datagram, or NULL. */
const struct reassembly *reassembly_find(const struct defrag *defrag, const struct packet *fragment,
					 uint64_t path);
/* Finds or opens the entry for a fragment's datagram. NULL if the arena is full. */
struct reassembly *reassembly_get(struct defrag *defrag, const struct packet *fragment, uint64_t path);
enum fit reassembly_add(struct defrag *defrag, struct reassembly *reassembly, const struct packet *fragment);
/* Drops its frames and frees its bytes, but keeps the entry, until its time is up, to refuse more. */
void reassembly_refuse(struct defrag *defrag, struct reassembly *reassembly, enum drop_reason drop);
/* Drops its frames and removes it. */
void reassembly_remove(struct defrag *defrag, struct reassembly *reassembly, enum drop_reason drop);
/* Gives up on the oldest datagrams, until one more fragment is within the limits. */
void reassembly_make_room(struct defrag *defrag);
void reassembly_expire(struct defrag *defrag, uint64_t now_us);

/* Appends a packet's frame. False if the arena is full. */
bool frames_hold(struct defrag *defrag, struct held_frames *frames, const struct packet *packet);
/* Gives them all back to the worker, in order. */
void frames_settle(struct defrag *defrag, struct held_frames *frames, enum drop_reason drop);
