/* Most files are small and not kept, so a draft stays in memory until it grows, and only then goes to tmp/.
 */
#include "output/file_drafts.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/log.h"
#include "base/text.h"

enum {
	MAX_DRAFT_MEMORY = 256 * 1024,
	MAX_MEMORY = 64 * 1024 * 1024,
	DISK_BLOCK = 4096,
	TEND_INTERVAL_S = 60,
	ABANDONED_AFTER_S = 3600,
	FOLDER_MODE = 0750,
	FILE_MODE = 0640,
	NAME_BYTES = 80,
};

struct draft {
	uint64_t id;
	struct text unwritten;
	uint64_t written;
	bool has_failed;
	time_t touched_at;
	TAILQ_ENTRY(draft) by_age;
};

struct file_drafts {
	char path[PATH_MAX];
	int folder;
	uint64_t quota, disk_used;
	size_t memory_used;
	bool is_short_of_room;
	time_t now, tended_at;
	void *by_id;
	TAILQ_HEAD(, draft) by_age;
	struct counters *counters;
};

static uint64_t on_disk(uint64_t bytes)
{
	return (bytes + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK;
}

/* A draft's name begins with its process, so that those of a weir that died can be told from a neighbour's.
 */
static bool is_orphan(const FTSENT *entry)
{
	const pid_t owner = (pid_t)strtol(entry->fts_name, NULL, 10);
	return strcmp(entry->fts_parent->fts_name, "tmp") == 0 && strstr(entry->fts_name, ".draft") &&
	       owner > 0 && kill(owner, 0) != 0 && errno == ESRCH;
}

static void measure(struct file_drafts *drafts)
{
	FTS *walk =
		fts_open((char *[]){ drafts->path, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	drafts->disk_used = 0;
	for (const FTSENT *entry; walk && (entry = fts_read(walk));)
		if (entry->fts_info == FTS_F && !(is_orphan(entry) && unlink(entry->fts_accpath) == 0))
			drafts->disk_used += on_disk((uint64_t)entry->fts_statp->st_size);
	if (walk)
		fts_close(walk);
}

struct file_drafts *file_drafts_create(const struct settings *settings, struct counters *counters,
				       struct error *error)
{
	struct file_drafts *drafts = heap_zalloc(1, sizeof *drafts);
	settings_log_path(settings, settings->file_store_folder, "", drafts->path);
	mkdir(drafts->path, FOLDER_MODE);
	drafts->folder = open(drafts->path, O_DIRECTORY | O_CLOEXEC);
	drafts->quota = settings->file_store_quota;
	drafts->counters = counters;
	TAILQ_INIT(&drafts->by_age);
	if (drafts->folder < 0 || (mkdirat(drafts->folder, "tmp", FOLDER_MODE) != 0 && errno != EEXIST)) {
		error_set(error, "file-store.dir: cannot use %s: %m", drafts->path);
		file_drafts_destroy(drafts);
		return NULL;
	}
	measure(drafts);
	return drafts;
}

static int compare_ids(const void *a, const void *b)
{
	const uint64_t first = ((const struct draft *)a)->id, second = ((const struct draft *)b)->id;
	return (first > second) - (first < second);
}

static const char *name_of(const struct draft *draft, char name[NAME_BYTES])
{
	snprintf(name, NAME_BYTES, "tmp/%d.%" PRIx64 ".draft", (int)getpid(), draft->id);
	return name;
}

static void release_memory(struct file_drafts *drafts, struct draft *draft)
{
	drafts->memory_used -= draft->unwritten.len;
	text_fini(&draft->unwritten);
	draft->unwritten = (struct text){ 0 };
}

static void release_disk(struct file_drafts *drafts, struct draft *draft)
{
	char name[NAME_BYTES];
	if (draft->written || draft->has_failed)
		unlinkat(drafts->folder, name_of(draft, name), 0);
	drafts->disk_used -= min_u64(drafts->disk_used, on_disk(draft->written));
	draft->written = 0;
}

static void forget(struct file_drafts *drafts, struct draft *draft)
{
	release_memory(drafts, draft);
	release_disk(drafts, draft);
	tdelete(draft, &drafts->by_id, compare_ids);
	TAILQ_REMOVE(&drafts->by_age, draft, by_age);
	free(draft);
}

static void fail(struct file_drafts *drafts, struct draft *draft, const char *reason)
{
	if (!drafts->is_short_of_room)
		log_line("cannot store files in %s: %s; file_store.fs_errors counts those that are lost",
			 drafts->path, reason);
	drafts->is_short_of_room = draft->has_failed = true;
	release_disk(drafts, draft);
}

static void write_out(struct file_drafts *drafts, struct draft *draft)
{
	char name[NAME_BYTES];
	const size_t len = draft->unwritten.len;
	const uint64_t growth = on_disk(draft->written + len) - on_disk(draft->written);
	if (drafts->disk_used + growth > drafts->quota) {
		fail(drafts, draft, "it has reached file-store.quota");
	} else {
		const int flags =
			O_WRONLY | O_CLOEXEC | O_NOFOLLOW | (draft->written ? O_APPEND : O_CREAT | O_TRUNC);
		const int file = openat(drafts->folder, name_of(draft, name), flags, FILE_MODE);
		errno = file < 0 ? errno : ENOSPC; /* which a short write means */
		const bool is_written = file >= 0 && write(file, draft->unwritten.data, len) == (ssize_t)len;
		draft->written += len;
		drafts->disk_used += growth;
		if (!is_written)
			fail(drafts, draft, strerror(errno));
		if (file >= 0)
			close(file);
	}
	release_memory(drafts, draft);
}

static void extend(struct file_drafts *drafts, struct draft *draft, struct span bytes)
{
	if (draft->has_failed)
		return;
	text_add(&draft->unwritten, bytes.data, bytes.len);
	drafts->memory_used += bytes.len;
	if (draft->unwritten.len > MAX_DRAFT_MEMORY || drafts->memory_used > MAX_MEMORY)
		write_out(drafts, draft);
}

/* Returns whether the store now has the file. */
static bool keep(struct file_drafts *drafts, struct draft *draft, struct span digest)
{
	char from[NAME_BYTES], to[NAME_BYTES];
	int len = snprintf(to, sizeof to, "%02x/", digest.data[0]);
	mkdirat(drafts->folder, to, FOLDER_MODE);
	for (size_t i = 0; i < digest.len; i++)
		len += snprintf(to + len, sizeof to - (size_t)len, "%02x", digest.data[i]);
	/* As in Suricata, a file that is there already has its time brought up to date. */
	if (utimensat(drafts->folder, to, NULL, AT_SYMLINK_NOFOLLOW) == 0)
		return true;
	if (!draft->has_failed)
		write_out(drafts, draft);
	if (!draft->has_failed && renameat(drafts->folder, name_of(draft, from), drafts->folder, to) != 0)
		fail(drafts, draft, strerror(errno));
	draft->written = 0;
	return !draft->has_failed;
}

void file_drafts_take(struct file_drafts *drafts, const struct file_piece *piece)
{
	struct draft *const *found = tfind(&(struct draft){ piece->id }, &drafts->by_id, compare_ids);
	struct draft *draft = found ? *found : heap_zalloc(1, sizeof *draft);
	if (found) {
		TAILQ_REMOVE(&drafts->by_age, draft, by_age);
	} else {
		*draft = (struct draft){ piece->id, .has_failed = piece->offset };
		if (!tsearch(draft, &drafts->by_id, compare_ids))
			heap_exhausted();
	}
	TAILQ_INSERT_TAIL(&drafts->by_age, draft, by_age);
	draft->touched_at = drafts->now;
	if (piece->kind == PIECE_BYTES) {
		extend(drafts, draft, piece->bytes);
		return;
	}
	if (piece->kind == PIECE_KEEP)
		counter_add(drafts->counters,
			    keep(drafts, draft, piece->bytes) ? COUNTER_file_store_stored
							      : COUNTER_file_store_errors,
			    1);
	forget(drafts, draft);
}

void file_drafts_tend(struct file_drafts *drafts)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	drafts->now = now.tv_sec;
	if (drafts->now < drafts->tended_at + TEND_INTERVAL_S)
		return;
	drafts->tended_at = drafts->now;
	for (struct draft *draft = TAILQ_FIRST(&drafts->by_age), *next;
	     draft && draft->touched_at + ABANDONED_AFTER_S < drafts->now; draft = next) {
		next = TAILQ_NEXT(draft, by_age);
		forget(drafts, draft);
	}
	if (drafts->is_short_of_room)
		measure(drafts);
	drafts->is_short_of_room = false;
}

void file_drafts_destroy(struct file_drafts *drafts)
{
	for (struct draft *draft = TAILQ_FIRST(&drafts->by_age), *next; draft; draft = next) {
		next = TAILQ_NEXT(draft, by_age);
		forget(drafts, draft);
	}
	if (drafts->folder >= 0)
		close(drafts->folder);
	free(drafts);
}
