/* Each card is described as its driver in DPDK 22.11 describes it. */
#include "port/device_plan.h"

#include "port/checksums.h"
#include "port/rss.h"
#include "test.h"

enum { JUMBO = 9000, WORKERS = 6 };

static struct settings settings;

static int reset(void **state)
{
	settings = settings_default;
	return 0;
}

static struct rte_eth_dev_info card(const char *driver)
{
	return (struct rte_eth_dev_info){ .driver_name = driver,
					  .max_rx_queues = 16,
					  .max_tx_queues = 16,
					  .max_mtu = 9702,
					  .max_rx_pktlen = 9728,
					  .rx_offload_capa = UINT64_MAX,
					  .tx_offload_capa = UINT64_MAX,
					  .flow_type_rss_offloads = UINT64_MAX };
}

static struct device_plan plan_for(struct rte_eth_dev_info info, unsigned workers)
{
	return device_plan(&info, true,
			   &(struct port_config){ &settings, .rx_queues = workers, .tx_queues = workers });
}

static void test_the_default_keeps_the_vector_paths(void **state)
{
	static const char *const drivers[] = { "mlx5_pci", "net_i40e", "net_ice", "net_bnxt" };
	for (size_t i = 0; i < COUNT_OF(drivers); i++) {
		struct device_plan plan = plan_for(card(drivers[i]), WORKERS);
		assert_int_equal(plan.setup.rxmode.offloads, RTE_ETH_RX_OFFLOAD_CHECKSUM);
		assert_int_equal(plan.setup.txmode.offloads, 0);
		assert_in_range(plan.setup.rxmode.mtu, RTE_ETHER_MTU + 2 * RTE_VLAN_HLEN, MAX_UNCHAINED_MTU);
		assert_int_equal(plan.rx_descriptors, settings.port_descriptors);
		assert_int_equal(plan.rx_queues, WORKERS);
		assert_int_equal(plan.tx_queues, WORKERS);
	}
}

static void test_jumbo_frames_are_chained_as_far_as_the_card_goes(void **state)
{
	settings.port_mtu = JUMBO;
	struct rte_eth_dev_info info = card("net_ice");
	struct device_plan plan = plan_for(info, 1);
	assert_int_equal(plan.setup.rxmode.mtu, JUMBO);
	assert_true(plan.setup.rxmode.offloads & RTE_ETH_RX_OFFLOAD_SCATTER);
	assert_int_equal(plan.setup.txmode.offloads, RTE_ETH_TX_OFFLOAD_MULTI_SEGS);

	info.max_mtu = 8896;
	assert_int_equal(plan_for(info, 1).setup.rxmode.mtu, 8896);
	info.max_mtu = UINT16_MAX; /* what ethdev fills in for a driver that is silent */
	info.max_rx_pktlen = RTE_ETHER_MAX_LEN;
	assert_int_equal(plan_for(info, 1).setup.rxmode.mtu, RTE_ETHER_MTU);
	info = card("net_other");
	info.rx_offload_capa = 0;
	assert_int_equal(plan_for(info, 1).setup.rxmode.mtu, MAX_UNCHAINED_MTU);
}

static void test_the_pool_covers_the_aggregation_rings_of_bnxt(void **state)
{
	settings.port_mtu = JUMBO;
	uint16_t descriptors = plan_for(card("net_bnxt"), 1).rx_descriptors;
	assert_in_range(5 * descriptors, settings.port_descriptors / 2, settings.port_descriptors);
}

static void test_queues(void **state)
{
	struct rte_eth_dev_info em = card("net_e1000_em");
	em.max_rx_queues = em.max_tx_queues = 2;
	em.flow_type_rss_offloads = 0;
	assert_int_equal(plan_for(em, 2).tx_queues, 1);
	assert_int_equal(plan_for(em, 2).rx_queues, 1);
	assert_int_equal(plan_for(card("net_vmxnet3"), WORKERS).rx_queues, 4);
}

static void test_one_full_queue_of_an_intel_card_drops_alone(void **state)
{
	assert_true(plan_for(card("net_e1000_igb"), 2).rx_setup.rx_drop_en);
	assert_true(plan_for(card("net_ixgbe"), 2).rx_setup.rx_drop_en);
	assert_true(plan_for(card("net_ixgbe"), 2).counts_queue_errors);
	assert_false(plan_for(card("net_ixgbe"), 1).rx_setup.rx_drop_en);
	assert_false(plan_for(card("net_vmxnet3"), 2).counts_queue_errors);
}

static void test_ena_spreads_by_the_only_types_that_it_has(void **state)
{
	uint8_t key[MAX_RSS_KEY_BYTES];
	struct rte_eth_dev_info ena = card("net_ena");
	ena.flow_type_rss_offloads = RTE_ETH_RSS_NONFRAG_IPV4_TCP | RTE_ETH_RSS_NONFRAG_IPV4_UDP |
				     RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_NONFRAG_IPV6_UDP;
	assert_int_equal(rss_plan(&ena, key).rss_hf, ena.flow_type_rss_offloads);
}

static void test_no_card_is_believed_behind_ipv6_extension_headers(void **state)
{
	const struct rte_mbuf frame = { .ol_flags = RTE_MBUF_F_RX_L4_CKSUM_GOOD,
					.packet_type = RTE_PTYPE_L3_IPV6_EXT_UNKNOWN | RTE_PTYPE_L4_TCP };
	assert_true(nic_vouches(&frame, &(struct packet){ .ip_version = 6, .l3 = 14, .l4 = 54 }));
	assert_false(nic_vouches(&frame, &(struct packet){ .ip_version = 6, .l3 = 14, .l4 = 62 }));
}

#define TEST(name) cmocka_unit_test_setup(name, reset)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_the_default_keeps_the_vector_paths),
		TEST(test_jumbo_frames_are_chained_as_far_as_the_card_goes),
		TEST(test_the_pool_covers_the_aggregation_rings_of_bnxt),
		TEST(test_queues),
		TEST(test_one_full_queue_of_an_intel_card_drops_alone),
		TEST(test_ena_spreads_by_the_only_types_that_it_has),
		TEST(test_no_card_is_believed_behind_ipv6_extension_headers),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
