/* Running a rule's program. */
#include <isa-l/igzip_lib.h>
#include <stdlib.h>

#include "base/heap.h"
#include "keywords/program.h"
#include "keywords/regex/regex.h"

/* What trying an option costs, besides the bytes that it searches. */
enum { OPTION_WORK = 16, LIST_ITEM_WORK = 256 };

struct match_worker *match_worker_create(const struct settings *settings, struct match_shared *shared,
					 struct arena *arena, struct counters *counters)
{
	struct match_worker *worker = heap_zalloc(1, sizeof *worker);
	worker->budget = (int64_t)settings->match_work;
	worker->shared = shared;
	worker->arena = arena;
	worker->counters = counters;
	worker->regex = regex_scratch_create(settings->match_regex_steps);
	if (!worker->regex) {
		free(worker);
		return NULL;
	}
	worker->inflater = heap_zalloc(1, sizeof *worker->inflater);
	return worker;
}

void match_worker_confine(struct match_worker *worker)
{
	worker->only_writes_state = true;
}

void match_worker_destroy(struct match_worker *worker)
{
	if (!worker)
		return;
	regex_scratch_destroy(worker->regex);
	free(worker->inflater);
	free(worker);
}

static void step_enter(struct step *step, const struct run *run, bool is_fresh)
{
	step->view = run->view;
	step->at = run->at;
	step->resumed = false;
	if (is_fresh) {
		step->tried_from = step->tried_to = -1;
		step->has_run_out = false;
	}
}

static bool options_run(const struct chain *chain, const struct view *view, struct match_worker *worker)
{
	struct run *run = &worker->run;
	int entered = 0; /* steps below this hold what has been tried */
	int furthest = -1;
	run->view = view;
	run->at = 0;
	for (int i = 0; i < (int)chain->count; i++) {
		step_enter(&worker->steps[i], run, i >= entered);
		entered = (int)max_i64(entered, i + 1);
		for (;;) {
			const struct option *option = &chain->options[i];
			run->step = &worker->steps[i];
			run->view = run->step->view;
			run->at = run->step->at;
			if ((run->budget -= OPTION_WORK) < 0)
				return false;
			if (option->test(option->data, run))
				break;
			if (i > furthest) {
				furthest = i;
				worker->failure =
					(struct match_failure){ option->text, &chain->source->buffer,
								run->step->at };
			}
			if ((i = option->back) < 0)
				return false;
			worker->steps[i].resumed = true;
		}
		if (chain->options[i].defines)
			entered = i + 1;
	}
	return true;
}

static bool view_get(const struct source *source, struct match *match, unsigned index, struct view *view)
{
	*view = (struct view){ 0 };
	if (source->packet_view)
		return match->packet && source->packet_view(match->packet, &view->bytes);
	if (!match->view(match, &source->buffer, index, view))
		return false;
	if (!source->is_stream)
		view->end = VIEW_COMPLETE;
	return true;
}

static enum outcome chain_run(const struct chain *chain, struct match *match)
{
	struct match_worker *worker = match->worker;
	struct run *run = &worker->run;
	struct view view;
	unsigned index = 0;
	run->wants_more = false;
	for (; run->budget >= 0 && view_get(chain->source, match, index, &view); index++) {
		if ((chain->source->buffer.may_be_absent && !view.bytes.data) ||
		    options_run(chain, &view, worker))
			return OUTCOME_MATCH;
		if (!chain->source->is_list) {
			index++;
			break;
		}
		run->budget -= LIST_ITEM_WORK;
	}
	if (!index)
		worker->failure = (struct match_failure){ chain->text, &chain->source->buffer };
	if (run->budget < 0) {
		COUNT(worker->counters, match_work_limit);
		return OUTCOME_LIMIT;
	}
	return run->wants_more ? OUTCOME_MORE : OUTCOME_NO;
}

static enum outcome checks_run(const struct rule_program *program, const struct match *match)
{
	enum outcome outcome = OUTCOME_MATCH;
	for (const struct check *check = program->checks; check < program->checks + program->check_count;
	     check++) {
		if (check->test(check->data, match))
			continue;
		match->worker->failure = (struct match_failure){ check->text };
		if (!check->reads_state)
			return OUTCOME_NO;
		outcome = OUTCOME_STATE;
	}
	return outcome;
}

enum outcome match_rule(const struct rule *rule, struct match *match)
{
	const struct rule_program *program = rule->program;
	enum outcome outcome = checks_run(program, match);
	if (outcome != OUTCOME_MATCH)
		return outcome;
	match->worker->run.match = match;
	match->worker->run.rule = rule;
	match->worker->run.budget = match->worker->budget;
	match->worker->run.lacking = UNBOUNDED;
	for (unsigned i = 0; i < program->chain_count; i++) {
		enum outcome result = chain_run(&program->chains[i], match);
		if (result == OUTCOME_MATCH)
			continue;
		/* A later chain may turn MORE into NO, and save retries, but not if it could read an unset
		 * variable. */
		if (result != OUTCOME_MORE || program->has_variables)
			return result;
		outcome = OUTCOME_MORE;
	}
	return outcome;
}

uint64_t match_bytes_lacking(const struct match_worker *worker)
{
	return (uint64_t)worker->run.lacking;
}

const struct match_failure *match_last_failure(const struct match_worker *worker)
{
	return &worker->failure;
}

bool match_apply(const struct rule *rule, struct match *match)
{
	const struct rule_program *program = rule->program;
	bool changed = false;
	for (unsigned i = 0; i < program->effect_count; i++)
		if (program->effects[i].writes_state || !match->worker->only_writes_state)
			changed |= program->effects[i].apply(program->effects[i].data, match);
	return changed;
}

void match_replace(const struct rule *rule, struct match *match)
{
	struct packet *packet = match->packet;
	for (unsigned i = 0; i < rule->program->replacement_count && !match->worker->only_writes_state; i++) {
		size_t offset = match->worker->run.replace_at[i];
		struct span bytes = rule->program->replacements[i];
		if (offset + bytes.len > packet->payload_len)
			return;
		memcpy(packet->data + packet->payload + offset, bytes.data, bytes.len);
		packet->flags |= PACKET_REWRITTEN;
	}
}
