#include "port/rss.h"

#include <rte_thash.h>

#include "port/spread.h"
#include "test.h"

enum { TRIALS = 2000, HEADER_BYTES = 40 };

static struct rte_eth_rss_conf plan_for(const char *driver, uint8_t key_size, uint8_t *key)
{
	struct rte_eth_dev_info info = { .driver_name = driver,
					 .hash_key_size = key_size,
					 .flow_type_rss_offloads = UINT64_MAX };
	return rss_plan(&info, key);
}

/* DPDK's model of what a NIC computes, given the key that weir loads into it. */
static void check_against_toeplitz(unsigned ip_version, size_t addresses_at, size_t address_len)
{
	_Alignas(uint32_t) uint8_t key[MAX_RSS_KEY_BYTES];
	plan_for("net_ixgbe", 40, key);
	uint64_t seed = ip_version;
	for (unsigned trial = 0; trial < TRIALS; trial++) {
		uint8_t header[HEADER_BYTES], reply[HEADER_BYTES] = { 0 };
		for (size_t i = 0; i < sizeof header; i++)
			header[i] = (uint8_t)random_next(&seed);
		memcpy(reply + addresses_at, header + addresses_at + address_len, address_len);
		memcpy(reply + addresses_at + address_len, header + addresses_at, address_len);
		uint32_t words[HEADER_BYTES / sizeof(uint32_t)], count = 2 * address_len / sizeof(uint32_t);
		for (size_t i = 0; i < count; i++)
			words[i] = load_be32(header + addresses_at + i * sizeof(uint32_t));

		uint32_t expected = rte_softrss(words, count, key);
		assert_int_equal(spread_hash(&(struct packet){ .data = header, .ip_version = ip_version }),
				 expected);
		assert_int_equal(spread_hash(&(struct packet){ .data = reply, .ip_version = ip_version }),
				 expected);
	}
}

static void test_software_hashes_both_directions_as_a_nic_does(void **state)
{
	check_against_toeplitz(4, 12, 4);
	check_against_toeplitz(6, 8, 16);
}

static void test_each_driver_gets_its_key_size_and_types(void **state)
{
	uint8_t key[MAX_RSS_KEY_BYTES];
	assert_int_equal(plan_for("mlx5_pci", 40, key).rss_hf, RTE_ETH_RSS_IP);
	assert_int_equal(plan_for("net_ixgbe", 40, key).rss_hf, RTE_ETH_RSS_IP);
	assert_int_equal(plan_for("net_ice", 52, key).rss_hf, RTE_ETH_RSS_IP);
	assert_int_equal(plan_for("net_ice", 52, key).rss_key_len, 52);
	assert_int_equal(plan_for("net_other", 0, key).rss_key_len, 40);
	uint64_t tcp_and_fragments = RTE_ETH_RSS_NONFRAG_IPV4_TCP | RTE_ETH_RSS_FRAG_IPV4;
	assert_int_equal(plan_for("net_i40e", 52, key).rss_hf & tcp_and_fragments, tcp_and_fragments);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_software_hashes_both_directions_as_a_nic_does),
		cmocka_unit_test(test_each_driver_gets_its_key_size_and_types),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
