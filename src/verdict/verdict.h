/*
 * The verdict: what comes of a packet's matches, and of any limit that it met. Every match is acted on; only
 * logging may be capped.
 *
 *   alerts.c      the queue of matches, and their events
 *   action.c      thresholds and actions; nodes.c does the same under a policy graph
 *   limit.c       traffic that could not be inspected in full
 *   effort.c      the time that a flow may take
 *   pace.c        slowing senders down while the worker is short of time or memory
 */
#pragma once

#include "base/trace.h"
#include "compile/ruleset.h"
#include "flow/storage.h"
#include "keywords/match.h"
#include "prefilter/nodes.h"
#include "verdict/description.h"

enum {
	MAX_ALERTS = MAX_DESCRIPTIONS, /* that one packet logs */
	ALERT_KINDS = 4,	       /* of one rule: by direction, and by whether they hold for the flow */
};

enum decision {
	DECISION_MATCH = 1 << 0,
	DECISION_LOG = 1 << 1,
	DECISION_DROP = 1 << 2,	     /* by a drop or reject rule */
	DECISION_PASS = 1 << 3,	     /* the rules after it are silenced */
	DECISION_PASS_FLOW = 1 << 4, /* and so is the rest of the flow */
};

/* A rule's match, or past MAX_ALERTS all of its further ones that are alike. */
struct alert {
	const struct rule *rule;
	const struct transaction *description; /* NULL past MAX_ALERTS */
	uint32_t matches, events;
	uint8_t direction;
	bool holds_for_flow, is_decided;
	uint8_t decision;
};

struct effort {
	uint64_t (*clock_ns)(void); /* NULL for no limit */
	int64_t reserve_ns;
	uint64_t started_ns;   /* of the packet; 0 until the clock is first read */
	uint64_t bytes_before; /* that rules had seen by then */
	bool is_refused;
};

struct pacing {
	bool is_on;	  /* the worker is short of time or memory, so some packets may be paced */
	uint16_t room;	  /* for streams, of 256 */
	uint32_t waiting; /* directions of flows with a `paced_until_us` */
};

struct verdict {
	struct match *match;
	const struct ruleset *ruleset;
	const struct settings *settings;
	struct counters *counters;
	struct arena *arena;
	struct event_sink *events;
	struct graph_hooks *graph;
	struct tracer *tracer;
	const struct exemptions *exemptions; /* or NULL */
	struct blocks *blocks;		     /* or NULL */
	bool is_inline;

	/* Of the packet. */
	uint8_t limit; /* enum limit: one that it has met */
	bool limit_blocks;
	uint8_t limit_hides; /* enum coverage_depth */
	unsigned alert_count, alerts_logged;
	struct alert *alerts; /* in rule order, with room for MAX_ALERTS and ALERT_KINDS of each rule */
	struct descriptions *descriptions;
	const struct rule *blocker; /* the first that dropped it */
	bool has_new_blocker;	    /* that is, of this packet */
	struct transaction blocked; /* what that matched; its bytes last until the next match */

	struct effort effort;
	struct pacing pacing;
};
