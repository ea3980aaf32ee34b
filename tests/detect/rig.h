/* A whole engine with one conversation going through it, and the alerts that came out. */
#pragma once

#include "pipeline/engine.h"
#include "test.h"

enum { MAX_RIG_SIDS = 256 };

struct rig {
	struct settings settings;
	struct counters counters;
	struct event_sink sink;
	struct arena *arena;
	struct ruleset *ruleset;
	struct match_shared *shared;
	struct engine *engine;

	uint8_t ip_proto;
	uint16_t port[2];
	uint32_t seq[2];
	unsigned alerts[MAX_RIG_SIDS]; /* by sid */
	unsigned dropped;
};

/* Inline, and every rule must load. */
struct rig *rig_create(const char *rules, const struct settings *settings);
/* Also checks that nothing is left in the arena. */
void rig_destroy(struct rig *rig);

/* Ends the conversation before, if any, and starts one; for TCP, with a handshake. */
void rig_connect(struct rig *rig, uint8_t ip_proto, uint16_t server_port);
/* In segments of at most `size` bytes, each acknowledged. */
void rig_send(struct rig *rig, enum direction direction, struct span bytes, size_t size);
