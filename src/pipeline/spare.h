/* A small engine beside the workers', which logs nothing and changes no dataset or file. */
#pragma once

#include "pipeline/engine.h"

struct spare {
	struct settings settings;
	struct counters counters;
	struct event_sink events;
	struct arena *arena;
	struct engine *engine;
	void *user; /* for whoever replaces `events.emit` */
};

/* NULL if there is no memory. */
struct spare *spare_create(const struct settings *settings, const struct ruleset *ruleset,
			   struct match_shared *shared, bool is_inline);
void spare_destroy(struct spare *spare);
/* Inspects a copy of the packet, which it returns with the verdict. Its bytes stay as they are. */
struct packet spare_inspect(struct spare *spare, const struct packet *packet);
