/* Watches the ports' links. Inline, a loss is passed on, so that the far side fails over too. */
#pragma once

#include "worker/team.h"

struct links {
	enum link_state {
		LINK_UP,
		LINK_DOWN,
		LINK_HELD, /* down, because the other one is */
	} state[MAX_PORTS];
	const struct team_config *team;
	const char *const *names;
	struct counters *counters;
};

void links_init(struct links *links, const struct team_config *team, const char *const *names,
		struct counters *counters);
void links_check(struct links *links);
/* Brings up what it holds down. */
void links_fini(struct links *links);
