/* Writes a rule as rte_flow's arrays of items and actions. */
#include <netinet/in.h>
#include <rte_ethdev.h>

#include "offload/card.h"
#include "port/spread.h"

enum { MAX_ITEMS = 7, MAX_ACTIONS = 4, VLAN_ID_MASK = 0x0fff };
enum { SPEC, MASK };

/* The arrays, and everything that they point to. */
struct rule_text {
	uint16_t port_id;
	struct rte_flow_attr attributes;
	struct rte_flow_item items[MAX_ITEMS];
	struct rte_flow_action actions[MAX_ACTIONS];
	unsigned item_count, action_count;

	struct rte_flow_item_ethdev source[2];
	struct rte_flow_item_port_id old_source[2];
	struct rte_flow_item_eth ethernet[2];
	struct rte_flow_item_vlan tags[2][2];
	struct rte_flow_item_ipv4 ipv4[2];
	struct rte_flow_item_ipv6 ipv6[2];
	struct rte_flow_item_tcp tcp[2];
	struct rte_flow_item_udp udp[2];

	struct rte_flow_action_count count;
	struct rte_flow_action_age age;
	struct rte_flow_action_jump jump;
	struct rte_flow_action_queue queue;
	struct rte_flow_action_rss rss;
	struct rte_flow_action_port_id old_target;
	struct rte_flow_action_ethdev target;
	uint16_t queues[MAX_WORKERS];
};

static void add_item(struct rule_text *text, enum rte_flow_item_type type, const void *spec, const void *mask)
{
	text->items[text->item_count++] = (struct rte_flow_item){ .type = type, .spec = spec, .mask = mask };
}

#define ADD_ITEM(text, type, pair) add_item(text, RTE_FLOW_ITEM_TYPE_##type, &(pair)[SPEC], &(pair)[MASK])

static void add_action(struct rule_text *text, enum rte_flow_action_type type, const void *configuration)
{
	text->actions[text->action_count++] = (struct rte_flow_action){ type, configuration };
}

unsigned pattern_tags(const struct offload_match *match)
{
	return match->vlan[0] ? 1 + !!match->vlan[1] : 0;
}

static bool is_switched(enum fate fate)
{
	return fate == FATE_SWITCH || fate == FATE_OLD_SWITCH;
}

/* A rule in the switch sees every port's frames. */
static void write_source(struct rule_text *text, enum fate fate, uint16_t port_id)
{
	text->source[SPEC].port_id = port_id;
	text->source[MASK].port_id = UINT16_MAX;
	text->old_source[SPEC].id = port_id;
	text->old_source[MASK].id = UINT32_MAX;
	if (fate == FATE_SWITCH)
		ADD_ITEM(text, REPRESENTED_PORT, text->source);
	else
		ADD_ITEM(text, PORT_ID, text->old_source);
}

static void write_link(struct rule_text *text, const struct rule_plan *plan)
{
	const struct offload_match *match = &plan->match;
	unsigned tags = pattern_tags(match);
	rte_be16_t type = htons(match->ip_version == 4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6);
	/* An item that names no type matches tagged frames too. */
	if (tags || plan->scope == SCOPE_FILTER || plan->scope == SCOPE_ALL) {
		add_item(text, RTE_FLOW_ITEM_TYPE_ETH, NULL, NULL);
	} else {
		text->ethernet[SPEC].hdr.ether_type = type;
		text->ethernet[MASK].hdr.ether_type = UINT16_MAX;
		ADD_ITEM(text, ETH, text->ethernet);
	}
	for (unsigned i = 0; i < tags; i++) {
		struct rte_flow_item_vlan *tag = text->tags[i];
		if (plan->scope == SCOPE_FLOW) {
			tag[SPEC].hdr.vlan_tci = htons(match->vlan[i]);
			tag[MASK].hdr.vlan_tci = htons(VLAN_ID_MASK);
		}
		if (i + 1 == tags) {
			tag[SPEC].hdr.eth_proto = type;
			tag[MASK].hdr.eth_proto = UINT16_MAX;
		}
		ADD_ITEM(text, VLAN, tag);
	}
}

static void store_ipv6(void *to, address_t address)
{
	const rte_be64_t halves[] = { rte_cpu_to_be_64((uint64_t)(address >> 64)),
				      rte_cpu_to_be_64((uint64_t)address) };
	memcpy(to, halves, sizeof halves);
}

static void write_network(struct rule_text *text, const struct rule_plan *plan)
{
	const struct offload_match *match = &plan->match;
	for (unsigned part = SPEC; part <= MASK; part++) {
		const address_t *address = part == SPEC ? match->address : match->address_mask;
		text->ipv4[part].hdr.src_addr = htonl((uint32_t)(address[0] & match->address_mask[0]));
		text->ipv4[part].hdr.dst_addr = htonl((uint32_t)(address[1] & match->address_mask[1]));
		store_ipv6(&text->ipv6[part].hdr.src_addr, address[0] & match->address_mask[0]);
		store_ipv6(&text->ipv6[part].hdr.dst_addr, address[1] & match->address_mask[1]);
	}
	if (plan->recipe.skips_fragments) {
		text->ipv4[MASK].hdr.fragment_offset = htons(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK);
		text->ipv6[MASK].has_frag_ext = 1;
	}
	if (match->ip_version == 4)
		ADD_ITEM(text, IPV4, text->ipv4);
	else
		ADD_ITEM(text, IPV6, text->ipv6);
}

static void write_transport(struct rule_text *text, const struct rule_plan *plan)
{
	const struct offload_match *match = &plan->match;
	for (unsigned part = SPEC; part <= MASK; part++) {
		const uint16_t *port = part == SPEC ? match->port : match->port_mask;
		text->tcp[part].hdr.src_port = text->udp[part].hdr.src_port =
			htons(port[0] & match->port_mask[0]);
		text->tcp[part].hdr.dst_port = text->udp[part].hdr.dst_port =
			htons(port[1] & match->port_mask[1]);
	}
	if (plan->recipe.skips_control)
		text->tcp[MASK].hdr.tcp_flags = TCP_SYN | TCP_FIN | TCP_RST;
	if (match->ip_proto == IPPROTO_TCP)
		ADD_ITEM(text, TCP, text->tcp);
	else
		ADD_ITEM(text, UDP, text->udp);
}

/* With the port's own key and types, so that a frame meets the worker it would have met without the rule. */
static void write_spread(struct rule_text *text, const struct port *port)
{
	if (port->rx_queues == 1) {
		add_action(text, RTE_FLOW_ACTION_TYPE_QUEUE, &text->queue);
		return;
	}
	for (unsigned i = 0; i < port->rx_queues; i++)
		text->queues[i] = (uint16_t)i;
	text->rss = (struct rte_flow_action_rss){ .types = port->ethdev->rss_types,
						  .key = port->ethdev->rss_key,
						  .key_len = port->ethdev->rss_key_len,
						  .queue = text->queues,
						  .queue_num = port->rx_queues };
	add_action(text, RTE_FLOW_ACTION_TYPE_RSS, &text->rss);
}

static void write_fate(struct rule_text *text, const struct card *card, const struct rule_plan *plan)
{
	switch (plan->recipe.fate) {
	case FATE_HAIRPIN:
		text->queue.index = (uint16_t)card->port->rx_queues;
		add_action(text, RTE_FLOW_ACTION_TYPE_QUEUE, &text->queue);
		break;
	case FATE_PORT:
	case FATE_OLD_SWITCH:
		text->old_target.id = card->peer->ethdev->id;
		add_action(text, RTE_FLOW_ACTION_TYPE_PORT_ID, &text->old_target);
		break;
	case FATE_SWITCH:
		text->target.port_id = card->peer->ethdev->id;
		add_action(text, RTE_FLOW_ACTION_TYPE_REPRESENTED_PORT, &text->target);
		break;
	case FATE_DROP:
		add_action(text, RTE_FLOW_ACTION_TYPE_DROP, NULL);
		break;
	case FATE_WORKERS:
		write_spread(text, card->port);
		break;
	case FATE_JUMP:
		text->jump.group = plan->jump_group;
		add_action(text, RTE_FLOW_ACTION_TYPE_JUMP, &text->jump);
		break;
	}
}

/* Both arrays end by themselves, as END is zero. */
static void write_rule(struct rule_text *text, const struct card *card, const struct rule_plan *plan)
{
	bool switched = is_switched(plan->recipe.fate);
	*text = (struct rule_text){
		.port_id = switched ? card->proxy_id : card->port->ethdev->id,
		.attributes = { plan->group, plan->priority, .ingress = !switched, .transfer = switched },
		.age = { .timeout = (uint32_t)card->settings->offload_idle_s, .context = plan->age_context },
	};
	if (switched)
		write_source(text, plan->recipe.fate, card->port->ethdev->id);
	write_link(text, plan);
	if (plan->scope != SCOPE_ALL)
		write_network(text, plan);
	if (plan->match.ip_proto)
		write_transport(text, plan);
	if (plan->recipe.counts)
		add_action(text, RTE_FLOW_ACTION_TYPE_COUNT, &text->count);
	if (plan->recipe.ages)
		add_action(text, RTE_FLOW_ACTION_TYPE_AGE, &text->age);
	write_fate(text, card, plan);
}

int pattern_create(struct card *card, const struct rule_plan *plan, struct card_rule *rule)
{
	struct rule_text text;
	struct rte_flow_error error = { 0 };
	write_rule(&text, card, plan);
	rte_errno = 0;
	rule->port_id = text.port_id;
	rule->handle = card->calls->create(text.port_id, &text.attributes, text.items, text.actions, &error);
	if (rule->handle)
		return 0;
	int code = rte_errno ? abs(rte_errno) : EINVAL;
	error_set(&card->refusal, "%s", error.message ? error.message : rte_strerror(code));
	return code;
}

int pattern_validate(struct card *card, const struct rule_plan *plan)
{
	struct rule_text text;
	struct rte_flow_error error;
	write_rule(&text, card, plan);
	return -card->calls->validate(text.port_id, &text.attributes, text.items, text.actions, &error);
}
