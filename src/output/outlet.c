#include "output/outlet.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/log.h"

enum { FLUSH_BYTES = 64 * 1024, EXIT_PATIENCE_US = 3000000 };

struct outlet *outlet_open(const char *place, const struct outlet_config *config, struct error *error)
{
	struct outlet *outlet = heap_zalloc(1, sizeof *outlet);
	outlet->config = *config;
	outlet->descriptor = -1;
	outlet->exit_wait_us = EXIT_PATIENCE_US;
	snprintf(outlet->name, sizeof outlet->name, "%s", place);
	if (socket_parse(outlet, place, error) &&
	    (outlet->kind == OUTLET_SOCKET || outlet_file_open(outlet, place, error)))
		return outlet;
	free(outlet);
	return NULL;
}

void outlet_end_entry(struct outlet *outlet)
{
	if (outlet->pending.len == outlet_entry_start(outlet, outlet->entry_count))
		return;
	outlet->ends[outlet->entry_count++] = outlet->pending.len;
	if (outlet->entry_count == MAX_OUTLET_ENTRIES || outlet->pending.len >= FLUSH_BYTES)
		outlet_flush(outlet);
}

static void note_loss(struct outlet *outlet, unsigned entries)
{
	if (!outlet->failing) {
		bool has_no_reader = outlet->kind == OUTLET_PIPE && (errno == ENXIO || errno == EPIPE);
		log_line("cannot write %s: %s; events are being lost", outlet->name,
			 errno == EAGAIN ? "its reader has stalled"
			 : has_no_reader ? "it has no reader"
					 : strerror(errno));
	}
	outlet->failing = true;
	counter_add(outlet->config.counters, outlet->config.loss, entries);
}

static void put_preamble_first(struct outlet *outlet)
{
	const struct text *preamble = &outlet->preamble;
	struct text *pending = &outlet->pending;
	text_add(pending, preamble->data, preamble->len);
	memmove(pending->data + preamble->len, pending->data, pending->len - preamble->len);
	memcpy(pending->data, preamble->data, preamble->len);
	for (unsigned i = ++outlet->entry_count; i--;)
		outlet->ends[i] = outlet_entry_start(outlet, i) + preamble->len;
}

static void deliver_pending(struct outlet *outlet)
{
	if (outlet->is_fresh && outlet->preamble.len)
		put_preamble_first(outlet);
	outlet->is_fresh = false;
	unsigned delivered = outlet->descriptor < 0	   ? 0
			     : outlet->kind == OUTLET_FILE ? outlet_file_write(outlet)
							   : outlet_reader_write(outlet);
	if (delivered < outlet->entry_count)
		note_loss(outlet, outlet->entry_count - delivered);
	else
		outlet->failing = false;
	outlet->pending.len = outlet->entry_count = 0;
}

void outlet_flush(struct outlet *outlet)
{
	errno = ENOTCONN; /* the cause, if it is too soon to connect again */
	if (outlet->kind == OUTLET_SOCKET && outlet->entry_count)
		socket_connect(outlet);
	if (outlet->kind != OUTLET_SOCKET && (outlet->entry_count || outlet->tried_at != time(NULL)))
		outlet_file_follow(outlet);
	if (outlet->entry_count)
		deliver_pending(outlet);
	else if (outlet->owed.len)
		outlet_reader_write(outlet);
}

void outlet_finish(struct outlet *outlet)
{
	errno = EAGAIN; /* the only cause for which part of an entry can still be owed */
	outlet_disconnect(outlet);
}

void outlet_reopen(struct outlet *outlet)
{
	if (outlet->kind == OUTLET_FILE)
		outlet_file_reopen(outlet);
}

void outlet_disconnect(struct outlet *outlet)
{
	int cause = errno;
	if (outlet->owed.len)
		note_loss(outlet, 1);
	if (outlet->descriptor >= 0)
		close(outlet->descriptor);
	outlet->descriptor = -1;
	outlet->owed.len = 0;
	errno = cause;
}

void outlet_close(struct outlet *outlet)
{
	outlet_disconnect(outlet);
	text_fini(&outlet->pending);
	text_fini(&outlet->preamble);
	text_fini(&outlet->owed);
	free(outlet);
}
