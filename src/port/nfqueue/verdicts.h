/*
 * One worker's verdicts on their way to the kernel, many in one system call. Each names its own packet: the
 * kernel's batch verdict would also settle earlier packets, which weir may still be holding.
 */
#pragma once

#include "port/nfqueue/channel.h"

/* Which packet a verdict is for. */
struct queue_ticket {
	int socket;
	uint16_t queue;
	uint32_t id, mark;
};

struct verdicts {
	const struct settings *settings;
	int socket; /* that the waiting ones are for */
	size_t len;
	_Alignas(uint32_t) char bytes[2 * MAX_QUEUE_MESSAGE_BYTES];
};

/* As `nfq.mode` says. `rewritten` replaces the packet, unless it is empty. */
void verdicts_pass(struct verdicts *verdicts, struct queue_ticket ticket, struct span rewritten);
/* Whatever the mode. */
void verdicts_accept(struct verdicts *verdicts, struct queue_ticket ticket);
void verdicts_drop(struct verdicts *verdicts, struct queue_ticket ticket);
void verdicts_flush(struct verdicts *verdicts);
