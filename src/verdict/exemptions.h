/* Hosts that `weirctl allow` has exempted. A table never changes while a worker has it. */
#pragma once

#include "decode/packet.h"

enum { MAX_EXEMPTIONS = 256 };

struct exemptions {
	unsigned count;
	struct exemption {
		address_t address;
		uint64_t until_us;
		uint32_t sid; /* 0 for every rule, limit and policy node */
		uint8_t ip_version;
	} items[MAX_EXEMPTIONS];
};

/* `sid` is 0 if no rule is the cause. Both pointers may be NULL. */
bool exemptions_cover(const struct exemptions *exemptions, const struct packet *packet, uint32_t sid);
