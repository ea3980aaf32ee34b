/*
 * Writing to a pipe or socket, whose reader may stall. A live run waits a little for each batch of entries,
 * and not at all for a reader that has already lost some. A capture waits longer, and on a pipe, such as one
 * to a pager, for as long as it takes. Once the run is told to stop, all waits together are bounded.
 */
#include <errno.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

#include "output/outlet.h"

enum { LIVE_PATIENCE_US = 250000, CAPTURE_PATIENCE_US = 5000000, POLL_MS = 50 };
enum { NS_PER_US = 1000 };

static int64_t now_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * US_PER_S + now.tv_nsec / NS_PER_US;
}

/* False if the reader has had its time. */
static bool await_room(struct outlet *outlet)
{
	bool is_stopping = atomic_load(outlet->config.is_stopping);
	if (outlet->failing || outlet->batch_wait_us <= 0 || (is_stopping && outlet->exit_wait_us <= 0))
		return false;
	int64_t started_us = now_us();
	poll(&(struct pollfd){ outlet->descriptor, POLLOUT }, 1, POLL_MS);
	int64_t waited_us = now_us() - started_us;
	if (is_stopping)
		outlet->exit_wait_us -= waited_us;
	if (!outlet->config.is_patient || outlet->kind != OUTLET_PIPE)
		outlet->batch_wait_us -= waited_us;
	return true;
}

/* Returns how much of `bytes` was taken. */
static size_t send_some(struct outlet *outlet, const char *bytes, size_t len)
{
	ssize_t sent;
	if (outlet->config.is_patient)
		outlet->batch_wait_us = CAPTURE_PATIENCE_US;
	do
		sent = outlet->kind == OUTLET_PIPE ? write(outlet->descriptor, bytes, len)
						   : socket_send(outlet, bytes, len);
	while (sent < 0 && errno == EAGAIN && await_room(outlet));
	/* A UDP socket stays, since a collector knows an exporter by its port. */
	bool is_udp = outlet->kind == OUTLET_SOCKET && outlet->address.ss_family != AF_UNIX;
	if (sent < 0 && errno != EAGAIN && errno != EMSGSIZE && !is_udp)
		outlet_disconnect(outlet);
	return sent < 0 ? 0 : (size_t)sent;
}

static bool pay_owed(struct outlet *outlet)
{
	struct text *owed = &outlet->owed;
	while (owed->len) {
		size_t sent = send_some(outlet, owed->data, owed->len);
		if (!sent)
			return false;
		owed->len -= sent;
		memmove(owed->data, owed->data + sent, owed->len);
	}
	return true;
}

unsigned outlet_reader_write(struct outlet *outlet)
{
	unsigned delivered = 0;
	outlet->batch_wait_us = LIVE_PATIENCE_US;
	for (unsigned i = 0; pay_owed(outlet) && i < outlet->entry_count && outlet->descriptor >= 0; i++) {
		size_t start = outlet_entry_start(outlet, i), len = outlet->ends[i] - start;
		size_t sent = send_some(outlet, outlet->pending.data + start, len);
		/* In a stream, later entries may depend on this one, as pcapng's do on their header. */
		if (!sent && outlet->socket_type != SOCK_DGRAM)
			break;
		if (sent && sent < len)
			text_add(&outlet->owed, outlet->pending.data + start + sent, len - sent);
		delivered += sent != 0;
	}
	return delivered;
}
