#include "datasets/geoip.h"

#include <fcntl.h>
#include <limits.h>
#include <maxminddb.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/heap.h"
#include "decode/packet.h"

struct geoip {
	MMDB_s database;
};

/* libmaxminddb maps its file. It gets a copy in memory, so that no worker waits for the disk, or dies of an
 * update that overwrites the file. */
static int copy_to_memory(const char *path)
{
	const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (file < 0)
		return -1;
	const int copy = memfd_create("geoip", MFD_CLOEXEC);
	if (copy >= 0)
		sendfile(copy, file, NULL, INT_MAX);
	close(file);
	return copy;
}

struct geoip *geoip_open(const char *path, struct error *error)
{
	const int copy = copy_to_memory(path);
	if (copy < 0) {
		error_set(error, "geoip-database: cannot read %s: %m", path);
		return NULL;
	}
	char name[sizeof "/proc/thread-self/fd/2147483647"];
	snprintf(name, sizeof name, "/proc/thread-self/fd/%d", copy);
	struct geoip *geoip = heap_zalloc(1, sizeof *geoip);
	const int status = MMDB_open(name, MMDB_MODE_MMAP, &geoip->database);
	close(copy);
	if (status == MMDB_SUCCESS)
		return geoip;
	error_set(error, "geoip-database: %s: %s", path, MMDB_strerror(status));
	free(geoip);
	return NULL;
}

void geoip_close(struct geoip *geoip)
{
	if (geoip)
		MMDB_close(&geoip->database);
	free(geoip);
}

struct span geoip_country(const struct geoip *geoip, address_t address)
{
	static const char *const path[] = { "country", "iso_code", NULL };
	const uint64_t wire[2] = { htobe64((uint64_t)(address >> 64)), htobe64((uint64_t)address) };
	struct sockaddr_in v4 = { AF_INET, .sin_addr = { htobe32((uint32_t)address) } };
	struct sockaddr_in6 v6 = { AF_INET6 };
	memcpy(&v6.sin6_addr, wire, sizeof wire);
	int status;
	MMDB_lookup_result_s found = MMDB_lookup_sockaddr(
		&geoip->database,
		address >> 32 == ADDRESS_V4_BASE >> 32 ? (struct sockaddr *)&v4 : (struct sockaddr *)&v6,
		&status);
	MMDB_entry_data_s code;
	if (status != MMDB_SUCCESS || !found.found_entry ||
	    MMDB_aget_value(&found.entry, &code, path) != MMDB_SUCCESS || !code.has_data ||
	    code.type != MMDB_DATA_TYPE_UTF8_STRING)
		return SPAN("");
	return (struct span){ (const uint8_t *)code.utf8_string, code.data_size };
}
