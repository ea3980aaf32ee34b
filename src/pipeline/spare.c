#include "pipeline/spare.h"

#include <stdlib.h>

#include "base/heap.h"
#include "pipeline/stages.h"

enum { SPARE_FLOWS = 16384, SPARE_MEMORY = 256 * MIB };

/* It is given no frames to hold. */
static const struct frame_ops no_frames;

static void discard(struct event_sink *sink, const struct event *event)
{
}

struct spare *spare_create(const struct settings *settings, const struct ruleset *ruleset,
			   struct match_shared *shared, bool is_inline)
{
	struct spare *spare = heap_zalloc(1, sizeof *spare);
	*spare = (struct spare){ *settings, .events = { discard }, .arena = arena_create(SPARE_MEMORY) };
	spare->settings.flow_capacity = SPARE_FLOWS;
	spare->settings.stream_memory = 0;
	spare->settings.worker_prefault = false;
	if (spare->arena)
		spare->engine = engine_create(&(struct engine_config){ .settings = &spare->settings,
								       .ruleset = ruleset,
								       .shared = shared,
								       .arena = spare->arena,
								       .counters = &spare->counters,
								       .events = &spare->events,
								       .frames = &no_frames,
								       .is_inline = is_inline });
	if (!spare->engine) {
		spare_destroy(spare);
		return NULL;
	}
	match_worker_confine(spare->engine->match.worker);
	return spare;
}

void spare_destroy(struct spare *spare)
{
	if (!spare)
		return;
	engine_destroy(spare->engine);
	arena_destroy(spare->arena);
	free(spare);
}

struct packet spare_inspect(struct spare *spare, const struct packet *packet)
{
	struct packet copy = *packet;
	copy.drop = DROP_none;
	copy.frame = NULL;
	engine_tick(spare->engine, copy.time_us);
	engine_inspect(spare->engine, &copy, 1);
	return copy;
}
