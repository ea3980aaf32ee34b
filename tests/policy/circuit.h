/* An inline engine behind a policy graph, and packets to send through it. */
#pragma once

#include "policy/policy.h"
#include "test.h"

struct circuit {
	/* The caller's to set before circuit_start(). */
	struct settings settings;
	struct walker_config config; /* its callbacks and `user` */

	struct counters counters;
	struct event_sink sink;
	unsigned alerts;
	struct arena *arena;
	struct policy *policy;
	struct ruleset *ruleset;
	struct match_shared *shared;
	struct walker *walker;
};

/* It must be sound. */
struct policy *circuit_parse(const char *yaml);
/* A `rules` node holds the text of its rules where the name of a file would be. */
struct ruleset *circuit_compile(const struct policy *policy, const struct settings *settings);
void circuit_start(struct circuit *circuit, const char *yaml);
/* Takes an edit of the circuit's graph that leaves its rules alone. */
void circuit_switch(struct circuit *circuit, struct policy *policy);
/* Also checks that nothing is left in the arena. */
void circuit_stop(struct circuit *circuit);

/* An IPv4 packet from a client to 10.0.0.2. Members left at zero mean UDP and a TTL of 64. */
struct shot {
	uint32_t source, seq;
	uint16_t port;
	uint8_t ttl;
	bool is_tcp;
	struct span payload;
};

/* Decoded. The caller frees its `data`. */
struct packet shot_packet(struct shot shot);
