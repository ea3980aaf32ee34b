/*
 * Rules with a weak fast pattern and few ports are entered only for those ports. Ports with the same rules
 * share a group, so a flow needs two lookups in its life: one for the client's port, one for the server's.
 */
#include <stdlib.h>

#include "base/heap.h"
#include "compile/compiler.h"

enum { PORTS = UINT16_MAX + 1, MAX_NARROW_PORTS = 1024 };

struct member {
	uint32_t rule;
	enum direction direction;
};

/* Sets of rules form a tree: each is its parent plus one member, and 0 is the empty set. */
struct set {
	uint32_t parent;
	struct member member;
	uint32_t latest_child;
	uint32_t group;
};

struct sets {
	struct set *items;
	size_t count;
	uint32_t of_port[2][PORTS];
};

static size_t port_count(const struct port_set *ports)
{
	size_t count = ports ? 0 : PORTS;
	for (size_t i = 0; ports && i < ports->count; i++)
		count += ports->ranges[i].last - ports->ranges[i].first + 1U;
	return count;
}

bool port_groups_suit(const struct rule *rule)
{
	return transport_of(rule->ip_proto) != TRANSPORT_OTHER &&
	       min_u64(port_count(rule->source_ports), port_count(rule->destination_ports)) <=
		       MAX_NARROW_PORTS;
}

static void add_member(struct sets *sets, uint32_t *of_port, const struct port_set *ports,
		       struct member member)
{
	size_t first_new = sets->count;
	for (size_t i = 0; i < ports->count; i++) {
		for (uint32_t port = ports->ranges[i].first; port <= ports->ranges[i].last; port++) {
			uint32_t parent = of_port[port];
			if (sets->items[parent].latest_child < first_new) {
				sets->items[parent].latest_child = (uint32_t)sets->count;
				*APPEND(sets->items, sets->count) = (struct set){ parent, member };
			}
			of_port[port] = sets->items[parent].latest_child;
		}
	}
}

static void add_rule(struct sets *sets, const struct rule *rule, uint32_t id)
{
	bool by_source = port_count(rule->source_ports) < port_count(rule->destination_ports);
	const struct port_set *ports = by_source ? rule->source_ports : rule->destination_ports;
	for (unsigned direction = 0; direction < 2; direction++)
		for (unsigned owner = 0; owner < 2; owner++)
			if (rule->directions & 1U << direction &&
			    ((owner == direction) == by_source || rule->flags & RULE_EITHER_WAY))
				add_member(sets, sets->of_port[owner], ports,
					   (struct member){ id, direction });
}

static uint16_t group_for(struct compiler *compiler, struct sets *sets, uint32_t set)
{
	struct ruleset *ruleset = compiler->ruleset;
	if (!set || sets->items[set].group)
		return (uint16_t)sets->items[set].group;
	if (ruleset->port_group_count > UINT16_MAX) {
		compiler->failed =
			!error_set(compiler->error, "the rules need more than %d port groups", UINT16_MAX);
		return 0;
	}
	struct rule_ids rules[2] = { 0 };
	for (uint32_t at = set; at; at = sets->items[at].parent) {
		struct rule_ids *ids = &rules[sets->items[at].member.direction];
		*APPEND(ids->items, ids->count) = sets->items[at].member.rule;
	}
	sets->items[set].group = (uint32_t)ruleset->port_group_count;
	struct group *groups = *APPEND(ruleset->by_port, ruleset->port_group_count);
	for (unsigned direction = 0; direction < 2; direction++)
		group_build(compiler, &groups[direction], rules[direction], NULL, 0);
	return (uint16_t)sets->items[set].group;
}

void port_groups_build(struct compiler *compiler, struct rule_ids rules)
{
	struct ruleset *ruleset = compiler->ruleset;
	POOL_ARRAY(&ruleset->pool, ruleset->port_group_of, TRANSPORT_OTHER);
	(void)APPEND(ruleset->by_port, ruleset->port_group_count);
	for (enum transport transport = 0; transport < TRANSPORT_OTHER; transport++) {
		struct sets *sets = heap_zalloc(1, sizeof *sets);
		(void)APPEND(sets->items, sets->count);
		for (size_t i = 0; i < rules.count; i++) {
			const struct rule *rule = &ruleset->list->rules[rules.items[i]];
			if (transport_of(rule->ip_proto) == transport)
				add_rule(sets, rule, rules.items[i]);
		}
		for (unsigned owner = 0; owner < 2; owner++)
			for (size_t port = 0; port < PORTS; port++)
				ruleset->port_group_of[transport][owner][port] =
					group_for(compiler, sets, sets->of_port[owner][port]);
		free(sets->items);
		free(sets);
	}
	POOL_ADOPT(&ruleset->pool, ruleset->by_port, ruleset->port_group_count);
	free(rules.items);
}
