/* How much memory a worker takes when `memory` does not say. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/bytes.h"
#include "base/settings.h"

/* What a flow in the middle of a compressed body holds, with room to spare. */
#define FLOW_BYTES (256 * KIB)
#define MIN_AUTOMATIC (64 * MIB)
#define MIN_ARENA (4 * MIB)

static uint64_t number_in(const char *path)
{
	char text[32] = "";
	FILE *file = fopen(path, "re");
	if (file) {
		text[fread(text, 1, sizeof text - 1, file)] = '\0';
		fclose(file);
	}
	uint64_t number = strtoull(text, NULL, 10);
	return number ? number : UINT64_MAX;
}

/* The least `memory.max` of the process's control group and those above it: a container's, or a unit's. */
static uint64_t cgroup_limit(void)
{
	char line[1024], path[sizeof line + 64];
	uint64_t limit = number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes");
	FILE *file = fopen("/proc/self/cgroup", "re");
	while (file && fgets(line, sizeof line, file)) {
		if (strncmp(line, "0::", 3) != 0)
			continue;
		for (char *end = line + strcspn(line, "\n"); end; end = strrchr(line, '/')) {
			*end = '\0';
			snprintf(path, sizeof path, "/sys/fs/cgroup%s/memory.max", line + 3);
			limit = min_u64(limit, number_in(path));
		}
	}
	if (file)
		fclose(file);
	return limit;
}

uint64_t machine_memory(void)
{
	struct rlimit space = { RLIM_INFINITY };
	getrlimit(RLIMIT_AS, &space);
	uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	/* DPDK and the flow table need address space too. */
	return min_u64(min_u64(physical, cgroup_limit()), space.rlim_cur / 2);
}

size_t arena_size_for(const struct settings *settings)
{
	if (settings->worker_memory)
		return max_u64(settings->worker_memory, MIN_ARENA);
	uint64_t share = machine_memory() / 2 / (settings->worker_count + settings->overflow_workers);
	return max_u64(min_u64(share, settings->flow_capacity * FLOW_BYTES), MIN_AUTOMATIC);
}
