#include "output/outlet.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "weir/heap.h"
#include "weir/log.h"

/* Logs quote traffic, so they are not for everyone. */
enum { FOLDER_MODE = 0750, FILE_MODE = 0640 };
enum { FLUSH_BYTES = 64 * 1024, LIVE_PATIENCE_MS = 250, CAPTURE_PATIENCE_MS = 5000 };

static int open_for_append(const char *path)
{
	return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, FILE_MODE);
}

static bool file_open(struct outlet *outlet, const char *folder, const char *name, struct error *error)
{
	bool in_folder = *name != '/';
	if (in_folder && mkdir(folder, FOLDER_MODE) != 0 && errno != EEXIST)
		return error_set(error, "cannot make the log folder %s: %m", folder);
	if (snprintf(outlet->name, sizeof outlet->name, "%s%s%s", in_folder ? folder : "",
		     in_folder ? "/" : "", name) >= (int)sizeof outlet->name)
		return error_set(error, "a log's name is too long");
	outlet->descriptor = open_for_append(outlet->name);
	return outlet->descriptor >= 0 || error_set(error, "cannot write %s: %m", outlet->name);
}

struct outlet *outlet_open(const char *place, const struct outlet_config *config, struct error *error)
{
	struct outlet *outlet = heap_zalloc(1, sizeof *outlet);
	outlet->descriptor = -1;
	outlet->counters = config->counters;
	outlet->loss = config->loss;
	outlet->patience_ms = config->is_patient ? CAPTURE_PATIENCE_MS : LIVE_PATIENCE_MS;
	snprintf(outlet->name, sizeof outlet->name, "%s", place);
	if (socket_parse(outlet, place, error) &&
	    (outlet->socket_type || file_open(outlet, config->folder, place, error)))
		return outlet;
	free(outlet);
	return NULL;
}

static size_t entry_start(const struct outlet *outlet, unsigned index)
{
	return index ? outlet->ends[index - 1] : 0;
}

void outlet_end_entry(struct outlet *outlet)
{
	if (outlet->pending.len == entry_start(outlet, outlet->entry_count))
		return;
	outlet->ends[outlet->entry_count++] = outlet->pending.len;
	if (outlet->entry_count == OUTLET_ENTRIES_MOST || outlet->pending.len >= FLUSH_BYTES)
		outlet_flush(outlet);
}

static void note_loss(struct outlet *outlet, unsigned entries)
{
	if (!outlet->failing)
		log_line("cannot write %s: %m; events are being lost", outlet->name);
	outlet->failing = true;
	counter_add(outlet->counters, outlet->loss, entries);
}

/* After a failed write: takes back the torn entry, and counts it with those that follow. */
static void file_give_up(struct outlet *outlet, size_t written)
{
	unsigned whole = 0;
	while (outlet->ends[whole] <= written)
		whole++;
	note_loss(outlet, outlet->entry_count - whole);
	off_t torn = (off_t)(written - entry_start(outlet, whole));
	if (torn && ftruncate(outlet->descriptor, lseek(outlet->descriptor, 0, SEEK_END) - torn) != 0)
		log_line("%s ends in a torn entry: %m", outlet->name);
}

static void file_flush(struct outlet *outlet)
{
	for (size_t written = 0; written < outlet->pending.len;) {
		ssize_t step = write(outlet->descriptor, outlet->pending.data + written,
				     outlet->pending.len - written);
		if (step <= 0) {
			file_give_up(outlet, written);
			return;
		}
		written += (size_t)step;
	}
	outlet->failing = false;
}

static void socket_flush(struct outlet *outlet)
{
	unsigned lost = 0;
	for (unsigned i = 0; i < outlet->entry_count; i++) {
		size_t start = entry_start(outlet, i);
		if (!socket_send(outlet, outlet->pending.data + start, outlet->ends[i] - start)) {
			note_loss(outlet, 1);
			lost++;
		}
	}
	outlet->failing = lost;
}

void outlet_flush(struct outlet *outlet)
{
	if (!outlet->entry_count) {
		if (outlet->owed.len)
			socket_pay_owed(outlet);
		return;
	}
	if (outlet->socket_type)
		socket_flush(outlet);
	else
		file_flush(outlet);
	outlet->pending.len = outlet->entry_count = 0;
}

void outlet_reopen(struct outlet *outlet)
{
	if (outlet->socket_type)
		return;
	int fresh = open_for_append(outlet->name);
	if (fresh < 0) {
		log_line("cannot reopen %s: %m", outlet->name);
		return;
	}
	close(outlet->descriptor);
	outlet->descriptor = fresh;
}

void outlet_close(struct outlet *outlet)
{
	if (outlet->descriptor >= 0)
		close(outlet->descriptor);
	text_fini(&outlet->pending);
	text_fini(&outlet->owed);
	free(outlet);
}
