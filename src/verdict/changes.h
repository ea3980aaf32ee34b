/* The flows that a candidate rule set would treat otherwise, as one worker has met them. */
#pragma once

#include "verdict/verdict.h"

enum { MAX_CHANGES = 16384, MAX_SAMPLES = 32768, SAMPLES_A_CHANGE = 256, CHANGE_RECORD_BYTES = 2 * MIB };

/* What drops a flow in only one of the sets. */
struct trial_cause {
	const struct rule *rule; /* NULL for a limit */
	uint8_t limit;
	bool is_candidates;
};

struct trial_change {
	struct trial_cause cause;
	uint64_t flows;
	uint32_t samples;
};

struct trial_sample {
	address_t address[2];
	uint64_t time_us;
	uint32_t change; /* its index */
	uint32_t record_at, record_len;
	uint16_t port[2];
	uint8_t ip_version, ip_proto, service;
	bool is_withdrawn; /* the other set has dropped it too */
};

/* Starts zeroed, and holds no pointer into itself. */
struct trial_changes {
	uint64_t packets, packets_tried; /* of those that any rule had to see */
	uint64_t cycles;		 /* spent on all packets */
	uint64_t flows_lost;		 /* that could not be followed or counted, for want of room */
	uint32_t change_count, sample_count, record_len;
	struct trial_change changes[MAX_CHANGES];
	struct trial_sample samples[MAX_SAMPLES];
	_Alignas(void *) uint8_t records[CHANGE_RECORD_BYTES];
	uint16_t index[2 * MAX_CHANGES]; /* by hash: 1 + the index of a change */
};

/* Counts the flow of `match`, and notes where in `flow`, which may be NULL. */
void changes_add(struct trial_changes *changes, const struct trial_cause *cause, const struct match *match,
		 struct span record, struct flow_trial *flow);
void changes_withdraw(struct flow_trial *flow);
/* Only what is in use. */
void changes_copy(struct trial_changes *copy, const struct trial_changes *changes);
