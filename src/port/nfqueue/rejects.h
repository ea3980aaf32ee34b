/*
 * Sends the resets and ICMP errors of `reject` rules through the kernel's routing. The firewall may queue
 * them in turn, and their flow is blocked, so they are remembered and let through. Any worker may call these.
 */
#pragma once

#include "base/error.h"
#include "base/hash.h"

enum { REMEMBERED_REJECTS = 4096 };

struct rejects {
	int ipv4, ipv6; /* raw sockets; the second is -1 on a kernel without IPv6 */
	struct hash_key key;
	_Atomic uint64_t sent[REMEMBERED_REJECTS]; /* hashes */
};

/* Call rejects_fini() even if it fails. */
bool rejects_init(struct rejects *rejects, struct error *error);
void rejects_fini(struct rejects *rejects);
/* Both take a packet from its IP header on. */
bool rejects_send(struct rejects *rejects, struct span packet);
bool rejects_recognise(struct rejects *rejects, struct span packet);
