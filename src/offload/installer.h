/* The control thread's work: which flows are in the card. Calls must not overlap. */
#pragma once

#include "offload/card.h"

TAILQ_HEAD(ticket_list, ticket);

struct installer {
	const struct settings *settings;
	struct card cards[MAX_PORTS];
	unsigned card_count;
	struct offload_lane **lanes;
	unsigned lane_count;
	unsigned abilities; /* what every card can do, and the policy allows */
	bool has_failed;

	struct ticket_list waiting, installed; /* each by `due_us` */
	size_t waiting_count;
	struct ticket **ranking;
	struct card_rule *filters[MAX_PORTS];
	size_t filter_count[MAX_PORTS];

	uint64_t now_us, next_round_us;
	uint64_t credit; /* in millionths of a flow */
	struct counters counters;
};

/* Needs the settings and the probed cards filled in. */
void installer_init(struct installer *installer, unsigned lanes);
/* Leaves the cards without a rule. */
void installer_fini(struct installer *installer);
void installer_reset(struct installer *installer, const struct offload_plan *plan);
/* Answers the lanes, and does what has come due. */
void installer_step(struct installer *installer, uint64_t now_us);
