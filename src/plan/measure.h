/* Runs the real workers on the sample, from memory, as weir-bench does. */
#pragma once

#include "base/trace.h"
#include "plan/sample.h"

enum { COSTLY_RULES = 3 };

struct measured {
	double gbit[2];		/* of one worker, and of two; the second is 0 on a single CPU */
	double forwarding_gbit; /* of a worker that only receives and sends */
	double bytes_a_flow;	/* of `memory` */
	uint64_t most_memory;	/* that one worker held */
	uint64_t rules_bytes;	/* what the process took to load them */
	double encrypted_share; /* of the bytes */
	double stage_shares[STAGE_COUNT];
	struct {
		uint32_t sid;
		double share;
	} costly_rules[COSTLY_RULES];
};

bool measure(struct measured *measured, const struct options *options, const struct sample *sample,
	     struct error *error);
