/* Picks EAL's options. Only a PCI NIC needs hugepages and privileges. */
#include "port/runtime.h"

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <stdlib.h>
#include <string.h>

#include "base/heap.h"
#include "port/cpus.h"
#include "port/name.h"

/* Memory that is never touched costs nothing, so these are generous. */
enum { POOL_BYTES_A_FRAME = 4096, OTHER_MEMORY_MIB = 128 };

/* EAL keeps pointers into its arguments, and reorders the array it is given. */
static char **arguments;
static size_t argument_count;

static void add(const char *argument)
{
	*APPEND(arguments, argument_count) = heap_string(argument);
}

static bool user_gave(const struct runtime_config *config, const char *option)
{
	for (size_t i = 0; i < config->option_count; i++)
		if (strncmp(config->options[i], option, strlen(option)) == 0)
			return true;
	return false;
}

static bool plan_cpus(const struct runtime_config *config, struct cpu_plan *plan, struct error *error)
{
	*plan = (struct cpu_plan){ .worker_count = config->workers };
	if (sched_getaffinity(0, sizeof plan->main, &plan->main) != 0)
		return error_set(error, "cannot learn which CPUs are allowed: %m");
	if (config->port_count) {
		cpus_keep_near(config->ports[0], &plan->main);
		/* Workers of other ports sleep, and may share the machine, so the scheduler places them. */
		plan->pin = port_is_pci(config->ports[0]);
	}
	plan->workers = plan->main;
	const char *chosen = config->settings->worker_cpus;
	if (!*chosen)
		return true;
	plan->pin = true;
	return cpus_parse(chosen, &plan->workers) ||
	       error_set(error, "workers.cpus: '%s' is not a list of CPUs such as 2-5,8", chosen);
}

static bool add_lcores(const struct runtime_config *config, struct error *error)
{
	if (user_gave(config, "-l") || user_gave(config, "-c") || user_gave(config, "--lcores"))
		return true;
	struct cpu_plan plan;
	if (!plan_cpus(config, &plan, error))
		return false;
	char *lcores;
	size_t len;
	FILE *out = heap_stream(&lcores, &len);
	cpus_print_lcores(out, &plan);
	fclose(out);
	add("--lcores");
	add(lcores);
	free(lcores);
	return true;
}

/* Returns whether any port is a PCI device. */
static bool add_devices(const struct runtime_config *config)
{
	bool any = false;
	for (size_t i = 0; i < config->port_count; i++) {
		if (port_is_pci(config->ports[i])) {
			add("-a");
			/* The host bridge, which has no driver. With no device named, EAL would probe all. */
			add(config->probes_later ? "0000:00:00.0" : config->ports[i]);
			any = true;
		}
	}
	if (!any)
		add("--no-pci");
	else if (config->needs_physical_addresses && !user_gave(config, "--iova-mode"))
		add("--iova-mode=pa");
	return any;
}

unsigned runtime_mebibytes(unsigned frames)
{
	return (unsigned)((uint64_t)frames * POOL_BYTES_A_FRAME / MIB) + OTHER_MEMORY_MIB;
}

static void add_memory(const struct runtime_config *config, bool has_nic)
{
	bool wants_hugepages = has_nic || user_gave(config, "--in-memory") ||
			       user_gave(config, "--socket-mem") || user_gave(config, "--huge-dir");
	if (wants_hugepages && !user_gave(config, "--no-huge")) {
		add("--in-memory");
		return;
	}
	char mebibytes[sizeof "4294967295"];
	snprintf(mebibytes, sizeof mebibytes, "%u", runtime_mebibytes(config->frames));
	add("--no-huge");
	add("--no-shconf");
	add("-m");
	add(mebibytes);
}

static void free_arguments(void)
{
	while (argument_count)
		free(arguments[--argument_count]);
	free(arguments);
	arguments = NULL;
}

bool runtime_start(const struct runtime_config *config, struct error *error)
{
	add("weir");
	add("--no-telemetry");
	add(config->port_count ? "--log-level=*:error" : "--log-level=*:critical");
	bool has_nic = add_devices(config);
	add_memory(config, has_nic);
	if (!add_lcores(config, error)) {
		free_arguments();
		return false;
	}
	for (size_t i = 0; i < config->option_count; i++)
		add(config->options[i]);

	rte_openlog_stream(stderr);
	char **reordered = heap_zalloc(argument_count + 1, sizeof *reordered);
	memcpy(reordered, arguments, argument_count * sizeof *arguments);
	int result = rte_eal_init((int)argument_count, reordered);
	free(reordered);
	if (result < 0) {
		free_arguments();
		return error_set(error, "DPDK cannot start: %s%s", rte_strerror(rte_errno),
				 has_nic ? "; a PCI port needs hugepages and access to its device" : "");
	}
	if (rte_lcore_count() <= config->workers) {
		runtime_stop();
		return error_set(error, "EAL needs %u lcores: one for each worker, and the main one",
				 config->workers + 1);
	}
	return true;
}

void runtime_stop(void)
{
	rte_eal_cleanup();
	free_arguments();
}
