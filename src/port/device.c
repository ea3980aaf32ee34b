#include "port/device.h"

#include <unistd.h>

#include "base/heap.h"
#include "base/log.h"
#include "port/hairpin.h"
#include "port/link.h"
#include "port/name.h"
#include "port/rss.h"

enum { LINK_POLLS_A_SECOND = 10, LINK_POLL_US = 100000 };

struct device {
	struct port port;
	uint16_t id, rx_descriptors;
	bool is_nic, has_rss;
	struct rte_eth_dev_info info;
	struct ethdev ethdev;
};

static struct device *device_of(struct port *port)
{
	return CONTAINER_OF(port, struct device, port);
}

static unsigned receive(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned most)
{
	unsigned count = rte_eth_rx_burst(device_of(port)->id, (uint16_t)queue, frames, (uint16_t)most);
	uint64_t now_us = count ? port_clock_us() : 0;
	for (unsigned i = 0; i < count; i++) {
		FRAME_ARRIVES(frames[i]);
		struct frame_notes *notes = frame_notes(frames[i]);
		notes->time_us = now_us;
		notes->wire_len = frames[i]->pkt_len;
		notes->format = FORMAT_ETHERNET;
	}
	return count;
}

static unsigned send_frames(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		FRAME_LEAVES(frames[i]);
	return rte_eth_tx_burst(device_of(port)->id, (uint16_t)queue, frames, (uint16_t)count);
}

static int backlog(struct port *port, unsigned queue)
{
	const struct device *device = device_of(port);
	int waiting = rte_eth_rx_queue_count(device->id, (uint16_t)queue);
	return waiting < 0 ? -1 : waiting * PERCENT / device->rx_descriptors;
}

static uint64_t missed(struct port *port)
{
	struct rte_eth_stats statistics = { 0 };
	rte_eth_stats_get(device_of(port)->id, &statistics);
	return statistics.imissed;
}

/* A driver that cannot tell is taken to have a link. */
static bool has_link(struct port *port)
{
	struct rte_eth_link link;
	return rte_eth_link_get_nowait(device_of(port)->id, &link) != 0 ||
	       link.link_status == RTE_ETH_LINK_UP;
}

static bool set_link(struct port *port, bool up)
{
	return (up ? rte_eth_dev_set_link_up : rte_eth_dev_set_link_down)(device_of(port)->id) == 0;
}

static bool close_port(struct port *port)
{
	struct device *device = device_of(port);
	if (port->rx_queues)
		rte_eth_dev_stop(device->id);
	rte_eth_dev_close(device->id);
	free(device);
	return true;
}

static bool succeeded(int result, const char *step, struct error *error)
{
	return result >= 0 || error_set(error, "cannot %s: %s", step, rte_strerror(abs(result)));
}

/* PCI devices are probed as EAL starts, and virtual ones here. */
static bool find(const char *arguments, uint16_t *id, struct error *error)
{
	bool is_pci = port_is_pci(arguments);
	if (!is_pci && rte_dev_probe(arguments) < 0)
		return error_set(error, "DPDK cannot create this device; check its name and arguments");
	char name[RTE_DEV_NAME_MAX_LEN];
	snprintf(name, sizeof name, "%.*s", (int)strcspn(arguments, ","), arguments);
	struct rte_dev_iterator iterator;
	RTE_ETH_FOREACH_MATCHING_DEV(*id, name, &iterator)
	{
		rte_eth_iterator_cleanup(&iterator);
		return true;
	}
	return error_set(error,
			 is_pci ? "DPDK found no usable NIC there; is it bound to vfio-pci (dpdk-devbind.py)?"
				: "this device has no Ethernet port");
}

static bool configure(struct device *device, const struct port_config *config, uint16_t rx_queues,
		      uint16_t tx_queues, struct error *error)
{
	const struct rte_eth_dev_info *info = &device->info;
	/* No VLAN stripping or merging, which alter frames; no fast free, as the store may still hold a sent
	 * one. */
	uint64_t rx_offloads = RTE_ETH_RX_OFFLOAD_SCATTER;
	if (config->settings->port_offloads)
		rx_offloads |= RTE_ETH_RX_OFFLOAD_CHECKSUM;
	struct rte_eth_conf setup = {
		.rxmode.offloads = rx_offloads & info->rx_offload_capa,
		.txmode.offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS & info->tx_offload_capa,
	};
	if (device->is_nic && setup.rxmode.offloads & RTE_ETH_RX_OFFLOAD_SCATTER)
		setup.rxmode.mtu = (uint32_t)min_u64(config->settings->port_mtu, info->max_mtu);
	if (device->has_rss && rx_queues > 1) {
		setup.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		setup.rx_adv_conf.rss_conf = rss_plan(info, device->ethdev.rss_key);
		device->ethdev.rss_types = setup.rx_adv_conf.rss_conf.rss_hf;
		device->ethdev.rss_key_len = setup.rx_adv_conf.rss_conf.rss_key_len;
	}
	uint16_t hairpins = device->ethdev.has_hairpin;
	return succeeded(
		rte_eth_dev_configure(device->id, rx_queues + hairpins, tx_queues + hairpins, &setup),
		"configure it", error);
}

static bool set_up_queues(struct device *device, const struct port_config *config, uint16_t rx_queues,
			  uint16_t tx_queues, struct error *error)
{
	uint16_t tx_descriptors = (uint16_t)config->settings->port_descriptors;
	device->rx_descriptors = tx_descriptors;
	unsigned node = (unsigned)rte_eth_dev_socket_id(device->id);
	int result = rte_eth_dev_adjust_nb_rx_tx_desc(device->id, &device->rx_descriptors, &tx_descriptors);
	for (uint16_t queue = 0; queue < rx_queues && result == 0; queue++)
		result = rte_eth_rx_queue_setup(device->id, queue, device->rx_descriptors, node, NULL,
						config->pool);
	for (uint16_t queue = 0; queue < tx_queues && result == 0; queue++)
		result = rte_eth_tx_queue_setup(device->id, queue, tx_descriptors, node, NULL);
	return succeeded(result, "set up its queues", error);
}

/* With hairpin queues if it can, and else without. */
static bool prepare(struct device *device, const struct port_config *config, uint16_t rx_queues,
		    uint16_t tx_queues, struct error *error)
{
	uint16_t peer = 0;
	device->ethdev.has_hairpin = config->hairpin_peer && port_is_pci(config->hairpin_peer) &&
				     hairpin_is_offered(device->id) &&
				     find(config->hairpin_peer, &peer, error);
	if (device->ethdev.has_hairpin && configure(device, config, rx_queues, tx_queues, error) &&
	    set_up_queues(device, config, rx_queues, tx_queues, error) &&
	    hairpin_set_up(device->id, peer, rx_queues, tx_queues))
		return true;
	device->ethdev.has_hairpin = false;
	return configure(device, config, rx_queues, tx_queues, error) &&
	       set_up_queues(device, config, rx_queues, tx_queues, error);
}

static bool wait_for_link(struct port *port, uint64_t seconds)
{
	for (uint64_t polls = 0; !has_link(port); polls++) {
		if (polls == seconds * LINK_POLLS_A_SECOND)
			return false;
		usleep(LINK_POLL_US);
	}
	return true;
}

/* What is worth a warning, but does not stop the run. */
static void settle_nic(struct device *device, const char *name, const struct port_config *config)
{
	if (device->port.rx_queues > 1 &&
	    !rss_apply(device->id, &device->info, (uint16_t)device->port.rx_queues))
		log_line("port %s refused part of its RSS set-up; workers will hand frames to each other",
			 name);
	int node = rte_eth_dev_socket_id(device->id);
	if (node >= 0 && node != config->pool->socket_id)
		log_line("port %s is on NUMA node %d, away from the workers and their memory", name, node);
	if (!wait_for_link(&device->port, config->settings->port_link_wait_s))
		log_line("port %s has no link yet", name);
}

static bool start(struct device *device, const struct port_config *config, struct error *error)
{
	struct rte_eth_dev_info *info = &device->info;
	if (!succeeded(rte_eth_dev_info_get(device->id, info), "query it", error))
		return false;
	device->has_rss = device->is_nic && info->flow_type_rss_offloads;
	uint16_t rx_queues =
		device->is_nic && !device->has_rss ? 1 : RTE_MIN(config->rx_queues, info->max_rx_queues);
	/* Many drivers cannot start without a transmit queue, and some virtual ones need as many of each
	 * kind. */
	uint16_t tx_queues =
		RTE_MIN(device->is_nic ? RTE_MAX(config->tx_queues, 1U) : rx_queues, info->max_tx_queues);
	if (!prepare(device, config, rx_queues, tx_queues, error) ||
	    !succeeded(rte_eth_dev_start(device->id), "start it", error))
		return false;
	device->port.rx_queues = rx_queues;
	device->port.tx_queues = config->tx_queues ? tx_queues : 0;
	int promiscuous = rte_eth_promiscuous_enable(device->id);
	if (promiscuous != -ENOTSUP && !succeeded(promiscuous, "make it promiscuous", error))
		return false;
	/* The size of the redirection table can depend on the number of queues. */
	return succeeded(rte_eth_dev_info_get(device->id, info), "query it", error);
}

static bool served_by_kernel(const char *driver)
{
	static const char *const drivers[] = { "net_af_xdp", "net_af_packet", "net_pcap", "net_tap" };
	for (size_t i = 0; i < COUNT_OF(drivers); i++)
		if (strcmp(driver, drivers[i]) == 0)
			return true;
	return false;
}

struct port *device_open(const char *arguments, const struct port_config *config, struct error *error)
{
	static const struct port_ops ops = { .receive = receive,
					     .send = send_frames,
					     .backlog = backlog,
					     .missed = missed,
					     .has_link = has_link,
					     .set_link = set_link,
					     .close = close_port };
	uint16_t id = 0;
	if (!find(arguments, &id, error))
		return NULL;
	struct device *device = heap_zalloc(1, sizeof *device);
	*device = (struct device){ .port = { .ops = &ops, .descriptor = -1 },
				   .id = id,
				   .is_nic = port_is_pci(arguments) };
	if (!start(device, config, error)) {
		close_port(&device->port);
		return NULL;
	}
	device->ethdev.id = id;
	device->port.ethdev = &device->ethdev;
	device->port.driver = device->info.driver_name;
	device->port.is_kernel = served_by_kernel(device->port.driver);
	device->port.keeps_frames = strcmp(device->port.driver, "net_af_xdp") == 0;
	if (device->is_nic)
		settle_nic(device, arguments, config);
	return &device->port;
}
