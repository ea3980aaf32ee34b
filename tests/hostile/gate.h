/*
 * All that lies between a worker's ports, on plain memory: decoding, fragments, checksums and the engine.
 * Its users see only frames going in and coming out, so a new stage needs adding here alone.
 */
#pragma once

#include <stdlib.h>

#include "decode/defrag.h"
#include "policy/policy.h"

/* Aborts, which a fuzzer, a benchmark and a test all take for a failure. */
#define REQUIRE(condition) ((condition) ? (void)0 : gate_fail(__FILE__, __LINE__, #condition))
_Noreturn void gate_fail(const char *file, int line, const char *condition);

/* Allocated at its exact size, so that ASan sees a read past the end or after the last release. */
struct gate_frame {
	uint32_t references, len;
	uint8_t port, link;
	uint8_t data[];
};

struct gate_frame *gate_frame_create(struct span bytes, enum link_type link, uint8_t port);
void gate_frame_release(void *frame);

struct gate {
	/* Optional; it borrows the frame. */
	void (*forward)(void *user, const struct gate_frame *frame);
	/* Optional; it borrows the event. */
	void (*alert)(void *user, const struct event *event);
	void *user;
	uint64_t now_us;

	uint64_t received, forwarded, held, dropped, alerts;
	uint64_t drops[DROP_REASONS];
	struct counters counters;

	struct settings settings;
	struct decoder decoder;
	struct event_sink sink;
	struct arena *arena;
	struct match_shared *shared;
	struct engine *engine;
	struct walker *walker; /* or NULL */
	struct defrag *defrag;
};

/* Every rule must load. */
struct ruleset *gate_compile(const char *rules, const struct settings *settings);
/* Limits so low that one conversation meets them. */
struct settings gate_tiny_settings(void);

/* Borrows the rule set. */
struct gate *gate_create(const struct ruleset *ruleset, const struct settings *settings, bool is_inline);
/* The same, with every record and anomaly built and formatted. */
struct gate *gate_create_logging(const struct ruleset *ruleset, const struct settings *settings,
				 bool is_inline);
/* Inline, and as on a live port: flows are held to `detect.effort` by this clock. */
struct gate *gate_create_live(const struct ruleset *ruleset, const struct settings *settings,
			      uint64_t (*clock_ns)(void));
/* For a new inline gate whose rules were loaded for this graph, which it borrows. */
void gate_use_policy(struct gate *gate, const struct policy *policy);
void gate_destroy(struct gate *gate);

/* Takes the frame. Requires that received equals forwarded plus dropped plus held. */
void gate_send(struct gate *gate, struct gate_frame *frame);
/* The same for up to MAX_BURST frames at once, which are well formed and no fragments. */
void gate_send_burst(struct gate *gate, struct gate_frame *const *frames, unsigned count);
/* Ends every flow and datagram. Requires that no frame is kept, and nothing is left in the arena. */
void gate_drain(struct gate *gate);
