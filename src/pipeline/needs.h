/*
 * What a flow's next packets need, as one mask for each direction. The fast lane trusts it, so it is worked
 * out in one place: after each packet that went through inspection, which is all that changes a flow.
 */
#pragma once

#include "pipeline/stages.h"

enum need {
	/* Of every packet. */
	NEEDS_HEADER_RULES = 1 << 0,
	NEEDS_VERDICT = 1 << 1, /* a tag, a block, another worker, or an action that waits for an ACK */
	NEEDS_WATCHER = 1 << 2, /* offload, an audit, --explain or `detect.matcher=none` */
	NEEDS_EVERY_PACKET = NEEDS_HEADER_RULES | NEEDS_VERDICT | NEEDS_WATCHER,
	/* Of its payload. */
	NEEDS_INSPECTION = 1 << 3,   /* the raw scan and the parser */
	NEEDS_RECORD_CHECK = 1 << 4, /* it is ciphertext for as long as its protocol says so */
	NEEDS_TURN_END = 1 << 5,     /* rules are pending on the other direction */
	NEEDS_ALL = UINT8_MAX,
};

void needs_update(const struct engine *engine, struct flow *flow);
/* For `needs_of_all`, whenever the rule set changes. */
unsigned needs_of_all(const struct engine *engine);
