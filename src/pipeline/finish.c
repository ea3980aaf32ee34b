#include "pipeline/finish.h"

#include "detect/stream.h"
#include "pipeline/deferred.h"
#include "pipeline/parser.h"

void finish_rules(struct engine *engine)
{
	struct flow *flow = engine->match.flow;
	if (flow->max_deferred)
		deferred_flush(engine);
	for (unsigned direction = 0; direction < 2 && flow->storage; direction++) {
		match_set_direction(&engine->match, direction);
		detect_turn_end(&engine->detect);
	}
	parser_finish(engine);
}

void finish_storage(struct engine *engine, bool keeps_logged)
{
	struct flow *flow = engine->match.flow;
	struct flow_storage *storage = flow->storage;
	if (!storage)
		return;
	for (unsigned direction = 0; direction < 2; direction++) {
		arena_free(engine->arena, storage->pending[direction]);
		engine->verdict.pacing.waiting -= !!storage->paced_until_us[direction];
	}
	arena_free(engine->arena, storage->audit);
	struct flow_trial *trial = storage->trial;
	if (trial) {
		flowvars_free(engine->arena, trial->flowvars);
		trial->flowvars = NULL;
	}
	if (trial && !(keeps_logged && trial->is_followed)) {
		arena_free(engine->arena, trial);
		trial = NULL;
	}
	if (keeps_logged && (trial || storage->logged.flowvars ||
			     storage->logged.packets[TO_SERVER] | storage->logged.packets[TO_CLIENT])) {
		*storage = (struct flow_storage){ .logged = storage->logged, .trial = trial };
	} else {
		flowvars_free(engine->arena, storage->logged.flowvars);
		arena_free(engine->arena, storage);
		flow->storage = NULL;
	}
}
