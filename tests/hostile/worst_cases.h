/* Traffic that is made to be dear to inspect. */
#pragma once

#include "hostile/forge.h"

/* Frames in memory, to be played again and again. */
struct reel {
	struct gate_frame **frames;
	size_t count;
	uint64_t wire_bytes;
};

/* Of a bare IP packet on Ethernet, with padding, preamble and gap. */
uint64_t reel_wire_len(const struct gate_frame *frame);
/* Takes the frame. A connection's `send`. */
void reel_add(void *user, struct gate_frame *frame);
void reel_fini(struct reel *reel);

struct attack;

struct worst_case {
	const char *name;
	void (*write)(struct attack *attack);
};

extern const struct worst_case worst_cases[];
extern const size_t worst_case_count;
/* Rules that the cases bait, besides whatever else is loaded. */
extern const char worst_case_rules[];

/* Adds at least `wire_bytes`; on one connection, unless the case is about many. */
void worst_case_record(const struct worst_case *worst, const struct rule_list *rules, uint64_t wire_bytes,
		       struct reel *reel);
