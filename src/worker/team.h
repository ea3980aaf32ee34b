/* The workers of one run, each on its own lcore. These calls are the main lcore's. */
#pragma once

#include "pipeline/trial.h"
#include "worker/team_config.h"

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
/* After team_stop(): returns once no worker will read a port again. */
void team_await_last_burst(const struct team *team);
/* Once they are stopping, with `saves_state`. These wait only until no frame is left, not for the flows to
 * end. */
void team_save_shared(const struct team *team, struct saver *saver);
struct span team_saved(const struct team *team, unsigned worker);
/* Waits as team_wait() does. The ports may then be closed before team_destroy(). */
void team_release_ports(struct team *team);
/* At any time until team_destroy(). */
const struct counters *team_counters(const struct team *team, unsigned worker);
void team_add_counters(const struct team *team, struct counters *sum);
/* What the nodes of the policy graph have done, by id. The caller frees it. */
struct node_counts *team_node_counts(const struct team *team);

/* Has each worker call `task` between two bursts, and returns once all have. */
void team_visit(struct team *team, task_fn *task, void *argument);
/* Each worker takes both at once; NULL keeps what it has. Afterwards only queued events refer to the old
 * rules. */
void team_switch(struct team *team, const struct ruleset *ruleset, const struct policy *policy);
/* The same with a candidate's merged set. It fills `trials`, by worker, even if it fails for want of memory.
 */
bool team_try(struct team *team, const struct trial_config *config, struct trial **trials);
/* Those that the workers run, with any candidate's. team_rule_activity() goes by them. */
const struct rule_list *team_rules(const struct team *team);

typedef void engine_task_fn(void *user, struct engine *engine, unsigned worker);
/* As team_visit(). */
void team_visit_engines(struct team *team, engine_task_fn *task, void *user);
/* Gives the cards what the policy, which may be NULL, lets them do. Takes NULL for `offload` too. */
void team_reset_offload(struct offload *offload, const struct policy *policy);
/* Brings the levels among the counters up to date, and what the ports have missed. */
void team_measure(struct team *team);

struct port_traffic team_port_traffic(const struct team *team, unsigned port);
struct rule_activity team_rule_activity(const struct team *team, size_t rule);

typedef void flow_visit_fn(void *user, const struct flow *flow, unsigned worker);

/* Visits copies, whose pointers must not be followed. Traffic goes on meanwhile. */
void team_each_flow(struct team *team, flow_visit_fn *visit, void *user);
/* Takes every table through `step`, a little at a time. `selects` runs on the workers. */
void team_sweep_flows(struct team *team, flow_sweep_fn *step, flow_select_fn *selects, void *user);

/* After team_wait(). */
void team_destroy(struct team *team);
