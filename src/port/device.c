#include "port/device.h"

#include <unistd.h>

#include "base/heap.h"
#include "base/log.h"
#include "port/device_plan.h"
#include "port/hairpin.h"
#include "port/link.h"
#include "port/name.h"
#include "port/rss.h"

enum { LINK_POLLS_A_SECOND = 10, LINK_POLL_US = 100000 };

struct device {
	struct port port;
	uint16_t id;
	bool is_nic, has_told_of_errors;
	struct device_plan plan;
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
	const struct device *device = device_of(port);
	/* A chain can come from the other port. A NIC that expects none would send its first part. */
	const bool takes_chains =
		!device->is_nic || device->plan.setup.txmode.offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	for (unsigned i = 0; i < count; i++) {
		if (UNLIKELY(frames[i]->nb_segs > 1) && !takes_chains)
			count = i;
		else
			FRAME_LEAVES(frames[i]);
	}
	return rte_eth_tx_burst(device->id, (uint16_t)queue, frames, (uint16_t)count);
}

static int backlog(struct port *port, unsigned queue)
{
	const struct device *device = device_of(port);
	int waiting = rte_eth_rx_queue_count(device->id, (uint16_t)queue);
	return waiting < 0 ? -1 : waiting * PERCENT / device->plan.rx_descriptors;
}

static uint64_t missed(struct port *port)
{
	struct device *device = device_of(port);
	struct rte_eth_stats statistics = { 0 };
	rte_eth_stats_get(device->id, &statistics);
	if (device->is_nic && statistics.ierrors && !device->has_told_of_errors) {
		device->has_told_of_errors = true;
		log_line("port %s discards frames that are damaged or longer than its MTU of %u; for jumbo "
			 "frames, raise port.mtu",
			 rte_dev_name(device->info.device), device->plan.setup.rxmode.mtu);
	}
	for (size_t i = 0; device->plan.counts_queue_errors && i < COUNT_OF(statistics.q_errors); i++)
		statistics.imissed += statistics.q_errors[i];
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
	/* This gives the card's IOMMU group back, for which the next weir may be waiting. */
	if (device->is_nic && device->info.device)
		rte_dev_remove(device->info.device);
	free(device);
	return true;
}

static bool succeeded(int result, const char *step, struct error *error)
{
	return result >= 0 || error_set(error, "cannot %s: %s", step, rte_strerror(abs(result)));
}

static bool look_up(const char *arguments, uint16_t *id)
{
	char name[RTE_DEV_NAME_MAX_LEN];
	snprintf(name, sizeof name, "%.*s", (int)strcspn(arguments, ","), arguments);
	struct rte_dev_iterator iterator;
	RTE_ETH_FOREACH_MATCHING_DEV(*id, name, &iterator)
	{
		rte_eth_iterator_cleanup(&iterator);
		return true;
	}
	return false;
}

/* PCI devices are probed as EAL starts, except in an upgrade. Virtual ones are probed here. */
static bool find(const char *arguments, uint16_t *id, struct error *error)
{
	if (port_is_pci(arguments))
		return look_up(arguments, id) || (rte_dev_probe(arguments) == 0 && look_up(arguments, id)) ||
		       error_set(error, "DPDK found no usable NIC there; --preflight says what it lacks");
	if (rte_dev_probe(arguments) < 0)
		return error_set(error, "DPDK cannot create this device; check its name and arguments");
	return look_up(arguments, id) || error_set(error, "this device has no Ethernet port");
}

static bool configure(struct device *device, struct error *error)
{
	struct device_plan *plan = &device->plan;
	if (plan->setup.rxmode.mq_mode == RTE_ETH_MQ_RX_RSS) {
		plan->setup.rx_adv_conf.rss_conf = rss_plan(&device->info, device->ethdev.rss_key);
		device->ethdev.rss_types = plan->setup.rx_adv_conf.rss_conf.rss_hf;
		device->ethdev.rss_key_len = plan->setup.rx_adv_conf.rss_conf.rss_key_len;
	}
	uint16_t hairpins = device->ethdev.has_hairpin;
	return succeeded(rte_eth_dev_configure(device->id, plan->rx_queues + hairpins,
					       plan->tx_queues + hairpins, &plan->setup),
			 "configure it", error);
}

static bool set_up_queues(struct device *device, struct rte_mempool *pool, struct error *error)
{
	struct device_plan *plan = &device->plan;
	unsigned node = (unsigned)rte_eth_dev_socket_id(device->id);
	int result =
		rte_eth_dev_adjust_nb_rx_tx_desc(device->id, &plan->rx_descriptors, &plan->tx_descriptors);
	for (uint16_t queue = 0; queue < plan->rx_queues && result == 0; queue++)
		result = rte_eth_rx_queue_setup(device->id, queue, plan->rx_descriptors, node,
						&plan->rx_setup, pool);
	for (uint16_t queue = 0; queue < plan->tx_queues && result == 0; queue++)
		result = rte_eth_tx_queue_setup(device->id, queue, plan->tx_descriptors, node, NULL);
	return succeeded(result, "set up its queues", error);
}

/* With hairpin queues if it can, and else without. */
static bool prepare(struct device *device, const struct port_config *config, struct error *error)
{
	uint16_t peer = 0;
	device->ethdev.has_hairpin = config->hairpin_peer && port_is_pci(config->hairpin_peer) &&
				     hairpin_is_offered(device->id) &&
				     find(config->hairpin_peer, &peer, error);
	if (device->ethdev.has_hairpin && configure(device, error) &&
	    set_up_queues(device, config->pool, error) &&
	    hairpin_set_up(device->id, peer, device->plan.rx_queues, device->plan.tx_queues))
		return true;
	device->ethdev.has_hairpin = false;
	return configure(device, error) && set_up_queues(device, config->pool, error);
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
	if (device->plan.setup.rxmode.mtu < config->settings->port_mtu &&
	    config->settings->port_mtu > MAX_UNCHAINED_MTU)
		log_line("port %s can have an MTU of only %u", name, device->plan.setup.rxmode.mtu);
	int node = rte_eth_dev_socket_id(device->id);
	if (node >= 0 && node != config->pool->socket_id)
		log_line("port %s is on NUMA node %d, away from the workers and their memory", name, node);
	if (!config->is_urgent && !wait_for_link(&device->port, config->settings->port_link_wait_s))
		log_line("port %s has no link yet", name);
}

static bool start(struct device *device, const struct port_config *config, struct error *error)
{
	struct rte_eth_dev_info *info = &device->info;
	if (!succeeded(rte_eth_dev_info_get(device->id, info), "query it", error))
		return false;
	device->plan = device_plan(info, device->is_nic, config);
	if (!prepare(device, config, error) || !succeeded(rte_eth_dev_start(device->id), "start it", error))
		return false;
	device->port.rx_queues = device->plan.rx_queues;
	device->port.tx_queues = config->tx_queues ? device->plan.tx_queues : 0;
	int promiscuous = rte_eth_promiscuous_enable(device->id);
	if (promiscuous != -ENOTSUP && !succeeded(promiscuous, "make it promiscuous", error))
		return false;
	/* On a virtual function, being promiscuous does not cover multicast, which IPv6 needs. */
	int multicast = rte_eth_allmulticast_enable(device->id);
	if (multicast != -ENOTSUP && !succeeded(multicast, "make it take all multicast", error))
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
