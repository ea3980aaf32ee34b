#include "detect/trial.h"

struct in_force trial_enter(struct detect *detect)
{
	struct match *match = detect->match;
	struct flow_trial *flow = match_flow_trial(match);
	const struct in_force in_force = { match->worker, match->flowvars, detect->counters, detect->sink,
					   detect->is_out_of_time };
	match->worker = detect->trial->worker;
	detect->counters = detect->trial->counters;
	detect->sink = detect->trial->sink;
	if (flow && flow->has_flowvars) {
		match->flowvars = &flow->flowvars;
		detect->candidate_history = &flow->history;
	}
	return in_force;
}

void trial_leave(struct detect *detect, const struct in_force *in_force)
{
	detect->match->worker = in_force->worker;
	detect->match->flowvars = in_force->flowvars;
	detect->counters = in_force->counters;
	detect->sink = in_force->sink;
	detect->is_out_of_time = in_force->is_out_of_time;
	detect->candidate_history = NULL;
}

struct flow_trial *trial_of_flow(struct detect *detect)
{
	struct flow *flow = match_real_flow(detect->match);
	struct flow_storage *storage = flow ? flow_storage_get(flow, detect->arena) : NULL;
	if (storage && !storage->trial)
		storage->trial = arena_zalloc(detect->arena, sizeof *storage->trial);
	return storage ? storage->trial : NULL;
}

void trial_part_flowvars(struct detect *detect)
{
	struct flow_trial *flow = trial_of_flow(detect);
	if (!flow) {
		detect->trial->is_on = !detect->match->flow;
	} else if (!flow->has_flowvars) {
		flow->has_flowvars = true;
		flow->flowvars = flowvars_copy(detect->arena, match_flowvars(detect->match));
		flow->history = match_real_flow(detect->match)->storage->history;
	}
}
