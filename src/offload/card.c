/*
 * Where rules go in a card. Group 0 has the policy's filters, then a jump for each shape of flow in use. Each
 * shape's group has its flows, then a rule that sends misses to the workers. A card without groups has the
 * flows in group 0, where a miss reaches the workers by itself.
 */
#include "offload/card.h"

#include <netinet/in.h>

enum { PRIORITY_FIRST, PRIORITY_JUMP, PRIORITY_ROOT_MISS, PRIORITY_GROUP_MISS = 1 };

/* ntnic delivers nothing that no rule asks for, and allows no catch-all beside a group's exact matches. */
static bool misses_in_root(const struct card *card)
{
	return strcmp(card->port->driver, "net_ntnic") == 0;
}

static int catch_misses(struct card *card, uint32_t group, struct card_rule *rule)
{
	const struct rule_plan plan = { .scope = SCOPE_ALL,
					.recipe.fate = FATE_WORKERS,
					.group = group,
					.priority = group ? PRIORITY_GROUP_MISS : PRIORITY_ROOT_MISS };
	return rule->handle ? 0 : pattern_create(card, &plan, rule);
}

/* The jump comes last, so that no frame is ever sent to a group that would lose it. */
static int open_group(struct card *card, const struct offload_match *match, uint32_t *group)
{
	unsigned shape = ((match->ip_version == 6) * TAG_COUNTS + pattern_tags(match)) * 2 +
			 (match->ip_proto == IPPROTO_UDP);
	*group = 1 + shape;
	if (card->jumps[shape].handle)
		return 0;
	int error = misses_in_root(card) ? catch_misses(card, 0, &card->root_miss)
					 : catch_misses(card, *group, &card->misses[shape]);
	const struct rule_plan jump = {
		.match = { .vlan = { match->vlan[0], match->vlan[1] },
			   .ip_version = match->ip_version,
			   .ip_proto = match->ip_proto },
		.scope = SCOPE_SHAPE,
		.recipe.fate = FATE_JUMP,
		.priority = PRIORITY_JUMP,
		.jump_group = *group,
	};
	return error ? error : pattern_create(card, &jump, &card->jumps[shape]);
}

int card_add_flow(struct card *card, const struct recipe *recipe, const struct offload_match *match,
		  void *age_context, struct card_rule *rule)
{
	struct rule_plan plan = { *match, SCOPE_FLOW, *recipe, .age_context = age_context };
	int error = recipe->is_grouped ? open_group(card, match, &plan.group) : 0;
	return error ? error : pattern_create(card, &plan, rule);
}

/* Intel's flow directors accept a partial mask, and then match any value. ice does so only for IPv6. */
static bool ignores_mask(const char *driver, const struct offload_match *match)
{
	bool is_ice = strncmp(driver, "net_ice", strlen("net_ice")) == 0;
	bool is_older = strcmp(driver, "net_i40e") == 0 || strcmp(driver, "net_iavf") == 0;
	for (unsigned end = 0; end < 2; end++) {
		bool has_prefix = match->address_mask[end] && ~match->address_mask[end];
		bool has_port_range = match->port_mask[end] && match->port_mask[end] != UINT16_MAX;
		if ((is_ice && has_prefix && match->ip_version == 6) ||
		    (is_older && (has_prefix || has_port_range)))
			return true;
	}
	return false;
}

int card_add_filter(struct card *card, const struct offload_match *match, struct card_rule *rule)
{
	if (ignores_mask(card->port->driver, match)) {
		error_set(&card->refusal, "this driver would ignore a prefix, and drop other traffic too");
		return ENOTSUP;
	}
	return pattern_create(card, &(struct rule_plan){ *match, SCOPE_FILTER, .recipe.fate = FATE_DROP },
			      rule);
}

int card_remove(struct card *card, struct card_rule *rule)
{
	struct rte_flow_error error;
	int result = rule->handle ? card->calls->destroy(rule->port_id, rule->handle, &error) : 0;
	if (result)
		error_set(&card->refusal, "%s", rte_strerror(abs(result)));
	rule->handle = NULL;
	return abs(result);
}

void card_close_groups(struct card *card)
{
	for (unsigned shape = 0; shape < CARD_GROUPS; shape++)
		if (card_remove(card, &card->jumps[shape]) == 0)
			card_remove(card, &card->misses[shape]);
}

bool card_count(struct card *card, const struct card_rule *rule, uint64_t *packets, uint64_t *bytes)
{
	static const struct rte_flow_action actions[] = { { RTE_FLOW_ACTION_TYPE_COUNT },
							  { RTE_FLOW_ACTION_TYPE_END } };
	struct rte_flow_query_count count = { 0 };
	struct rte_flow_error error;
	if (card->calls->query(rule->port_id, rule->handle, actions, &count, &error) || !count.hits_set)
		return false;
	*packets = count.hits;
	*bytes = count.bytes_set ? count.bytes : 0;
	return true;
}

int card_aged(struct card *card, void **contexts, unsigned most)
{
	struct rte_flow_error error;
	return card->calls->get_aged_flows(card->port->ethdev->id, contexts, most, &error);
}

bool card_flush(struct card *card)
{
	struct rte_flow_error error;
	uint16_t id = card->port->ethdev->id;
	bool flushed = card->calls->flush(id, &error) == 0;
	if (card->proxy_id != id)
		flushed &= card->calls->flush(card->proxy_id, &error) == 0;
	for (unsigned shape = 0; shape < CARD_GROUPS; shape++)
		card->jumps[shape].handle = card->misses[shape].handle = NULL;
	card->root_miss.handle = NULL;
	return flushed;
}

void card_receive_misses(struct card *card)
{
	if (misses_in_root(card))
		catch_misses(card, 0, &card->root_miss);
}
