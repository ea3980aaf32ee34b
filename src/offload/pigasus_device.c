/* Finds and maps the card, or the files that its model shares. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "offload/pigasus.h"

#define UIO_CLASS "/sys/class/uio/"
#define CONTROL_NODE "/dev/intel_fpga_pcie_drv"

/* Both encode an argument of four bytes, though the second takes eight. */
enum { IOCTL_SELECT_CARD = 0x40047000, IOCTL_ALLOCATE_RING = 0x40047007 };
enum { REGISTER_BAR = 2, HEXADECIMAL = 16 };

static bool is_named_pigasus(const char *path)
{
	char name[sizeof "pigasus\n" + 1] = "";
	FILE *file = fopen(path, "re");
	if (!file)
		return false;
	bool matches = fgets(name, sizeof name, file) && strcmp(name, "pigasus\n") == 0;
	fclose(file);
	return matches;
}

/* By the UIO name, since another FPGA NIC has the same vendor id and control node. Gives "uioN". */
static bool find_uio(char node[NAME_MAX])
{
	glob_t names;
	bool found = false;
	if (glob(UIO_CLASS "uio*/name", 0, NULL, &names) != 0)
		return false;
	for (size_t i = 0; i < names.gl_pathc && !found; i++) {
		const char *folder = names.gl_pathv[i] + strlen(UIO_CLASS);
		snprintf(node, NAME_MAX, "%.*s", (int)strcspn(folder, "/"), folder);
		found = is_named_pigasus(names.gl_pathv[i]);
	}
	globfree(&names);
	return found;
}

bool pigasus_is_present(void)
{
	char node[NAME_MAX];
	return find_uio(node);
}

static void *map(int descriptor, const char *path, size_t len, off_t offset, struct error *error)
{
	struct stat file;
	if (descriptor < 0 || fstat(descriptor, &file) != 0) {
		error_set(error, "cannot open %s: %m", path);
		return NULL;
	}
	if (S_ISREG(file.st_mode) && (size_t)file.st_size < len) {
		error_set(error, "%s is too short", path);
		return NULL;
	}
	void *memory = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset);
	if (memory != MAP_FAILED)
		return memory;
	error_set(error, "cannot map %s: %m", path);
	return NULL;
}

static bool map_registers(struct pigasus_device *device, const char *path, off_t offset, struct error *error)
{
	int descriptor = open(path, O_RDWR | O_CLOEXEC);
	device->registers = map(descriptor, path, PIGASUS_REGISTER_BYTES, offset, error);
	if (descriptor >= 0)
		close(descriptor);
	return device->registers;
}

/* As the control node names a card: bus << 8 | device << 3 | function, from "domain:bus:device.function". */
static bool find_address(const char *node, unsigned long *address, struct error *error)
{
	char link[PATH_MAX], target[PATH_MAX];
	snprintf(link, sizeof link, UIO_CLASS "%s/device", node);
	char *at = realpath(link, target) ? strchr(strrchr(target, '/'), ':') : NULL;
	if (!at)
		return error_set(error, "cannot learn the card's PCI address from %s", link);
	static const unsigned shifts[] = { 8, 3, 0 };
	*address = 0;
	for (size_t i = 0; i < COUNT_OF(shifts) && *at; i++)
		*address |= strtoul(at + 1, &at, HEXADECIMAL) << shifts[i];
	return true;
}

static bool open_card(struct pigasus_device *device, struct error *error)
{
	char node[NAME_MAX], path[PATH_MAX];
	unsigned long address = 0;
	if (!find_uio(node))
		return error_set(error, "there is no Pigasus card: no device in " UIO_CLASS " has that name; "
					"is its kernel module loaded?");
	if (!find_address(node, &address, error))
		return false;
	device->control = open(CONTROL_NODE, O_RDWR | O_CLOEXEC);
	if (device->control < 0 || ioctl(device->control, IOCTL_SELECT_CARD, address) != 0)
		return error_set(error, "cannot select the card through " CONTROL_NODE ": %m");
	snprintf(path, sizeof path, "/dev/%s", node);
	return map_registers(device, path, REGISTER_BAR * sysconf(_SC_PAGESIZE), error);
}

/* Only the newest allocation can be mapped, so each is mapped before the next is made. */
static void *allocate_in_card(const struct pigasus_device *device, unsigned index, size_t len,
			      struct error *error)
{
	struct {
		uint32_t size;
		int32_t ring;
	} request = { (uint32_t)len, (int32_t)index };
	if (ioctl(device->control, IOCTL_ALLOCATE_RING, &request) == 0)
		return map(device->control, CONTROL_NODE, len, 0, error);
	error_set(error, "the kernel cannot allocate %zu contiguous bytes for ring %u: %m", len, index);
	return NULL;
}

static bool open_model(struct pigasus_device *device, const char *folder, struct error *error)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, PIGASUS_MODEL_REGISTERS, folder);
	return map_registers(device, path, 0, error);
}

/* A new file, as the card's ring is new memory at each attachment. */
static void *allocate_in_model(const char *folder, unsigned index, size_t len, struct error *error)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, PIGASUS_MODEL_RING, folder, index);
	unlink(path);
	int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	bool is_sized = descriptor >= 0 && ftruncate(descriptor, (off_t)len) == 0;
	void *memory = map(is_sized ? descriptor : -1, path, len, 0, error);
	if (descriptor >= 0)
		close(descriptor);
	return memory;
}

bool pigasus_device_open(struct pigasus_device *device, const struct settings *settings, struct error *error)
{
	const char *model = settings->pigasus_model;
	*device = (struct pigasus_device){ .control = -1 };
	if (!(*model ? open_model(device, model, error) : open_card(device, error)))
		return false;
	uint32_t flits = (uint32_t)settings->pigasus_flits;
	size_t len = pigasus_memory_bytes(flits);
	for (unsigned i = 0; i < settings->pigasus_rings; i++) {
		void *memory = *model ? allocate_in_model(model, i, len, error)
				      : allocate_in_card(device, i, len, error);
		if (!memory)
			return false;
		device->rings[device->ring_count++] =
			(struct pigasus_ring){ &device->registers[i], memory, flits };
		if (!pigasus_ring_attach(&device->rings[i], error))
			return false;
	}
	return true;
}

void pigasus_device_close(struct pigasus_device *device)
{
	for (unsigned i = 0; i < device->ring_count; i++)
		munmap(device->rings[i].memory, pigasus_memory_bytes(device->rings[i].flits));
	if (device->registers)
		munmap(device->registers, PIGASUS_REGISTER_BYTES);
	if (device->control >= 0)
		close(device->control);
}
