#include "plan/machine.h"

#include <glob.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/syntax.h"
#include "port/cpus.h"
#include "port/name.h"

enum { NO_NODE = -1, MBIT_A_GBIT = 1000 };

/* A card that is bound to DPDK has no interface, and so no speed to read. */
static double speed_of(const struct place *device)
{
	char pattern[PATH_MAX];
	glob_t found;
	struct place interface = { "" };
	snprintf(pattern, sizeof pattern, "%s/net/*", device->path);
	if (glob(pattern, 0, NULL, &found) == 0)
		snprintf(interface.path, sizeof interface.path, "%s", found.gl_pathv[0]);
	globfree(&found);
	const long mbit = *interface.path ? number_at(&interface, "speed", 0) : 0;
	return mbit > 0 ? (double)mbit / MBIT_A_GBIT : 0;
}

static bool find_device(const char *port, struct place *device, struct error *error)
{
	struct place interface;
	snprintf(interface.path, sizeof interface.path, "/sys/class/net/%s", port);
	const struct fact address = fact_at(&interface, "device");
	if (!port_is_pci(port) && !port_is_pci(address.text))
		return error_set(error, "a plan is for PCI cards, and %s is not one", port);
	*device = pci_place("/sys", port_is_pci(port) ? port : address.text);
	return true;
}

/* Where no port is named, the fastest stands for those that will be used. */
static void find_fastest(struct place *fastest)
{
	glob_t found;
	double most = 0;
	const bool has_any = glob("/sys/bus/pci/devices/*", 0, NULL, &found) == 0;
	for (size_t i = 0; has_any && i < found.gl_pathc; i++) {
		const struct place device = pci_place("/sys", basename(found.gl_pathv[i]));
		if (speed_of(&device) > most) {
			most = speed_of(&device);
			*fastest = device;
		}
	}
	globfree(&found);
}

static void read_cpus(struct machine *machine, const struct place *device)
{
	cpu_set_t allowed, siblings;
	sched_getaffinity(0, sizeof allowed, &allowed);
	if (*device->path)
		cpus_keep_near(basename(device->path), &allowed);
	for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &allowed))
			continue;
		machine->cpus[machine->cpu_count++] = cpu;
		struct place topology;
		snprintf(topology.path, sizeof topology.path, "/sys/devices/system/cpu/cpu%u/topology", cpu);
		if (cpus_parse(fact_at(&topology, "thread_siblings_list").text, &siblings)) {
			CPU_AND(&siblings, &siblings, &allowed);
			CPU_XOR(&allowed, &allowed, &siblings);
		}
	}
}

static bool read_this(struct machine *machine, struct place *device, struct error *error)
{
	if (!*device->path)
		find_fastest(device);
	read_cpus(machine, device);
	if (!*device->path)
		return true;
	machine->numa_node = number_at(device, "numa_node", NO_NODE);
	machine->nic.gbit = speed_of(device);
	machine->nic.driver = fact_at(device, "driver");
	return access(device->path, F_OK) == 0 ||
	       error_set(error, "there is no PCI device %s", basename(device->path));
}

bool machine_read(struct machine *machine, const struct options *options, struct error *error)
{
	const struct settings *settings = &options->config.settings;
	*machine = (struct machine){
		.is_described = settings->plan_cores,
		.numa_node = NO_NODE,
		.memory = settings->plan_memory ? settings->plan_memory : machine_memory(),
		.core_speed = (double)settings->plan_core_speed / PERCENT,
		.nic = { .named = (unsigned)options->port_count,
			 .ports = options->port_count ? (unsigned)options->port_count : PAIR_PORTS,
			 .queues = (unsigned)settings->plan_nic_queues },
	};
	struct place device = { "" };
	for (size_t i = options->port_count; i--;) {
		if (!find_device(options->ports[i], &device, error))
			return false;
		snprintf(machine->nic.addresses[i], sizeof machine->nic.addresses[i], "%s",
			 basename(device.path));
	}
	for (; machine->cpu_count < settings->plan_cores; machine->cpu_count++)
		machine->cpus[machine->cpu_count] = machine->cpu_count;
	if (!machine->is_described && !read_this(machine, &device, error))
		return false;
	if (settings->plan_nic_gbit)
		machine->nic.gbit = (double)settings->plan_nic_gbit;
	if (*settings->plan_nic_driver)
		snprintf(machine->nic.driver.text, sizeof machine->nic.driver.text, "%s",
			 settings->plan_nic_driver);
	return true;
}

bool machine_can_offload(const struct machine *machine)
{
	return syntax_is(machine->nic.driver.text, "mlx5_core ice sfc ntnic");
}
