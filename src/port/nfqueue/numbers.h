/* The queue numbers that -q and `nfq.queues` name. */
#pragma once

#include "base/error.h"
#include "port/spread.h"

#define NFQUEUE_PORT_NAME "nfqueue"

enum { NFQ_ACCEPT, NFQ_REPEAT, NFQ_ROUTE }; /* nfq.mode */

/* Each has a worker of its own. */
struct queue_numbers {
	uint16_t all[MAX_WORKERS];
	unsigned count;
};

/* Numbers and ranges such as 0:3, with commas or spaces between. */
bool queue_numbers_parse(const char *text, struct queue_numbers *numbers, struct error *error);
