/* Reads what the kernel says, and changes nothing. */
#include "port/preflight.h"

#include <limits.h>
#include <stdarg.h>
#include <unistd.h>

#include "port/claim.h"
#include "port/cpus.h"
#include "port/interface.h"
#include "port/name.h"
#include "port/nfqueue/numbers.h"
#include "port/nfqueue/table.h"
#include "port/plugins.h"
#include "port/runtime.h"
#include "port/sysfs.h"

enum { MAX_LINE_BYTES = 1024, NO_NODE = -1, SMALL_PAGE_KIB = 2048, LARGE_PAGE_KIB = 1048576 };

__attribute__((format(printf, 2, 3))) static void passes(struct preflight *check, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	fputs("ok     ", check->out);
	vfprintf(check->out, format, arguments);
	fputc('\n', check->out);
	va_end(arguments);
}

/* The format has two lines: what is wrong, and the command that mends it. */
__attribute__((format(printf, 2, 3))) static void fails(struct preflight *check, const char *format, ...)
{
	char text[2 * MAX_LINE_BYTES];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	char *command = text;
	const char *fault = strsep(&command, "\n");
	fprintf(check->out, "FAULT  %s\n         %s\n", fault, command);
	check->faults++;
}

static struct place hugepage_place(const char *sysfs, long node, int page_kib)
{
	struct place place;
	if (node == NO_NODE)
		snprintf(place.path, sizeof place.path, "%s/kernel/mm/hugepages/hugepages-%dkB", sysfs,
			 page_kib);
	else
		snprintf(place.path, sizeof place.path,
			 "%s/devices/system/node/node%ld/hugepages/hugepages-%dkB", sysfs, node, page_kib);
	return place;
}

static void check_hugepages(struct preflight *check, long node)
{
	struct place small = hugepage_place(check->sysfs, node, SMALL_PAGE_KIB),
		     large = hugepage_place(check->sysfs, node, LARGE_PAGE_KIB);
	long free_kib = number_at(&small, "free_hugepages", 0) * SMALL_PAGE_KIB +
			number_at(&large, "free_hugepages", 0) * LARGE_PAGE_KIB;
	long needed_mib = (long)runtime_mebibytes(check->frames), free_mib = free_kib / (long)KIB;
	if (free_mib >= needed_mib) {
		passes(check, "%ld MiB of hugepages are free, and %ld are needed", free_mib, needed_mib);
		return;
	}
	long more_pages = ((needed_mib - free_mib) * (long)KIB + SMALL_PAGE_KIB - 1) / SMALL_PAGE_KIB;
	fails(check,
	      "%ld MiB of hugepages are free near the NIC, and %ld are needed\necho %ld > %s/nr_hugepages",
	      free_mib, needed_mib, number_at(&small, "nr_hugepages", 0) + more_pages, small.path);
}

static void check_binding(struct preflight *check, const struct place *device, const char *address)
{
	struct fact driver = fact_at(device, "driver");
	/* This driver shares the NIC with the kernel, and needs no IOMMU of weir's. */
	if (strcmp(driver.text, "mlx5_core") == 0) {
		passes(check, "%s stays on mlx5_core", address);
		return;
	}
	/* Cloud machines have no IOMMU, and use these. */
	if (strcmp(driver.text, "uio_pci_generic") == 0 || strcmp(driver.text, "igb_uio") == 0) {
		passes(check, "%s is bound to %s, so no IOMMU confines it", address, driver.text);
		return;
	}
	if (*fact_at(device, "iommu_group").text)
		passes(check, "%s is behind an IOMMU", address);
	else
		fails(check,
		      "%s has no IOMMU; on a cloud machine, bind it to uio_pci_generic; elsewhere, turn on "
		      "VT-d or AMD-Vi in the firmware, run this, and reboot\n"
		      "sed -i 's/^GRUB_CMDLINE_LINUX=\"/&intel_iommu=on iommu=pt /' /etc/default/grub && "
		      "update-grub",
		      address);
	if (strcmp(driver.text, "vfio-pci") == 0)
		passes(check, "%s is bound to vfio-pci", address);
	else
		fails(check,
		      "%s is bound to %s, not to vfio-pci\nmodprobe vfio-pci && dpdk-devbind.py "
		      "--bind=vfio-pci %s",
		      address, *driver.text ? driver.text : "no driver", address);
}

static void check_plugin(struct preflight *check, const char *port, bool is_installed)
{
	if (is_installed)
		passes(check, "DPDK has a driver for %s", port);
	else
		fails(check, "DPDK has no driver for %s in %s\napt install librte-meta-net", port,
		      check->plugins);
}

static void check_cpus(struct preflight *check, const struct place *device, const char *address)
{
	struct fact local = fact_at(device, "local_cpulist");
	cpu_set_t chosen, near, both;
	if (!cpus_parse(check->settings->worker_cpus, &chosen) || !cpus_parse(local.text, &near))
		return;
	CPU_AND(&both, &chosen, &near);
	if (CPU_EQUAL(&both, &chosen))
		passes(check, "the workers are on the NUMA node of %s", address);
	else
		fails(check,
		      "workers.cpus has CPUs away from the NUMA node of %s\nweir --set workers.cpus=%s",
		      address, local.text);
}

/* Returns whether the device exists. */
static bool check_nic(struct preflight *check, const char *port, long *node)
{
	const struct place device = pci_place(check->sysfs, port);
	const char *address = basename(device.path);
	if (access(device.path, F_OK) != 0) {
		fails(check,
		      "there is no PCI device %s; this lists the NICs\ndpdk-devbind.py --status-dev net",
		      address);
		return false;
	}
	const struct pci_id id = { number_at(&device, "vendor", 0), number_at(&device, "device", 0) };
	check_plugin(check, address, plugins_drive_nic(check->plugins, id));
	check_binding(check, &device, address);
	check_cpus(check, &device, address);
	*node = number_at(&device, "numa_node", NO_NODE);
	return true;
}

static void check_inline_interface(struct preflight *check, const char *name,
				   const struct interface *interface)
{
	if (interface->merges_frames)
		fails(check,
		      "%s merges frames, which then cannot be forwarded\nethtool -K %s gro off lro off", name,
		      name);
	else
		passes(check, "%s does not merge frames", name);
	if (interface->has_address)
		fails(check,
		      "%s has an IPv4 address, so the kernel may route around weir\nip -4 address flush dev "
		      "%s",
		      name, name);
}

static void check_interface(struct preflight *check, const char *name, bool is_inline)
{
	struct interface interface = interface_examine(name);
	if (interface.is_up)
		passes(check, "%s is up", name);
	else
		fails(check, "%s is down\nip link set %s up", name, name);
	if (is_inline)
		check_inline_interface(check, name, &interface);
}

static void check_queues(struct preflight *check)
{
	struct queue_numbers numbers;
	struct error error;
	int table = queue_table_open();
	if (table < 0) {
		fails(check, "the kernel's list of queues cannot be read: %m\nmodprobe nfnetlink_queue");
		return;
	}
	queue_numbers_parse(check->settings->nfq_queues, &numbers, &error);
	for (unsigned i = 0; i < numbers.count; i++) {
		uint64_t lost;
		if (queue_table_find(table, numbers.all[i], &lost))
			fails(check,
			      "another program has queue %u; this lists the candidates\nss -pf netlink | "
			      "grep nft",
			      numbers.all[i]);
		else
			passes(check, "no program has queue %u", numbers.all[i]);
	}
	close(table);
}

static void check_conflicts(struct preflight *check, const char *const *ports, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct conflict conflict;
		if (port_has_conflict(ports, count, i, &conflict))
			fails(check, "%s\n%s", conflict.cause.text, conflict.remedy.text);
		else
			passes(check, "%s is free for weir to use", ports[i]);
	}
}

void preflight_runtime(struct preflight *check)
{
	const struct runtime_config config = { .settings = check->settings,
					       .workers = 1,
					       .frames = 2 * POOL_CACHE_FRAMES };
	struct error error;
	bool has_runtime = runtime_start(&config, &error);
	struct rte_mempool *pool = has_runtime ? frame_pool_create(config.frames, &error) : NULL;
	if (pool)
		passes(check, "DPDK starts, and has its mempool driver");
	else
		fails(check, "%s\napt install librte-meta-mempool librte-meta-net", error.text);
	rte_mempool_free(pool);
	if (has_runtime)
		runtime_stop();
}

void preflight_run(struct preflight *check, const char *const *ports, size_t count)
{
	long nodes[MAX_PORTS];
	size_t nics = 0;
	for (size_t i = 0; i < count; i++) {
		if (port_is_interface(ports[i]))
			check_interface(check, ports[i], count >= PAIR_PORTS);
		else if (port_is_nfqueue(ports[i]))
			check_queues(check);
		else if (port_is_pci(ports[i]))
			nics += check_nic(check, ports[i], &nodes[nics]);
		else if (port_is_virtual(ports[i]))
			check_plugin(check, ports[i], plugins_drive_virtual(check->plugins, ports[i]));
		else
			fails(check, "there is no interface %s; this lists them\nip link", ports[i]);
	}
	check_conflicts(check, ports, count);
	size_t stray = 1;
	while (stray < nics && nodes[stray] == nodes[0])
		stray++;
	if (stray < nics)
		fails(check,
		      "the ports are on NUMA nodes %ld and %ld; this shows each NIC's, to choose two on one\n"
		      "grep . /sys/bus/pci/drivers/vfio-pci/*/numa_node",
		      nodes[0], nodes[stray]);
	if (nics)
		check_hugepages(check, nodes[0]);
}
