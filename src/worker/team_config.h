/* What the workers of one run are given. */
#pragma once

#include "explain/explain.h"
#include "explain/profile.h"
#include "offload/control.h"
#include "output/output.h"
#include "pipeline/engine.h"
#include "policy/policy.h"
#include "port/link.h"
#include "port/port.h"

struct team;

struct team_config {
	const struct settings *settings;
	const struct ruleset *ruleset;
	const struct policy *policy; /* or NULL */
	const struct filter *filter; /* frames it does not select pass uninspected; may be NULL */
	struct output *output;
	struct offload *offload; /* or NULL */
	struct rte_mempool *pool;
	struct port *ports[MAX_PORTS]; /* a frame leaves by the port_peer() of the one that it came by */
	unsigned port_count;
	bool is_inline, remembers_blocks;
	bool saves_state; /* at the end, for team_saved() */
	/*
	 * Optional. Called once the workers have their memory, and before they read a port. Gives the records
	 * that they begin with, which must last until team_start() returns. If it fails, so does that.
	 */
	bool (*await_state)(void *user, struct team *team, struct span *records, struct error *error);
	void *user;
	struct explanation *explanation; /* or NULL; only for one worker */
	struct profile *profile;	 /* if not NULL, team_wait() adds the workers' own to it */
};

/* In frames. `dropped` are those that came in by the port, and `missed` those lost before weir saw them. */
struct port_traffic {
	uint64_t received, received_bytes, sent, dropped, missed;
};

enum { WORKER_IDLE_AUTO, WORKER_IDLE_SLEEP, WORKER_IDLE_SPIN };

struct worker;
typedef void task_fn(struct worker *worker, void *argument);
