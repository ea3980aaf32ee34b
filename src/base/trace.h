/* How --profile and --explain watch the code that runs live. Without them the tracer is NULL: one branch. */
#pragma once

#include "base/bytes.h"

#define STAGES(X) X(port) X(decode) X(flow) X(stream) X(protocol) X(filter) X(fingerprint) X(match) X(alert)

enum stage {
#define STAGE_ID(name) STAGE_##name,
	STAGES(STAGE_ID)
#undef STAGE_ID
		STAGE_COUNT
};

enum trace_point {
	TRACE_STAGE,	  /* the stage in `value` is being left */
	TRACE_RULE_BEGIN, /* `value` is 1 for a new candidate, and 0 for a pending rule */
	TRACE_RULE_END,
	TRACE_EVALUATED, /* `value` is an enum outcome */
	TRACE_MATCH,	 /* the buffers are still those that the rule saw */
	TRACE_THRESHOLD, /* `value` is an enum threshold_result, and `action` what the match is left with */
	TRACE_MESSAGE,	 /* the current message has new fields or body bytes */
	TRACE_PACKET,	 /* the packet has its verdict */
};

struct rule;

struct trace_event {
	enum trace_point point;
	const struct rule *rule;
	unsigned value, action;
};

struct tracer {
	void (*see)(struct tracer *tracer, const struct trace_event *event);
	struct tracer *next; /* sees the same events */
	bool wants_every_packet;
	enum stage stage;
};

void trace_send(struct tracer *tracer, const struct trace_event *event);
enum stage trace_change_stage(struct tracer *tracer, enum stage stage);

#define TRACE(tracer, ...)                                                                                   \
	(UNLIKELY(tracer) ? trace_send(tracer, &(struct trace_event){ __VA_ARGS__ }) : (void)0)

/* Enters a stage. Returns the one that is left, to be entered again afterwards. */
static inline enum stage trace_stage(struct tracer *tracer, enum stage stage)
{
	return LIKELY(!tracer) ? stage : trace_change_stage(tracer, stage);
}
