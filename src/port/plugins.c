#include "port/plugins.h"

#include <fcntl.h>
#include <glob.h>
#include <jansson.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ANY_ID = 0xffff };

static void add_descriptions(const char *bytes, size_t len, json_t *drivers)
{
	static const char marker[] = "PMD_INFO_STRING= ";
	for (const char *at = bytes, *end = bytes + len;
	     (at = memmem(at, (size_t)(end - at), marker, strlen(marker)));) {
		at += strlen(marker);
		json_array_append_new(drivers, json_loadb(at, strnlen(at, (size_t)(end - at)), 0, NULL));
	}
}

static void read_plugin(const char *path, json_t *drivers)
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return;
	size_t len = (size_t)lseek(file, 0, SEEK_END);
	void *bytes = mmap(NULL, len, PROT_READ, MAP_PRIVATE, file, 0);
	close(file);
	if (bytes == MAP_FAILED)
		return;
	add_descriptions(bytes, len, drivers);
	munmap(bytes, len);
}

static bool any_driver(const char *folder, bool (*fits)(const json_t *driver, const void *wanted),
		       const void *wanted)
{
	char pattern[PATH_MAX];
	snprintf(pattern, sizeof pattern, "%s/librte_net_*.so*", folder);
	json_t *drivers = json_array();
	glob_t paths = { 0 };
	glob(pattern, 0, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++)
		read_plugin(paths.gl_pathv[i], drivers);
	globfree(&paths);
	bool found = false;
	for (size_t i = 0; i < json_array_size(drivers); i++)
		found |= fits(json_array_get(drivers, i), wanted);
	json_decref(drivers);
	return found;
}

static bool has_id(const json_t *driver, const void *wanted)
{
	const struct pci_id *id = wanted;
	const json_t *rows = json_object_get(driver, "pci_ids");
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		json_int_t device = json_integer_value(json_array_get(row, 1));
		if (json_integer_value(json_array_get(row, 0)) == id->vendor &&
		    (device == id->device || device == ANY_ID))
			return true;
	}
	return false;
}

static bool begins_name(const json_t *driver, const void *name)
{
	const char *own = json_string_value(json_object_get(driver, "name"));
	return own && strncmp(name, own, strlen(own)) == 0;
}

bool plugins_drive_nic(const char *folder, struct pci_id id)
{
	return any_driver(folder, has_id, &id);
}

bool plugins_drive_virtual(const char *folder, const char *name)
{
	return any_driver(folder, begins_name, name);
}
