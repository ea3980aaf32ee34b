#include "output/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "weir/log.h"

/* Logs quote traffic, so they are not for everyone. */
enum { FOLDER_MODE = 0750, FILE_MODE = 0640 };

static int open_for_append(const char *path)
{
	return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, FILE_MODE);
}

bool log_file_open(struct log_file *file, const char *folder, const char *name, struct error *error)
{
	if (mkdir(folder, FOLDER_MODE) != 0 && errno != EEXIST)
		return error_set(error, "cannot make the log folder %s: %m", folder);
	if (snprintf(file->path, sizeof file->path, "%s/%s", folder, name) >= (int)sizeof file->path)
		return error_set(error, "the log folder's name is too long");
	file->descriptor = open_for_append(file->path);
	return file->descriptor >= 0 || error_set(error, "cannot write %s: %m", file->path);
}

void log_file_reopen(struct log_file *file)
{
	int fresh = open_for_append(file->path);
	if (fresh < 0) {
		log_line("cannot reopen %s: %m", file->path);
		return;
	}
	close(file->descriptor);
	file->descriptor = fresh;
}

/* After a failed write: takes back the torn line, and counts it with those that follow. */
static void give_up(struct log_file *file, size_t written, struct counters *counters)
{
	if (!file->failing)
		log_line("cannot write %s: %m; events are being lost", file->path);
	const char *lines = file->pending.data;
	const char *last_end = memrchr(lines, '\n', written);
	off_t torn = lines + written - (last_end ? last_end + 1 : lines);
	if (torn && ftruncate(file->descriptor, lseek(file->descriptor, 0, SEEK_END) - torn) != 0)
		log_line("%s ends in a torn line: %m", file->path);
	for (size_t i = written; i < file->pending.len; i++)
		if (lines[i] == '\n')
			COUNT(counters, output_lines_lost);
}

void log_file_flush(struct log_file *file, struct counters *counters)
{
	if (!file->pending.len)
		return;
	size_t written = 0;
	while (written < file->pending.len) {
		ssize_t step =
			write(file->descriptor, file->pending.data + written, file->pending.len - written);
		if (step <= 0) {
			give_up(file, written, counters);
			break;
		}
		written += (size_t)step;
	}
	file->failing = written < file->pending.len;
	file->pending.len = 0;
}

void log_file_close(struct log_file *file)
{
	close(file->descriptor);
	text_fini(&file->pending);
}
