/* What the main thread asks of running workers. A worker does it between two bursts, so it needs no lock. */
#include <unistd.h>

#include "base/heap.h"
#include "worker/team.h"
#include "worker/worker.h"

enum { TASK_POLL_US = 50, FLOWS_PER_TASK = 1024 };

void housekeeping_run(struct worker *worker)
{
	struct team *team = worker->team;
	team->task(worker, team->task_argument);
	atomic_store(&worker->tasks_done, atomic_load(&team->tasks_given));
}

void team_visit(struct team *team, task_fn *task, void *argument)
{
	if (!team->may_run) { /* they have yet to be released */
		for (unsigned i = 0; i < team->size; i++)
			task(team->workers[i], argument);
		return;
	}
	team->task = task;
	team->task_argument = argument;
	atomic_fetch_add(&team->tasks_given, 1);
	for (unsigned i = 0; i < team->size; i++) {
		struct worker *worker = team->workers[i];
		while (housekeeping_waits(worker) && !atomic_load(&worker->has_finished))
			usleep(TASK_POLL_US);
		if (housekeeping_waits(worker))
			housekeeping_run(worker);
	}
}

struct change {
	const struct policy *policy;
	struct worker_rules **rules; /* by worker; each NULL if the rules stay */
	struct trial **trials;	     /* by worker, or NULL */
};

static void take_change(struct worker *worker, void *argument)
{
	const struct change *change = argument;
	if (worker->walker)
		walker_switch(worker->walker, change->policy);
	if (!change->rules[worker->index])
		return;
	engine_swap_rules(worker->engine, change->rules[worker->index]);
	engine_set_trial(worker->engine, change->trials ? change->trials[worker->index] : NULL,
			 worker->now_us);
}

static void switch_to(struct team *team, const struct ruleset *ruleset, const struct policy *policy,
		      struct trial **trials)
{
	struct change change = { policy ? policy : team->config.policy,
				 heap_zalloc(team->size, sizeof(struct worker_rules *)), trials };
	for (unsigned i = 0; ruleset && i < team->size; i++)
		change.rules[i] = worker_rules_create(ruleset);
	team_visit(team, take_change, &change);
	team->config.policy = change.policy;
	team->config.ruleset = ruleset ? ruleset : team->config.ruleset;
	for (unsigned i = 0; ruleset && i < team->size; i++)
		worker_rules_destroy(change.rules[i]);
	free(change.rules);
}

void team_switch(struct team *team, const struct ruleset *ruleset, const struct policy *policy)
{
	switch_to(team, ruleset, policy, NULL);
}

bool team_try(struct team *team, const struct trial_config *config, struct trial **trials)
{
	for (unsigned i = 0; i < team->size; i++)
		if (!(trials[i] = trial_create(config, team->workers[i]->engine)))
			return false;
	match_shared_copy(config->shared, team->shared);
	switch_to(team, config->merged, NULL, trials);
	return true;
}

const struct rule_list *team_rules(const struct team *team)
{
	return ruleset_rules(team->config.ruleset);
}

struct engine_task {
	engine_task_fn *run;
	void *user;
};

static void run_on_engine(struct worker *worker, void *argument)
{
	const struct engine_task *task = argument;
	task->run(task->user, worker->engine, worker->index);
}

void team_visit_engines(struct team *team, engine_task_fn *task, void *user)
{
	team_visit(team, run_on_engine, &(struct engine_task){ task, user });
}

void team_reset_offload(struct offload *offload, const struct policy *policy)
{
	/* A graph's other nodes may still want a flow that one of its rule sets has passed. */
	struct offload_plan plan = { .may_bypass = !policy };
	if (policy)
		plan.drop_count = policy_leading_drops(policy, plan.drops, COUNT_OF(plan.drops));
	offload_reset(offload, &plan);
}

static void measure(struct worker *worker, void *missed)
{
	counter_set(&worker->counters, COUNTER_flow_active, flow_table_count(engine_flows(worker->engine)));
	counter_set(&worker->counters, COUNTER_worker_memory, arena_used(worker->arena));
	if (!worker->index)
		counter_set(&worker->counters, COUNTER_port_missed, *(uint64_t *)missed);
}

void team_measure(struct team *team)
{
	uint64_t missed = 0;
	for (unsigned i = 0; i < team->config.port_count; i++) {
		struct port *port = team->config.ports[i];
		if (port && port->ops->missed)
			team->missed[i] = port->ops->missed(port);
		missed += team->missed[i];
	}
	team_visit(team, measure, &missed);
}

void team_release_ports(struct team *team)
{
	team_wait(team);
	team_measure(team);
	memset(team->config.ports, 0, sizeof team->config.ports);
}

struct port_traffic team_port_traffic(const struct team *team, unsigned port)
{
	struct port_traffic sum = { .missed = team->missed[port] };
	for (unsigned i = 0; i < team->size; i++) {
		const struct port_traffic *own = &team->workers[i]->traffic[port];
		sum.received += __atomic_load_n(&own->received, __ATOMIC_RELAXED);
		sum.received_bytes += __atomic_load_n(&own->received_bytes, __ATOMIC_RELAXED);
		sum.sent += __atomic_load_n(&own->sent, __ATOMIC_RELAXED);
		sum.dropped += __atomic_load_n(&own->dropped, __ATOMIC_RELAXED);
	}
	return sum;
}

struct rule_activity team_rule_activity(const struct team *team, size_t rule)
{
	struct rule_activity sum = { 0 };
	for (unsigned i = 0; i < team->size; i++) {
		const struct rule_activity *own = &engine_activity(team->workers[i]->engine)[rule];
		sum.evaluated += __atomic_load_n(&own->evaluated, __ATOMIC_RELAXED);
		sum.cycles += __atomic_load_n(&own->cycles, __ATOMIC_RELAXED);
		sum.matched += __atomic_load_n(&own->matched, __ATOMIC_RELAXED);
	}
	return sum;
}

/* One worker's way through its table. */
struct flow_page {
	uint32_t cursor;
	size_t count;
	struct flow flows[FLOWS_PER_TASK];
};

static void copy_flows(struct worker *worker, void *pages)
{
	struct flow_page *page = (struct flow_page *)pages + worker->index;
	page->count =
		flow_table_copy(engine_flows(worker->engine), &page->cursor, page->flows, FLOWS_PER_TASK);
}

void team_each_flow(struct team *team, flow_visit_fn *visit, void *user)
{
	struct flow_page *pages = heap_zalloc(team->size, sizeof *pages);
	for (bool more = true; more;) {
		team_visit(team, copy_flows, pages);
		more = false;
		for (unsigned i = 0; i < team->size; i++) {
			more |= pages[i].cursor != FLOW_CURSOR_END;
			/* A diverted flow is told by its overflow worker. */
			for (const struct flow *flow = pages[i].flows; flow < pages[i].flows + pages[i].count;
			     flow++)
				if (flow->place == PLACE_HOME || flow->place == PLACE_SHED)
					visit(user, flow, i);
		}
	}
	free(pages);
}

struct sweep {
	flow_sweep_fn *step;
	flow_select_fn *selects;
	void *user;
	uint32_t *cursors; /* by worker */
};

static void sweep_flows(struct worker *worker, void *argument)
{
	const struct sweep *sweep = argument;
	sweep->step(engine_flows(worker->engine), &sweep->cursors[worker->index], FLOWS_PER_TASK,
		    sweep->selects, sweep->user);
}

void team_sweep_flows(struct team *team, flow_sweep_fn *step, flow_select_fn *selects, void *user)
{
	struct sweep sweep = { step, selects, user, heap_zalloc(team->size, sizeof *sweep.cursors) };
	for (unsigned i = 0; i < team->size; i++)
		while (sweep.cursors[i] != FLOW_CURSOR_END)
			team_visit(team, sweep_flows, &sweep);
	free(sweep.cursors);
}
