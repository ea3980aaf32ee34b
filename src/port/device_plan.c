#include "port/device_plan.h"

enum { MAX_FRAME_OVERHEAD = RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN };
static_assert(MAX_UNCHAINED_MTU + MAX_FRAME_OVERHEAD <= SEGMENT_BYTES, "one buffer holds such a frame");

/* What drivers of DPDK 22.11 need, and do not report. */
static const struct quirks {
	const char *driver;
	bool has_one_tx_queue; /* it reports two, and frames for the second vanish */
	bool needs_even_split; /* the number of receive queues must be a power of two */
	bool stalls_when_full; /* one full queue stops the others, unless it is told to drop */
	bool counts_queue_errors;
	unsigned chain_buffers; /* that it takes besides, for each descriptor, once frames may be chained */
} known[] = {
	{ "net_bnxt", .chain_buffers = 4 },
	{ "net_e1000_em", .has_one_tx_queue = true },
	{ "net_e1000_igb", .stalls_when_full = true },
	{ "net_e1000_igb_vf", .stalls_when_full = true },
	{ "net_ixgbe", .stalls_when_full = true, .counts_queue_errors = true },
	{ "net_ixgbe_vf", .stalls_when_full = true },
	{ "net_vmxnet3", .needs_even_split = true },
};

static struct quirks quirks_of(const char *driver)
{
	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (strcmp(known[i].driver, driver) == 0)
			return known[i];
	return (struct quirks){ 0 };
}

/* Some drivers state only their longest frame. */
static uint32_t nic_mtu(const struct rte_eth_dev_info *info, const struct settings *settings)
{
	uint64_t by_frame =
		max_u64(info->max_rx_pktlen, RTE_ETHER_MTU + MAX_FRAME_OVERHEAD) - MAX_FRAME_OVERHEAD;
	uint64_t mtu = min_u64(settings->port_mtu, min_u64(info->max_mtu, by_frame));
	return (uint32_t)(info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER
				  ? mtu
				  : min_u64(mtu, MAX_UNCHAINED_MTU));
}

/* No VLAN stripping or merging, which alter frames; no fast free, as a stream may still hold a sent frame. */
static struct rte_eth_conf plan_frames(const struct rte_eth_dev_info *info, bool is_nic,
				       const struct settings *settings)
{
	struct rte_eth_conf setup = { .rxmode.mtu = is_nic ? nic_mtu(info, settings) : 0 };
	if (settings->port_offloads)
		setup.rxmode.offloads |= RTE_ETH_RX_OFFLOAD_CHECKSUM;
	if (!is_nic || setup.rxmode.mtu > MAX_UNCHAINED_MTU) {
		setup.rxmode.offloads |= RTE_ETH_RX_OFFLOAD_SCATTER;
		setup.txmode.offloads |= RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	}
	setup.rxmode.offloads &= info->rx_offload_capa;
	setup.txmode.offloads &= info->tx_offload_capa;
	return setup;
}

struct device_plan device_plan(const struct rte_eth_dev_info *info, bool is_nic,
			       const struct port_config *config)
{
	const struct quirks quirks = quirks_of(info->driver_name);
	const uint16_t descriptors = (uint16_t)config->settings->port_descriptors;
	struct device_plan plan = { .setup = plan_frames(info, is_nic, config->settings),
				    .rx_setup = info->default_rxconf,
				    .rx_queues = (uint16_t)min_u64(config->rx_queues, info->max_rx_queues),
				    .rx_descriptors = descriptors,
				    .tx_descriptors = descriptors,
				    .counts_queue_errors = quirks.counts_queue_errors };
	if (is_nic && !info->flow_type_rss_offloads)
		plan.rx_queues = 1;
	if (quirks.needs_even_split)
		plan.rx_queues = (uint16_t)rte_align32prevpow2(plan.rx_queues);
	/* Many drivers cannot start without a transmit queue, and some virtual ones need as many of each
	 * kind. */
	plan.tx_queues = (uint16_t)min_u64(is_nic ? max_u64(config->tx_queues, 1) : plan.rx_queues,
					   quirks.has_one_tx_queue ? 1 : info->max_tx_queues);
	if (is_nic && plan.rx_queues > 1)
		plan.setup.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
	plan.rx_setup.rx_drop_en |= quirks.stalls_when_full && plan.rx_queues > 1;
	/* The pool has `port.descriptors` buffers for each queue, whatever rings the driver puts them in. */
	if (quirks.chain_buffers && plan.setup.rxmode.offloads & RTE_ETH_RX_OFFLOAD_SCATTER)
		plan.rx_descriptors = (uint16_t)rte_align32prevpow2(descriptors / (1 + quirks.chain_buffers));
	return plan;
}
