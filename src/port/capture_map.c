#include "port/capture_map.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/settings.h"

#define MAGIC_MICROSECONDS 0xa1b2c3d4U
#define VERSION_2_4 0x00040002U

enum { LINES_GUESSED = 4 };
/* Pages are mapped a stretch at a time, and given back some way behind, so resident memory stays flat. */
enum { STRETCH = 2 * MIB, KEPT_BEHIND = 32 * MIB, SWEEP_EVERY = 8 * MIB, SWEEP_FACTOR = 16 };
enum { MAPPED_AHEAD = 128 * KIB };

/* What Linux maps at each fault. Taking the faults costs less than MADV_POPULATE_READ, which walks every
 * page. */
enum { FAULT_AROUND = 64 * KIB };

struct record {
	uint32_t seconds, microseconds, len, wire_len;
};

struct capture_map {
	FILE *stream;
	uint8_t *bytes;
	size_t size, next, mapped;
	uint32_t longest;
};

static void on_shrunk(int signal)
{
	static const char text[] = "weir: the capture shrank, or its disk failed, while it was being read\n";
	(void)!write(STDERR_FILENO, text, sizeof text - 1);
	_exit(EXIT_FAILURE);
}

struct capture_map *capture_map_open(FILE *stream, uint32_t snap_len)
{
	struct stat status;
	uint32_t header[2];
	int file = fileno(stream);
	if (fstat(file, &status) || !S_ISREG(status.st_mode) ||
	    pread(file, header, sizeof header, 0) != sizeof header || header[0] != MAGIC_MICROSECONDS ||
	    header[1] != VERSION_2_4)
		return NULL;
	/* Writable, since a verdict may mend a header. */
	void *bytes =
		mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file, 0);
	if (bytes == MAP_FAILED)
		return NULL;
	signal(SIGBUS, on_shrunk);
	return heap_copy(&(struct capture_map){ stream, bytes, status.st_size, ftello(stream),
						.longest = min_u64(snap_len, UINT16_MAX) },
			 sizeof(struct capture_map));
}

/*
 * A page that a window still points into comes back by itself, so the past is swept again and again: the
 * further back, the less often, which keeps the work close to linear.
 */
static NEVER_INLINE void map_stretch(struct capture_map *map)
{
	for (size_t at = map->mapped; at < min_u64(map->mapped + STRETCH, map->size); at += FAULT_AROUND)
		touch(map->bytes + at);
	map->mapped += STRETCH;
	if (map->mapped <= KEPT_BEHIND || map->mapped % SWEEP_EVERY)
		return;
	size_t end = map->mapped - KEPT_BEHIND, len = min_u64(end, (end & -end) * SWEEP_FACTOR);
	madvise(map->bytes + end - len, len, MADV_DONTNEED);
}

ALWAYS_INLINE unsigned capture_map_read(struct capture_map *map, uint8_t format, unsigned most,
					captured_fn *take, void *user)
{
	/* A burst of large frames may reach further, into pages that then come by themselves. */
	while (UNLIKELY(min_u64(map->next + MAPPED_AHEAD, map->size) > map->mapped))
		map_stretch(map);
	const uint8_t *next = map->bytes + map->next, *end = map->bytes + map->size;
	const uint32_t longest = map->longest;
	unsigned count = 0;
	for (struct record record; count < most && LIKELY((size_t)(end - next) >= sizeof record); count++) {
		memcpy(&record, next, sizeof record);
/* Each record's place follows from the last one's length, and most are short. */
#pragma GCC unroll 4
		for (size_t line = 1; line <= LINES_GUESSED; line++)
			prefetch(next + line * CACHE_LINE);
		if (UNLIKELY(record.len > longest || sizeof record + record.len > (size_t)(end - next)))
			break;
		take(user, count,
		     &(struct captured){
			     .bytes = { next + sizeof record, record.len },
			     .time_us = (uint64_t)record.seconds * US_PER_S + record.microseconds,
			     .wire_len = record.wire_len,
			     .format = format,
		     });
		next += sizeof record + record.len;
	}
	map->next = (size_t)(next - map->bytes);
	if (UNLIKELY(count < most))
		fseeko(map->stream, (off_t)map->next, SEEK_SET);
	return count;
}

void capture_map_close(struct capture_map *map)
{
	if (map)
		munmap(map->bytes, map->size);
	free(map);
}
