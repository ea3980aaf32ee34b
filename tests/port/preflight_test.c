/* The checks of PCI NICs, against a made-up sysfs. */
#include "port/preflight.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/heap.h"
#include "test.h"

#define FIRST "bus/pci/devices/0000:3b:00.0/"
#define SECOND "bus/pci/devices/0000:3b:00.1/"
#define PAGES "devices/system/node/node1/hugepages/hugepages-2048kB/"

enum { FRAMES = 32768 /* with the rest, 256 MiB */ };

static char root[sizeof "/tmp/weir-sysfs-XXXXXX"];
static struct settings settings;

/* Text that starts with ../ makes a link, and NULL removes. */
static void put(const char *name, const char *text)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s/%s", root, name);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, S_IRWXU);
	}
	unlink(path);
	if (text && strncmp(text, "../", strlen("../")) == 0) {
		assert_int_equal(symlink(text, path), 0);
	} else if (text) {
		FILE *file = fopen(path, "we");
		fprintf(file, "%s\n", text);
		fclose(file);
	}
}

static int make_sound_machine(void **state)
{
	snprintf(root, sizeof root, "/tmp/weir-sysfs-XXXXXX");
	assert_non_null(mkdtemp(root));
	put(FIRST "driver", "../drivers/vfio-pci");
	put(SECOND "driver", "../drivers/vfio-pci");
	put(FIRST "iommu_group", "../iommu_groups/7");
	put(SECOND "iommu_group", "../iommu_groups/8");
	put(FIRST "vendor", "0x8086");
	put(SECOND "vendor", "0x8086");
	put(FIRST "device", "0x1592");
	put(SECOND "device", "0x1593");
	put("librte_net_ice.so.23.0", "PMD_INFO_STRING= {\"name\": \"net_ice\", \"pci_ids\": [[32902, 5522, "
				      "65535, 65535], [32902, 5523, 65535, 65535]]}");
	put(FIRST "numa_node", "1");
	put(SECOND "numa_node", "1");
	put(FIRST "local_cpulist", "8-15");
	put(PAGES "nr_hugepages", "200");
	put(PAGES "free_hugepages", "128");
	settings = settings_default;
	settings.worker_cpus = "8-9";
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

static int remove_machine(void **state)
{
	return nftw(root, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}

static void expect(const char *second_port, unsigned faults, const char *advice)
{
	char *text;
	size_t len;
	struct preflight check = { &settings, root, FRAMES, heap_stream(&text, &len), root };
	preflight_run(&check, (const char *[]){ "3b:00.0,rxq=1", second_port }, 2);
	fclose(check.out);
	if (check.faults != faults || !strstr(text, advice))
		fail_msg("expected %u faults and '%s' in:\n%s", faults, advice, text);
	free(text);
}

static void test_drivers(void **state)
{
	expect("0000:3b:00.1", 0, "0000:3b:00.0 is bound to vfio-pci");
	expect("0000:3b:00.2", 1, "there is no PCI device 0000:3b:00.2");
	put(SECOND "driver", "../drivers/ice");
	expect("0000:3b:00.1", 1, "dpdk-devbind.py --bind=vfio-pci 0000:3b:00.1\n");
	put(SECOND "iommu_group", NULL);
	expect("0000:3b:00.1", 2, "intel_iommu=on");
	put(SECOND "driver", "../drivers/mlx5_core");
	expect("0000:3b:00.1", 0, "stays on mlx5_core");
	put(SECOND "driver", "../drivers/uio_pci_generic");
	expect("0000:3b:00.1", 0, "bound to uio_pci_generic");
}

static void test_a_missing_dpdk_driver(void **state)
{
	put(SECOND "device", "0x1572");
	expect("0000:3b:00.1", 1, "DPDK has no driver for 0000:3b:00.1");
	expect("net_memif0,role=server", 1, "DPDK has no driver for net_memif0");
	put("librte_net_memif.so.23.0", "PMD_INFO_STRING= {\"name\": \"net_memif\", \"pci_ids\": []}");
	expect("net_memif0,role=server", 0, "DPDK has a driver for net_memif0");
}

static void test_hugepages(void **state)
{
	put(PAGES "free_hugepages", "100");
	expect("0000:3b:00.1", 1, "echo 228 > ");
	put("devices/system/node/node1/hugepages/hugepages-1048576kB/free_hugepages", "1");
	expect("0000:3b:00.1", 0, "1224 MiB of hugepages are free");
}

static void test_numa(void **state)
{
	settings.worker_cpus = "7-9";
	expect("0000:3b:00.1", 1, "workers.cpus=8-15");
	put(SECOND "numa_node", "0");
	expect("0000:3b:00.1", 2, "NUMA nodes 1 and 0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_drivers, make_sound_machine, remove_machine),
		cmocka_unit_test_setup_teardown(test_a_missing_dpdk_driver, make_sound_machine,
						remove_machine),
		cmocka_unit_test_setup_teardown(test_hugepages, make_sound_machine, remove_machine),
		cmocka_unit_test_setup_teardown(test_numa, make_sound_machine, remove_machine),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
