/*
 * mlx5, ixgbe and ice hash only the addresses when asked for the IP types alone. i40e then hashes no TCP or
 * UDP at all, so it gets those types too, and a flow rule for each that takes the ports out of the input.
 * All four get their symmetry from the key: mlx5 and ixgbe have no other way, and the hash stays predictable.
 */
#include "port/rss.h"

#include <rte_flow.h>

#include "port/spread.h"

enum { USUAL_KEY_BYTES = 40, MAX_TABLE_ENTRIES = 2048 };

static const struct transport {
	uint64_t type;
	enum rte_flow_item_type network, transport;
} transports[] = {
	{ RTE_ETH_RSS_NONFRAG_IPV4_TCP, RTE_FLOW_ITEM_TYPE_IPV4, RTE_FLOW_ITEM_TYPE_TCP },
	{ RTE_ETH_RSS_NONFRAG_IPV4_UDP, RTE_FLOW_ITEM_TYPE_IPV4, RTE_FLOW_ITEM_TYPE_UDP },
	{ RTE_ETH_RSS_NONFRAG_IPV4_SCTP, RTE_FLOW_ITEM_TYPE_IPV4, RTE_FLOW_ITEM_TYPE_SCTP },
	{ RTE_ETH_RSS_NONFRAG_IPV6_TCP, RTE_FLOW_ITEM_TYPE_IPV6, RTE_FLOW_ITEM_TYPE_TCP },
	{ RTE_ETH_RSS_NONFRAG_IPV6_UDP, RTE_FLOW_ITEM_TYPE_IPV6, RTE_FLOW_ITEM_TYPE_UDP },
	{ RTE_ETH_RSS_NONFRAG_IPV6_SCTP, RTE_FLOW_ITEM_TYPE_IPV6, RTE_FLOW_ITEM_TYPE_SCTP },
};

static bool hashes_by_transport(const struct rte_eth_dev_info *info)
{
	return strcmp(info->driver_name, "net_i40e") == 0;
}

struct rte_eth_rss_conf rss_plan(const struct rte_eth_dev_info *info, uint8_t key[MAX_RSS_KEY_BYTES])
{
	for (unsigned i = 0; i < MAX_RSS_KEY_BYTES; i++)
		key[i] = (uint8_t)(i % 2 ? SPREAD_KEY : SPREAD_KEY >> 8);
	uint64_t types = RTE_ETH_RSS_IP;
	/* ena hashes only TCP and UDP, with their ports. The workers then hand frames to each other. */
	if (hashes_by_transport(info) || !(types & info->flow_type_rss_offloads))
		for (size_t i = 0; i < COUNT_OF(transports); i++)
			types |= transports[i].type;
	return (struct rte_eth_rss_conf){
		.rss_key = key,
		.rss_key_len = info->hash_key_size ? info->hash_key_size : USUAL_KEY_BYTES,
		.rss_hf = types & info->flow_type_rss_offloads,
	};
}

static bool hash_addresses_only(uint16_t id, const struct transport *transport)
{
	const struct rte_flow_item pattern[] = {
		{ .type = RTE_FLOW_ITEM_TYPE_ETH },
		{ .type = transport->network },
		{ .type = transport->transport },
		{ .type = RTE_FLOW_ITEM_TYPE_END },
	};
	const struct rte_flow_action_rss rss = { .types = transport->type | RTE_ETH_RSS_L3_SRC_ONLY |
							  RTE_ETH_RSS_L3_DST_ONLY };
	const struct rte_flow_action actions[] = {
		{ .type = RTE_FLOW_ACTION_TYPE_RSS, .conf = &rss },
		{ .type = RTE_FLOW_ACTION_TYPE_END },
	};
	struct rte_flow_error error;
	return rte_flow_create(id, &(struct rte_flow_attr){ .ingress = 1 }, pattern, actions, &error);
}

static bool fill_table(uint16_t id, uint16_t entries, uint16_t queues)
{
	struct rte_eth_rss_reta_entry64 table[MAX_TABLE_ENTRIES / RTE_ETH_RETA_GROUP_SIZE] = { 0 };
	if (!entries || entries > MAX_TABLE_ENTRIES)
		return false;
	for (unsigned i = 0; i < entries; i++) {
		struct rte_eth_rss_reta_entry64 *group = &table[i / RTE_ETH_RETA_GROUP_SIZE];
		group->mask |= BIT(i % RTE_ETH_RETA_GROUP_SIZE);
		group->reta[i % RTE_ETH_RETA_GROUP_SIZE] = (uint16_t)spread_worker(i, queues);
	}
	return rte_eth_dev_rss_reta_update(id, table, entries) == 0;
}

bool rss_apply(uint16_t id, const struct rte_eth_dev_info *info, uint16_t queues)
{
	bool accepted = fill_table(id, info->reta_size, queues);
	if (hashes_by_transport(info))
		for (size_t i = 0; i < COUNT_OF(transports); i++)
			accepted &= hash_addresses_only(id, &transports[i]);
	return accepted;
}
