/* Outlets with a name in the file system. The name is looked at before each write, in case the file has gone.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "output/outlet.h"

/* Logs quote traffic, so they are not for everyone. */
enum { FOLDER_MODE = 0750, FILE_MODE = 0640 };
enum { READER_TRIES = 250, PAUSE_US = 20000 };

static bool make_folder(const struct outlet *outlet)
{
	return !outlet->config.folder || mkdir(outlet->config.folder, FOLDER_MODE) == 0 || errno == EEXIST;
}

/* Keeps the old descriptor if it fails. A FIFO is its reader's to make, so no file is put in its place. */
static bool open_name(struct outlet *outlet)
{
	int flags = O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	int fresh = open(outlet->name, outlet->kind == OUTLET_PIPE ? flags : flags | O_CREAT, FILE_MODE);
	struct stat status;
	if (fresh < 0) {
		if (errno == ENXIO && stat(outlet->name, &status) == 0 && S_ISFIFO(status.st_mode))
			outlet->kind = OUTLET_PIPE;
		return false;
	}
	outlet_disconnect(outlet);
	outlet->descriptor = fresh;
	bool is_fifo = fstat(fresh, &status) == 0 && S_ISFIFO(status.st_mode);
	outlet->kind = is_fifo || isatty(fresh) ? OUTLET_PIPE : OUTLET_FILE;
	outlet->is_fresh = true;
	outlet->is_astray = false;
	return true;
}

bool outlet_file_open(struct outlet *outlet, const char *name, struct error *error)
{
	const char *folder = outlet->config.folder = *name == '/' ? NULL : outlet->config.folder;
	if (!make_folder(outlet))
		return error_set(error, "cannot make the log folder %s: %m", folder);
	if (snprintf(outlet->name, sizeof outlet->name, "%s%s%s", folder ? folder : "", folder ? "/" : "",
		     name) >= (int)sizeof outlet->name)
		return error_set(error, "a log's name is too long");
	if (!open_name(outlet) && outlet->kind != OUTLET_PIPE)
		return error_set(error, "cannot write %s: %m", outlet->name);
	/* A capture may be over before a reader that was started with it has opened the FIFO. */
	for (unsigned i = 0; outlet->config.is_patient && outlet->descriptor < 0 && i < READER_TRIES; i++) {
		usleep(PAUSE_US);
		open_name(outlet);
	}
	outlet->is_fresh = false;
	return true;
}

static bool has_its_name(const struct outlet *outlet, const struct stat *own)
{
	struct stat named;
	if (stat(outlet->name, &named) != 0)
		return errno != ENOENT && errno != ENOTDIR;
	return named.st_dev == own->st_dev && named.st_ino == own->st_ino;
}

static bool make_again(struct outlet *outlet)
{
	if (!make_folder(outlet) || !open_name(outlet))
		return false;
	COUNT(outlet->config.counters, output_logs_remade);
	return true;
}

/* Until the name can be made again, the moved file gets the entries. */
static void follow_moved(struct outlet *outlet)
{
	/* logrotate makes the new file just after it has moved the old, and fails if one is there. */
	if (!outlet->is_astray)
		usleep(PAUSE_US);
	if (make_again(outlet) || outlet->is_astray)
		return;
	log_line("%s was moved, and cannot be made again: %m; events go to the moved file", outlet->name);
	outlet->is_astray = true;
}

void outlet_file_follow(struct outlet *outlet)
{
	struct stat own;
	outlet->tried_at = time(NULL);
	bool is_open = outlet->descriptor >= 0 && fstat(outlet->descriptor, &own) == 0;
	if (is_open && has_its_name(outlet, &own))
		return;
	if (outlet->kind == OUTLET_PIPE) {
		open_name(outlet);
	} else if (is_open && own.st_nlink) {
		follow_moved(outlet);
	} else {
		if (is_open)
			log_line("%s was deleted, with the events in it", outlet->name);
		outlet_disconnect(outlet);
		make_again(outlet);
	}
}

void outlet_file_reopen(struct outlet *outlet)
{
	if ((!make_folder(outlet) || !open_name(outlet)) && outlet->kind == OUTLET_FILE)
		log_line("cannot reopen %s: %m", outlet->name);
}

/* After a failed write: takes back the torn entry. */
static unsigned give_up(struct outlet *outlet, size_t written)
{
	int cause = errno;
	unsigned whole = 0;
	while (outlet->ends[whole] <= written)
		whole++;
	off_t torn = (off_t)(written - outlet_entry_start(outlet, whole));
	if (torn && ftruncate(outlet->descriptor, lseek(outlet->descriptor, 0, SEEK_END) - torn) != 0)
		log_line("%s ends in a torn entry: %m", outlet->name);
	errno = cause;
	return whole;
}

unsigned outlet_file_write(struct outlet *outlet)
{
	for (size_t written = 0; written < outlet->pending.len;) {
		ssize_t step = write(outlet->descriptor, outlet->pending.data + written,
				     outlet->pending.len - written);
		if (step <= 0)
			return give_up(outlet, written);
		written += (size_t)step;
	}
	return outlet->entry_count;
}
