/*
 * Offers wait in a queue. Each round puts the largest into the card, as far as `offload.rate` and
 * `offload.flows` allow, and looks at the rules that have been there for another `offload.idle`. Frames wait
 * for recalls, so the lanes are read between any two of those jobs.
 */
#include "offload/installer.h"

#include <stdlib.h>

#include "base/heap.h"
#include "base/log.h"
#include "offload/filters.h"

enum { ROUND_US = 10000, AGED_AT_ONCE = 256 };

static uint64_t active_flows(const struct installer *installer)
{
	return counter_read(&installer->counters, COUNTER_offload_active);
}

static void allow(struct installer *installer, unsigned abilities)
{
	installer->abilities = installer->has_failed ? 0 : abilities;
	for (unsigned i = 0; i < installer->lane_count; i++)
		lane_allow(installer->lanes[i], installer->abilities, installer->card_count);
}

static struct card *card_of(struct installer *installer, const struct ticket *ticket,
			    enum direction direction)
{
	return &installer->cards[ticket->way_in[direction]];
}

/* A bypass rule that cannot be removed would outlive its connection, so everything goes, for good. */
static void give_up(struct installer *installer, const struct card *culprit)
{
	if (installer->has_failed)
		return;
	installer->has_failed = true;
	allow(installer, 0);
	log_line("offload has stopped, and software takes every flow: the card failed with \"%s\"",
		 culprit->refusal.text);
	for (unsigned i = 0; i < installer->card_count; i++)
		if (!card_flush(&installer->cards[i]))
			log_line("offload: the card cannot be flushed, and may still drop or forward flows; "
				 "restart weir");
	for (unsigned i = 0; i < installer->card_count; i++)
		card_receive_misses(&installer->cards[i]);
}

static void remove_rule(struct installer *installer, struct card *card, struct card_rule *rule)
{
	if (!installer->has_failed && card_remove(card, rule))
		give_up(installer, card);
	rule->handle = NULL;
}

static void note_refusal(struct installer *installer, const struct card *card, int error)
{
	bool is_full = error == ENOMEM || error == ENOSPC;
	counter_add(&installer->counters, is_full ? COUNTER_offload_card_full : COUNTER_offload_refused, 1);
	if (error == EIO)
		give_up(installer, card);
}

/* Returns how many packets are new. Where the card does not count, the flow is taken to be active. */
static uint64_t read_counts(struct installer *installer, struct ticket *ticket)
{
	uint64_t fresh = 0;
	for (unsigned direction = 0; direction < 2; direction++) {
		struct card *card = card_of(installer, ticket, direction);
		uint64_t packets, bytes;
		if (installer->has_failed || !card->recipes[ticket->verdict].counts ||
		    !card_count(card, &ticket->rules[direction], &packets, &bytes)) {
			ticket->active_us = installer->now_us;
		} else if (packets > ticket->packets[direction]) {
			uint64_t more = packets - atomic_exchange(&ticket->packets[direction], packets);
			counter_add(&installer->counters, COUNTER_offload_packets, more);
			counter_add(&installer->counters, COUNTER_offload_bytes,
				    bytes - atomic_exchange(&ticket->bytes[direction], bytes));
			ticket->active_us = installer->now_us;
			fresh += more;
		}
	}
	return fresh;
}

static void remove_rules(struct installer *installer, struct ticket *ticket)
{
	for (unsigned direction = 0; direction < 2; direction++)
		remove_rule(installer, card_of(installer, ticket, direction), &ticket->rules[direction]);
}

static void enter(struct installer *installer, struct ticket *ticket, enum ticket_state state)
{
	ticket->state = state;
	ticket->due_us = installer->now_us + installer->settings->offload_idle_s * US_PER_S;
	if (state == TICKET_WAITING) {
		TAILQ_INSERT_TAIL(&installer->waiting, ticket, link);
		installer->waiting_count++;
	} else {
		TAILQ_INSERT_TAIL(&installer->installed, ticket, link);
		COUNT(&installer->counters, offload_active);
	}
}

static void leave(struct installer *installer, struct ticket *ticket)
{
	if (ticket->state == TICKET_WAITING) {
		TAILQ_REMOVE(&installer->waiting, ticket, link);
		installer->waiting_count--;
	} else {
		TAILQ_REMOVE(&installer->installed, ticket, link);
		counter_add(&installer->counters, COUNTER_offload_active, (uint64_t)-1);
	}
	ticket->state = TICKET_RETURNED;
}

static void withdraw(struct installer *installer, struct ticket *ticket)
{
	if (ticket->state == TICKET_INSTALLED) {
		read_counts(installer, ticket);
		remove_rules(installer, ticket);
	}
	leave(installer, ticket);
	lane_return(ticket);
}

static void withdraw_all(struct installer *installer)
{
	while (!TAILQ_EMPTY(&installer->waiting))
		withdraw(installer, TAILQ_FIRST(&installer->waiting));
	while (!TAILQ_EMPTY(&installer->installed))
		withdraw(installer, TAILQ_FIRST(&installer->installed));
	for (unsigned i = 0; i < installer->card_count; i++) {
		for (; installer->filter_count[i]; installer->filter_count[i]--) {
			remove_rule(installer, &installer->cards[i],
				    &installer->filters[i][installer->filter_count[i] - 1]);
			counter_add(&installer->counters, COUNTER_offload_filters, (uint64_t)-1);
		}
	}
}

static void take_offer(struct installer *installer, struct ticket *ticket)
{
	enter(installer, ticket, TICKET_WAITING);
	bool has_room = installer->waiting_count <= installer->settings->offload_queue;
	counter_add(&installer->counters, COUNTER_offload_no_room, !has_room);
	/* It may have been made before the policy changed. */
	if (!has_room ||
	    !(installer->abilities & (ticket->verdict == CARD_DROP ? CARD_DROPS : CARD_BYPASSES)))
		withdraw(installer, ticket);
}

static void take_recall(struct installer *installer, struct ticket *ticket)
{
	counter_add(&installer->counters, COUNTER_offload_recalled, ticket->state == TICKET_INSTALLED);
	if (ticket->state != TICKET_RETURNED)
		withdraw(installer, ticket);
}

static void read_lanes(struct installer *installer)
{
	for (unsigned i = 0; i < installer->lane_count; i++) {
		for (struct lane_message message; lane_receive(installer->lanes[i], &message);) {
			if (message.is_recall) {
				take_recall(installer, message.ticket);
				lane_confirm_recall(installer->lanes[i]);
			} else {
				take_offer(installer, message.ticket);
			}
		}
	}
}

static struct offload_match facing(const struct ticket *ticket, enum direction direction)
{
	struct offload_match match = ticket->match;
	for (unsigned end = 0; end < 2; end++) {
		match.address[end] = ticket->match.address[end ^ direction];
		match.port[end] = ticket->match.port[end ^ direction];
	}
	return match;
}

static void install(struct installer *installer, struct ticket *ticket)
{
	for (unsigned direction = 0; direction < 2; direction++) {
		struct card *card = card_of(installer, ticket, direction);
		struct offload_match match = facing(ticket, direction);
		int error = card_add_flow(card, &card->recipes[ticket->verdict], &match, ticket,
					  &ticket->rules[direction]);
		if (error) {
			note_refusal(installer, card, error);
			remove_rules(installer, ticket);
			withdraw(installer, ticket);
			return;
		}
		ticket->active_us = installer->now_us;
	}
	leave(installer, ticket);
	enter(installer, ticket, TICKET_INSTALLED);
	counter_add(&installer->counters,
		    ticket->verdict == CARD_DROP ? COUNTER_offload_dropped_flows
						 : COUNTER_offload_bypassed_flows,
		    1);
}

static int larger_first(const void *a, const void *b)
{
	uint64_t first = (*(struct ticket *const *)a)->rank, second = (*(struct ticket *const *)b)->rank;
	return (first < second) - (first > second);
}

static bool may_install(const struct installer *installer)
{
	return installer->credit >= US_PER_S &&
	       active_flows(installer) < installer->settings->offload_flows && !installer->has_failed;
}

static void install_largest(struct installer *installer)
{
	if (!may_install(installer))
		return;
	size_t count = 0;
	struct ticket *ticket;
	TAILQ_FOREACH(ticket, &installer->waiting, link)
	{
		ticket->rank = ticket->weight; /* which its worker goes on changing */
		installer->ranking[count++] = ticket;
	}
	qsort(installer->ranking, count, sizeof *installer->ranking, larger_first);
	for (size_t i = 0; i < count && may_install(installer); i++) {
		if (installer->ranking[i]->state != TICKET_WAITING)
			continue;
		installer->credit -= US_PER_S;
		install(installer, installer->ranking[i]);
		read_lanes(installer);
	}
}

static void age_out(struct installer *installer, struct ticket *ticket)
{
	COUNT(&installer->counters, offload_aged);
	withdraw(installer, ticket);
}

/* One idle direction takes the other with it. If that one is busy, the flow is soon offered again. */
static void collect_aged(struct installer *installer, struct card *card)
{
	if (installer->has_failed || (!card->recipes[CARD_DROP].ages && !card->recipes[CARD_BYPASS].ages))
		return;
	void *tickets[AGED_AT_ONCE];
	for (int count = card_aged(card, tickets, AGED_AT_ONCE); count > 0; count--) {
		struct ticket *ticket = tickets[count - 1];
		if (ticket->state == TICKET_INSTALLED)
			age_out(installer, ticket);
	}
}

static bool deserves_place(struct installer *installer, struct ticket *ticket)
{
	const struct settings *settings = installer->settings;
	if (card_of(installer, ticket, TO_SERVER)->recipes[ticket->verdict].ages)
		return true;
	/* A trickle must not keep a larger flow out of a full table. */
	bool is_crowded = installer->waiting_count && active_flows(installer) >= settings->offload_flows;
	return read_counts(installer, ticket) >= (is_crowded ? settings->offload_after : 1);
}

static struct ticket *first_due(const struct installer *installer, const struct ticket_list *list)
{
	struct ticket *ticket = TAILQ_FIRST(list);
	return ticket && ticket->due_us <= installer->now_us ? ticket : NULL;
}

static void review_installed(struct installer *installer)
{
	for (struct ticket *ticket; (ticket = first_due(installer, &installer->installed));) {
		if (deserves_place(installer, ticket)) {
			leave(installer, ticket);
			enter(installer, ticket, TICKET_INSTALLED);
		} else {
			age_out(installer, ticket);
		}
		read_lanes(installer);
	}
}

static void run_round(struct installer *installer)
{
	installer->credit = installer->credit % US_PER_S + installer->settings->offload_rate * ROUND_US;
	for (unsigned i = 0; i < installer->card_count; i++)
		collect_aged(installer, &installer->cards[i]);
	review_installed(installer);
	install_largest(installer);
	for (struct ticket *ticket; (ticket = first_due(installer, &installer->waiting));) {
		COUNT(&installer->counters, offload_no_room);
		withdraw(installer, ticket);
	}
}

void installer_step(struct installer *installer, uint64_t now_us)
{
	installer->now_us = now_us;
	read_lanes(installer);
	/* Due, or further off than was ever set, because the clock stepped back. */
	if (installer->next_round_us - now_us - 1 >= ROUND_US) {
		installer->next_round_us = now_us + ROUND_US;
		run_round(installer);
	}
	if (installer->has_failed)
		withdraw_all(installer);
}

static void install_filters(struct installer *installer, unsigned index, const struct match_list *drops)
{
	struct card *card = &installer->cards[index];
	for (size_t i = 0; i < drops->count && !installer->has_failed; i++) {
		struct card_rule *rule = &installer->filters[index][installer->filter_count[index]];
		int error = card_add_filter(card, &drops->items[i], rule);
		if (error) {
			note_refusal(installer, card, error);
		} else {
			installer->filter_count[index]++;
			COUNT(&installer->counters, offload_filters);
		}
	}
}

void installer_reset(struct installer *installer, const struct offload_plan *plan)
{
	unsigned abilities = plan->may_bypass ? ~0U : ~(unsigned)CARD_BYPASSES;
	for (unsigned i = 0; i < installer->card_count; i++)
		abilities &= installer->cards[i].abilities;
	allow(installer, abilities);
	read_lanes(installer);
	withdraw_all(installer);

	struct match_list drops = { .most = installer->settings->offload_filters };
	for (size_t i = 0; i < plan->drop_count; i++)
		filters_expand(plan->drops[i], &drops);
	for (unsigned i = 0; i < installer->card_count; i++)
		install_filters(installer, i, &drops);
	free(drops.items);
}

void installer_init(struct installer *installer, unsigned lanes)
{
	const struct settings *settings = installer->settings;
	TAILQ_INIT(&installer->waiting);
	TAILQ_INIT(&installer->installed);
	installer->ranking = heap_zalloc(settings->offload_queue, sizeof *installer->ranking);
	installer->lanes = heap_zalloc(lanes, sizeof *installer->lanes);
	while (installer->lane_count < lanes)
		installer->lanes[installer->lane_count++] = lane_create(settings);
	for (unsigned i = 0; i < installer->card_count; i++)
		installer->filters[i] =
			heap_zalloc(settings->offload_filters + 1, sizeof **installer->filters);
}

void installer_fini(struct installer *installer)
{
	for (unsigned i = 0; i < installer->card_count; i++) {
		card_flush(&installer->cards[i]);
		free(installer->filters[i]);
	}
	for (unsigned i = 0; i < installer->lane_count; i++)
		lane_destroy(installer->lanes[i]);
	free(installer->lanes);
	free(installer->ranking);
}
