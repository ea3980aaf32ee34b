/* One port's share of a card that rte_flow drives. Calls block, and must not overlap. */
#pragma once

#include <rte_errno.h>
#include <rte_flow.h>

#include "offload/lane.h"
#include "port/port.h"

/* The calls that reach a driver, with DPDK's own signatures, so that a fake NIC can take its place. */
struct flow_calls {
	__typeof__(rte_flow_validate) *validate;
	__typeof__(rte_flow_create) *create;
	__typeof__(rte_flow_destroy) *destroy;
	__typeof__(rte_flow_flush) *flush;
	__typeof__(rte_flow_query) *query;
	int (*get_aged_flows)(uint16_t port_id, void **contexts, uint32_t most, struct rte_flow_error *error);
	__typeof__(rte_flow_pick_transfer_proxy) *pick_transfer_proxy;
	int (*hairpin_bind)(uint16_t tx_port_id, uint16_t rx_port_id);
	int (*hairpin_unbind)(uint16_t tx_port_id, uint16_t rx_port_id);
};

/* Where a rule sends what it matches. The first four forward it to the other port. */
enum fate {
	FATE_HAIRPIN,
	FATE_PORT,
	FATE_SWITCH,
	FATE_OLD_SWITCH, /* the same, for drivers that have only PORT_ID */
	FATE_DROP,
	FATE_WORKERS,
	FATE_JUMP,
};

enum { FORWARDS = FATE_DROP };

/* How a kind of rule is written, and what can be learnt from it. */
struct recipe {
	enum fate fate;
	bool works;
	bool is_grouped;      /* behind a jump, where tables are larger and quicker to change */
	bool skips_fragments; /* or the first would part from the rest of its datagram */
	bool skips_control;   /* matches no SYN, FIN or RST */
	bool counts, ages;
};

/* A group for each IP version, number of VLAN tags and transport: ntnic wants the same fields throughout. */
enum { TAG_COUNTS = 3, CARD_GROUPS = 2 * TAG_COUNTS * 2 };

struct card {
	const struct flow_calls *calls;
	const struct settings *settings;
	const struct port *port, *peer; /* the same one in a passive run */
	uint16_t proxy_id;		/* takes the rules for the switch */
	bool has_bound_hairpin;

	/* What the probe found. */
	struct recipe recipes[2]; /* by enum card_verdict */
	unsigned abilities;
	int forward_errors[FORWARDS]; /* 0 if that way was accepted */
	int validate_error;

	struct card_rule jumps[CARD_GROUPS], misses[CARD_GROUPS], root_miss;
	struct error refusal; /* the latest, in words */
};

/* pattern.c */

enum rule_scope {
	SCOPE_FLOW,   /* exactly the match's tags, addresses and ports */
	SCOPE_SHAPE,  /* every flow with its IP version, number of tags and transport */
	SCOPE_FILTER, /* the match, under any tags */
	SCOPE_ALL,
};

struct rule_plan {
	struct offload_match match;
	enum rule_scope scope;
	struct recipe recipe;
	uint32_t group, priority, jump_group;
	void *age_context;
};

/* These return 0 or a positive errno. */
int pattern_create(struct card *card, const struct rule_plan *plan, struct card_rule *rule);
int pattern_validate(struct card *card, const struct rule_plan *plan);
unsigned pattern_tags(const struct offload_match *match);

/* card.c */

int card_add_flow(struct card *card, const struct recipe *recipe, const struct offload_match *match,
		  void *age_context, struct card_rule *rule);
int card_add_filter(struct card *card, const struct offload_match *match, struct card_rule *rule);
/* Does nothing for a rule that was never made. */
int card_remove(struct card *card, struct card_rule *rule);
/* Removes the jumps, once their groups are empty. */
void card_close_groups(struct card *card);
/* False if the card gave no packet count. */
bool card_count(struct card *card, const struct card_rule *rule, uint64_t *packets, uint64_t *bytes);
/* The contexts of some rules that have aged; a negative errno if the driver cannot tell. */
int card_aged(struct card *card, void **contexts, unsigned most);
/* Removes every rule, which leaves all handles void. False if the driver would not. */
bool card_flush(struct card *card);
/* Makes sure that frames which match no rule reach the workers. */
void card_receive_misses(struct card *card);

/* probe.c */

/* Learns what the card can do by making rules and removing them. Needs `calls` to `peer` filled in. */
void card_probe(struct card *card, bool is_inline);
/* Undoes what card_probe() left in place. */
void card_release(struct card *card);
/* In a few words, or line by line. */
void card_print_brief(const struct card *card, FILE *out);
void card_print_table(const struct card *card, FILE *out);
