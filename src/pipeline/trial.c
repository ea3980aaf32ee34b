#include "pipeline/trial.h"

#include <stdlib.h>

#include "base/heap.h"
#include "detect/trial.h"
#include "pipeline/saved_flows.h"
#include "pipeline/spare.h"
#include "pipeline/trial_steps.h"
#include "verdict/action.h"
#include "verdict/alerts.h"
#include "verdict/effort.h"
#include "verdict/limit.h"
#include "verdict/pace.h"

/* About a millisecond, which is far below what would make a packet meet a limit. */
enum { MAX_CYCLES_A_BURST = 3000000 };
enum { DECIDING_FLAGS = FLOW_BLOCKED | FLOW_PASSED, MAX_SAVED_FLOW = 64 * KIB };

struct trial {
	struct engine *engine;
	struct detect_trial detect;
	struct detect_sink sink;
	struct verdict verdict;
	struct counters counters;
	struct spare *follower;
	struct saver saver; /* so large that it never grows */
	uint64_t since_us;  /* flows that began before are not tried */
	uint64_t burst_began;
	bool is_shedding; /* for this burst */
	struct trial_changes changes;
};

static void shed(struct trial *trial, uint64_t now_us)
{
	trial->since_us = max_u64(trial->since_us, now_us + 1);
	trial->is_shedding = true;
	trial->detect.is_on = false;
}

static void on_match(struct detect_sink *sink, const struct rule *rule, bool holds_for_flow)
{
	struct trial *trial = CONTAINER_OF(sink, struct trial, sink);
	struct detect *detect = &trial->engine->detect;
	const size_t used = detect->values_used;
	if (rule_has_verdict(rule) || rule->flags & RULE_BYPASS)
		alerts_add(&trial->verdict, rule, holds_for_flow, detect->parse, detect->message);
	detect->values_used = used;
}

static bool has_matched(struct detect_sink *sink, const struct rule *rule)
{
	return alerts_have(&CONTAINER_OF(sink, struct trial, sink)->verdict, rule);
}

static void on_limit(struct detect_sink *sink, enum limit limit, const struct rule *rule)
{
	struct verdict *verdict = &CONTAINER_OF(sink, struct trial, sink)->verdict;
	if (rule && rule_has_verdict(rule) && rule->action != ACTION_PASS)
		limit_note(verdict, limit, COVERS_HEADERS);
}

static bool has_time(struct detect_sink *sink)
{
	struct trial *trial = CONTAINER_OF(sink, struct trial, sink);
	if (trial->detect.cycles + trial_clock() - trial->detect.step_began > MAX_CYCLES_A_BURST)
		shed(trial, trial->engine->match.time_us);
	return !trial->is_shedding;
}

struct trial *trial_create(const struct trial_config *config, const struct engine *engine)
{
	const struct settings *settings = engine->settings;
	struct trial *trial = heap_zalloc(1, sizeof *trial);
	trial->follower = spare_create(settings, config->candidate, config->shared, engine->is_inline);
	trial->sink = (struct detect_sink){ on_match, has_matched, on_limit,
					    engine->verdict.effort.clock_ns ? has_time : NULL };
	trial->detect = (struct detect_trial){
		.worker = match_worker_create(settings, config->shared, engine->arena, &trial->counters),
		.counters = &trial->counters,
		.sink = &trial->sink,
	};
	trial->verdict = (struct verdict){
		.ruleset = config->candidate,
		.settings = settings,
		.counters = &trial->counters,
		.arena = engine->arena,
		.is_inline = engine->is_inline,
		.alerts = alerts_create(config->merged),
		.descriptions = descriptions_create(),
	};
	trial->saver = (struct saver){ heap_zalloc(MAX_SAVED_FLOW, 1), .capacity = MAX_SAVED_FLOW };
	if (!trial->follower || !trial->detect.worker) {
		trial_destroy(trial);
		return NULL;
	}
	trial->verdict.events = &trial->follower->events;
	match_worker_confine(trial->detect.worker);
	return trial;
}

void trial_destroy(struct trial *trial)
{
	if (!trial)
		return;
	spare_destroy(trial->follower);
	match_worker_destroy(trial->detect.worker);
	descriptions_destroy(trial->verdict.descriptions);
	free(trial->verdict.alerts);
	free(trial->saver.bytes);
	free(trial);
}

void engine_set_trial(struct engine *engine, struct trial *trial, uint64_t now_us)
{
	engine->trial = trial;
	engine->detect.trial = trial ? &trial->detect : NULL;
	engine->parse.wanted_in_force = trial ? engine->ruleset->wanted_in_force : NULL;
	if (!trial)
		return;
	trial->engine = engine;
	trial->verdict.match = &engine->match;
	trial->since_us = now_us ? now_us + 1 : 0;
}

void engine_shed_trial(struct engine *engine, uint64_t now_us)
{
	if (engine->trial)
		shed(engine->trial, now_us);
}

const struct trial_changes *trial_changes(const struct trial *trial)
{
	return &trial->changes;
}

void trial_begin_burst(struct engine *engine, const struct packet *packets, unsigned count)
{
	struct trial *trial = engine->trial;
	trial->burst_began = trial_clock();
	trial->detect.cycles = 0;
	trial->is_shedding = false;
	if (effort_is_half_spent(&engine->verdict) || pace_is_near(&engine->verdict))
		shed(trial, packets[count - 1].time_us);
}

void trial_end_burst(struct engine *engine)
{
	engine->trial->changes.cycles += trial_clock() - engine->trial->burst_began;
}

static bool is_tried(const struct trial *trial, const struct flow *flow, uint64_t time_us)
{
	return !trial->is_shedding && (flow ? flow->first_us : time_us) >= trial->since_us;
}

void trial_begin_packet(struct engine *engine)
{
	struct trial *trial = engine->trial;
	const struct match *match = &engine->match;
	const struct flow_trial *flow = match_flow_trial(match);
	const bool is_seen = match->packet && is_tried(trial, match->flow, match->time_us);
	trial->detect.is_on = is_seen && !(flow && flow->is_decided);
	trial->changes.packets += match->packet != NULL;
	trial->changes.packets_tried += is_seen;
	trial->verdict.limit = LIMIT_none;
	if (trial->verdict.alert_count)
		alerts_clear(&trial->verdict);
}

/* Gives a copy of the packet and of its flow the candidate's verdict. */
static struct packet decide(struct engine *engine)
{
	struct trial *trial = engine->trial;
	struct verdict *verdict = &trial->verdict;
	const struct flow *real = engine->match.flow;
	struct packet packet = *engine->match.packet;
	struct flow_storage storage = { 0 };
	struct flow flow = real ? *real : (struct flow){ 0 };
	struct match match = engine->match;
	packet.drop = DROP_none;
	flow.flags &= ~DECIDING_FLAGS;
	flow.storage = &storage;
	flow.service_checked = ON_BOTH;
	match.packet = &packet;
	match.flow = real ? &flow : NULL;
	match.worker = trial->detect.worker;
	verdict->match = &match;
	verdict->exemptions = engine->verdict.exemptions;
	actions_decide(verdict);
	if (engine->verdict.limit && engine->verdict.limit_hides != COVERS_UNKNOWN)
		limit_note(verdict, engine->verdict.limit, engine->verdict.limit_hides);
	if (verdict->limit)
		limit_apply(verdict);
	verdict->match = &engine->match;

	const bool is_decided = (flow.flags | storage.on_ack[0] | storage.on_ack[1]) & DECIDING_FLAGS;
	struct flow_trial *state =
		is_decided || !flow.service_checked ? trial_of_flow(&engine->detect) : NULL;
	if (state)
		state->is_decided = is_decided;
	/* Such a rule runs once for a flow, and must not run again for the rules in force. */
	for (unsigned i = verdict->alert_count; state && !is_decided && i--;)
		if (verdict->alerts[i].rule->flags & RULE_SERVICE_ONLY &&
		    verdict->alerts[i].rule->action != ACTION_PASS)
			state->waiting = verdict->alerts[i].rule;
	return packet;
}

static bool is_dropped(const struct packet *packet)
{
	return packet->drop == DROP_rule || packet->drop == DROP_uninspected;
}

/* `verdict` has dropped the packet, and is the only one so far to drop any of its flow. */
static void count_change(struct engine *engine, const struct verdict *verdict, const struct packet *packet,
			 struct flow_trial *flow)
{
	const bool by_rule = packet->drop == DROP_rule;
	const struct trial_cause cause = { by_rule ? verdict->blocker : NULL,
					   by_rule ? LIMIT_none : verdict->limit,
					   verdict != &engine->verdict };
	changes_add(&engine->trial->changes, &cause, &engine->match,
		    by_rule ? verdict->blocked.record : (struct span){ 0 }, flow);
}

static void compare(struct engine *engine, const struct verdict *verdict, const struct packet *packet,
		    bool is_in_force_too)
{
	struct flow_trial *flow = trial_of_flow(&engine->detect), alone = { 0 };
	struct flow_trial *state = flow ? flow : &alone;
	const bool was_dropped = state->was_dropped_in_force || state->was_dropped_by_candidate;
	state->was_dropped_in_force |= is_in_force_too || verdict == &engine->verdict;
	state->was_dropped_by_candidate |= verdict != &engine->verdict;
	if (state->was_dropped_in_force && state->was_dropped_by_candidate)
		changes_withdraw(state);
	else if (!was_dropped)
		count_change(engine, verdict, packet, flow);
}

void trial_conclude(struct engine *engine)
{
	struct trial *trial = engine->trial;
	const struct packet *real = engine->match.packet;
	struct flow_trial *flow = match_flow_trial(&engine->match);
	struct packet packet = { 0 };
	if (!is_tried(trial, engine->match.flow, real->time_us))
		return;
	if (flow && flow->waiting && trial->detect.is_on) {
		alerts_add(&trial->verdict, flow->waiting, true, NULL, NULL);
		flow->waiting = NULL;
	}
	if (trial->detect.is_on &&
	    (trial->verdict.alert_count || trial->verdict.limit || engine->verdict.limit))
		packet = decide(engine);
	if (is_dropped(&packet))
		compare(engine, &trial->verdict, &packet, is_dropped(real));
	else if (is_dropped(real))
		compare(engine, &engine->verdict, real, true);
}

void trial_hand_over(struct engine *engine)
{
	struct trial *trial = engine->trial;
	const struct flow_trial *known = match_flow_trial(&engine->match);
	if (!trial->detect.is_on || (known && (known->is_decided || known->was_dropped_by_candidate)))
		return;
	struct flow_trial *state = trial_of_flow(&engine->detect);
	if (!state)
		return;
	state->is_followed = true;
	struct flow_storage storage = { .flowvars =
						state->has_flowvars ? state->flowvars : engine->flowvars };
	struct flow flow = *engine->match.flow;
	flow.flags &= ~(DECIDING_FLAGS | FLOW_OFFERED | FLOW_OFFLOADED);
	flow.storage = &storage;
	trial->saver.len = 0;
	engine_save_flow(engine, &flow, &trial->saver);

	struct span records = { trial->saver.bytes, trial->saver.len }, fields;
	struct flow_probe probe;
	uint64_t kind;
	if (!saved_record(&records, &kind, &fields) || !flow_probe_read(&probe, &fields))
		return; /* only TCP and UDP have state to take along */
	struct flow *followed = engine_restore_flow(trial->follower->engine, &probe, fields);
	trial->changes.flows_lost += !followed;
	if (followed) {
		followed->addresses_checked = flow.addresses_checked;
		followed->service_checked = state->waiting ? 0 : flow.service_checked;
	}
}

void trial_follow(struct engine *engine, struct packet *packet, struct flow *flow)
{
	struct trial *trial = engine->trial;
	struct flow_trial *state = flow->storage ? flow->storage->trial : NULL;
	if (!state || !state->is_followed || !is_tried(trial, flow, packet->time_us))
		return;
	const struct packet copy = spare_inspect(trial->follower, packet);
	if (!is_dropped(&copy))
		return;
	state->is_followed = false;
	engine->match.packet = packet;
	engine->match.flow = flow;
	engine->match.time_us = packet->time_us;
	engine->match.ip_proto = flow->ip_proto;
	compare(engine, &trial->follower->engine->verdict, &copy, false);
}
