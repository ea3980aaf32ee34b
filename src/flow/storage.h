/* What later stages keep with a flow. Most flows never need it, so it is allocated on first use. */
#pragma once

#include "flow/flow.h"

/* How much of a flow its earlier `flow` events have counted. Starts zeroed. */
struct flow_logged {
	uint64_t bytes[2];
	uint32_t packets[2];
	struct flowvars *flowvars; /* kept for the last event, once inspection has ended */
};

struct flowbit_history {
	uint32_t count;
	/* The latest first. A rule that tests these flowbits looks no further back in the raw streams. */
	struct flowbit_change {
		uint64_t signs, at[2];
	} changes[3];
};

/* The flow as a candidate rule set has it, once that may differ. */
struct flow_trial {
	bool has_flowvars; /* of its own; until then both sets have the flow's */
	struct flowvars *flowvars;
	struct flowbit_history history;
	bool is_decided;  /* the candidate has blocked or passed it */
	bool is_followed; /* only the rules in force have, so its packets go on to another engine */
	bool was_dropped_in_force, was_dropped_by_candidate;
	const struct rule *waiting;  /* a candidate's drop rule that waits for the pass rules */
	struct trial_change *change; /* where the report counts it, or NULL */
	struct trial_sample *sample;
};

struct flow_storage {
	/* detect/ */
	struct pending_list *pending[2]; /* rules on the raw stream, by direction */
	struct flowvars *flowvars;
	struct flowbit_history history;
	bool awaits_raw[2]; /* a rule on the open message's fields may match on further raw bytes */
	struct flow_trial *trial;

	/* verdict/ */
	uint8_t on_ack[2]; /* flow flags that hold once the other side acknowledges this one's bytes */
	uint32_t blocker_sid;
	uint32_t tag_rule, tag_packets;
	uint64_t tag_until_us;
	uint64_t paced_until_us[2]; /* 0 unless a segment was paced for memory, and is still missing */
	uint64_t effort_ns, costly_until_us;
	struct flow_logged logged; /* of a flow that was kept past its timeout */

	/* pipeline/ */
	struct readings *readings;
	struct flow_audit *audit;
	uint64_t proxy_header_end; /* in the client's stream */
	bool in_proxy_header;	   /* or in bytes that may yet be one */
};

/* NULL if there is no room. */
static inline struct flow_storage *flow_storage_get(struct flow *flow, struct arena *arena)
{
	if (!flow->storage)
		flow->storage = arena_zalloc(arena, sizeof *flow->storage);
	return flow->storage;
}
