/*
 * Where a log goes: a file, a pipe or a socket. It takes entries, such as lines, and delivers each one whole
 * or counts it as lost, so that neither rotation nor a full disk nor a stalled reader leaves a torn one.
 */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "base/counters.h"
#include "base/error.h"
#include "base/text.h"

enum { MAX_OUTLET_ENTRIES = 512, OUTLET_PREFIX_BYTES = 32 };

struct outlet_config {
	const char *folder; /* for a file with a relative name */
	struct counters *counters;
	enum counter loss;
	bool is_patient; /* no live traffic waits behind it */
	const atomic_bool *is_stopping;
	bool discards; /* wherever it was meant to go */
};

struct outlet {
	struct outlet_config config;
	char name[PATH_MAX];
	enum { OUTLET_FILE, OUTLET_PIPE /* or a terminal */, OUTLET_SOCKET } kind;
	int descriptor;	 /* -1 while there is no reader, or the file cannot be made again */
	time_t tried_at; /* the last attempt to connect, or look at the file's name */
	bool failing;	 /* so that a failure is reported once */

	struct text pending;
	size_t ends[MAX_OUTLET_ENTRIES + 1]; /* of each entry in `pending`, with room for the preamble */
	unsigned entry_count;

	/* Of a file or pipe. */
	struct text preamble; /* an entry that goes first whenever it is opened anew */
	bool is_fresh;
	bool is_astray; /* it was moved, and its name cannot be made again */

	/* Of a pipe or socket. */
	int64_t batch_wait_us,
		exit_wait_us; /* how much longer the reader may keep the output thread waiting */
	struct text owed;     /* the rest of an entry that the reader took only part of */

	/* Of a socket. */
	int socket_type;
	struct sockaddr_storage address;
	socklen_t address_len;
	char prefix[OUTLET_PREFIX_BYTES]; /* syslog's, before each entry */
};

/* `place` is a file's name, unix:PATH, unix-dgram:PATH, syslog, syslog:PATH or udp:HOST:PORT. */
struct outlet *outlet_open(const char *place, const struct outlet_config *config, struct error *error);
/* What has been added to `pending` since the last call, if anything, is one entry. */
void outlet_end_entry(struct outlet *outlet);
/* Entries that cannot be delivered are lost, and counted. */
void outlet_flush(struct outlet *outlet);
/* After the last flush. */
void outlet_finish(struct outlet *outlet);
/* Keeps the old file if the new one cannot be opened. */
void outlet_reopen(struct outlet *outlet);
/* Lets go of the file or reader. An entry that it has only part of counts as lost. */
void outlet_disconnect(struct outlet *outlet);
void outlet_close(struct outlet *outlet);

/* outlet_file.c */

/* A FIFO whose reader is not there yet is no error. */
bool outlet_file_open(struct outlet *outlet, const char *name, struct error *error);
/* Opens whatever the name now stands for, if the file was moved or deleted. */
void outlet_file_follow(struct outlet *outlet);
void outlet_file_reopen(struct outlet *outlet);
/* Writes the pending entries, and returns how many went whole. */
unsigned outlet_file_write(struct outlet *outlet);

/* outlet_reader.c */

/* The same for a pipe or socket. An entry that the reader has part of counts: the rest goes before any other.
 */
unsigned outlet_reader_write(struct outlet *outlet);

/* socket.c */

/* Sets `kind` only if `place` names a socket. A reader that is not there yet is no error. */
bool socket_parse(struct outlet *outlet, const char *place, struct error *error);
/* Tries at most once a second. */
void socket_connect(struct outlet *outlet);
/* As write(2), without waiting. */
ssize_t socket_send(const struct outlet *outlet, const char *bytes, size_t len);

static inline size_t outlet_entry_start(const struct outlet *outlet, unsigned index)
{
	return index ? outlet->ends[index - 1] : 0;
}
