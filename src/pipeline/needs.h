/*
 * What a flow's next packets need, as one mask for each direction. The fast lane trusts it, so it is worked
 * out in one place: after each packet that went through inspection, which is all that changes a flow.
 */
#pragma once

#include "pipeline/stages.h"

enum need {
	/* Of every packet. */
	NEEDS_HEADER_RULES = 1 << 0,
	NEEDS_VERDICT = 1 << 1,	 /* a tag, a block, another worker, or an action that waits for an ACK */
	NEEDS_OBSERVER = 1 << 2, /* offload, an audit, --explain or `detect.matcher=none` */
	NEEDS_EVERY_PACKET = NEEDS_HEADER_RULES | NEEDS_VERDICT | NEEDS_OBSERVER,
	/* Of its payload. */
	NEEDS_INSPECTION = 1 << 3,   /* all the stages */
	NEEDS_RAW_SCAN = 1 << 4,     /* UDP: only if its one group of rules has a candidate */
	NEEDS_RECORD_CHECK = 1 << 5, /* the parser, unless its protocol's `skip` takes the bytes */
	NEEDS_TURN_END = 1 << 6,     /* rules are pending on the other direction */
	NEEDS_ALL = UINT8_MAX,
};

void needs_update(const struct engine *engine, struct flow *flow);
/* For `needs_of_all`, whenever the rule set changes. */
unsigned needs_of_all(const struct engine *engine);
