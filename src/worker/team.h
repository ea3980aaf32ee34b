/* The workers of one run, each on its own lcore. These calls are the main lcore's. */
#pragma once

#include "offload/offload.h"
#include "output/output.h"
#include "pipeline/engine.h"
#include "policy/policy.h"
#include "port/link.h"
#include "port/port.h"

struct team_config {
	const struct settings *settings;
	const struct ruleset *ruleset;
	const struct policy *policy; /* or NULL */
	const struct filter *filter; /* frames it does not select pass uninspected; may be NULL */
	struct output *output;
	struct offload *offload; /* or NULL */
	struct rte_mempool *pool;
	struct port *ports[MAX_PORTS]; /* a frame leaves by the other one, or by the only one */
	unsigned port_count;
	bool is_inline;
	struct explanation *explanation; /* or NULL; only for one worker */
	struct profile *profile;	 /* if not NULL, team_wait() adds the workers' own to it */
};

enum { WORKER_IDLE_AUTO, WORKER_IDLE_SLEEP, WORKER_IDLE_SPIN };

struct team;

/* Regular and overflow workers together. */
static inline unsigned team_size(const struct settings *settings)
{
	return (unsigned)(settings->worker_count + settings->overflow_workers);
}

/* How many frames the pool needs, so that it never runs dry, with this many live ports. */
unsigned team_frames(const struct settings *settings, unsigned live_ports);

/* Returns once every worker is polling. */
struct team *team_start(const struct team_config *config, struct error *error);
/* Becomes readable when the workers have finished: after team_stop(), or at the end of a capture. */
int team_descriptor(const struct team *team);
/* The workers stop receiving, and finish with the frames they have. */
void team_stop(struct team *team);
void team_wait(struct team *team);
/* At any time until team_destroy(). */
const struct counters *team_counters(const struct team *team, unsigned worker);
void team_add_counters(const struct team *team, struct counters *sum);
/* What the nodes of the policy graph have done, by id. The caller frees it. */
struct node_tally *team_tallies(const struct team *team);

struct worker;
typedef void task_fn(struct worker *worker, void *argument);

/* Has each worker call `task` between two bursts, and returns once all have. */
void team_visit(struct team *team, task_fn *task, void *argument);
/* Each worker takes both at once; NULL keeps what it has. Afterwards only queued events refer to the old
 * rules. */
void team_switch(struct team *team, const struct ruleset *ruleset, const struct policy *policy);
/* Brings the levels among the counters up to date, and what the ports have missed. */
void team_measure(struct team *team);

struct port_traffic {
	uint64_t received, missed;
};

struct port_traffic team_port_traffic(const struct team *team, unsigned port);
struct rule_activity team_rule_activity(const struct team *team, size_t rule);

typedef void flow_visit_fn(void *user, const struct flow *flow, unsigned worker);

/* Visits copies, whose pointers must not be followed. Traffic goes on meanwhile. */
void team_each_flow(struct team *team, flow_visit_fn *visit, void *user);

/* After team_wait(). */
void team_destroy(struct team *team);
