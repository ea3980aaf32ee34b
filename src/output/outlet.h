/*
 * Where a log goes: a file or a socket. It takes entries, such as lines, and delivers each one whole or not
 * at all, so that neither rotation nor a full disk nor a stalled reader leaves a torn one.
 */
#pragma once

#include <limits.h>
#include <sys/socket.h>

#include "output/text.h"
#include "weir/counters.h"
#include "weir/error.h"

enum { OUTLET_ENTRIES_MOST = 512, OUTLET_PREFIX_BYTES = 32 };

struct outlet {
	char name[PATH_MAX];
	int descriptor; /* -1 while a socket is not connected */
	struct counters *counters;
	enum counter loss;
	bool failing; /* so that a failure is reported once */

	struct text pending;
	size_t ends[OUTLET_ENTRIES_MOST]; /* of each entry in `pending` */
	unsigned entry_count;

	/* Of a socket. */
	int socket_type; /* 0 for a file */
	struct sockaddr_storage address;
	socklen_t address_len;
	int patience_ms;		  /* how long a reader may keep the output thread waiting */
	time_t connected_at;		  /* the last attempt */
	struct text owed;		  /* the rest of an entry that a stream took only part of */
	char prefix[OUTLET_PREFIX_BYTES]; /* syslog's, before each entry */
};

struct outlet_config {
	const char *folder; /* for a file with a relative name */
	struct counters *counters;
	enum counter loss;
	bool is_patient;
};

/* `place` is a file's name, unix:PATH, unix-dgram:PATH, syslog, syslog:PATH or udp:HOST:PORT. */
struct outlet *outlet_open(const char *place, const struct outlet_config *config, struct error *error);
/* What has been added to `pending` since the last call, if anything, is one entry. */
void outlet_end_entry(struct outlet *outlet);
/* Entries that cannot be delivered are lost, and counted. */
void outlet_flush(struct outlet *outlet);
/* Keeps the old file if the new one cannot be opened. */
void outlet_reopen(struct outlet *outlet);
void outlet_close(struct outlet *outlet);

/* socket.c */

/* Sets `socket_type` only if `place` names a socket. A reader that is not there yet is no error. */
bool socket_parse(struct outlet *outlet, const char *place, struct error *error);
/* Whether the reader has taken the entry, or a part of it, whose rest it will get before any other. */
bool socket_send(struct outlet *outlet, const char *entry, size_t len);
bool socket_pay_owed(struct outlet *outlet);
