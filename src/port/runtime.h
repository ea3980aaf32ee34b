/* DPDK's environment, which a process can start only once. Each worker gets an lcore beside the main one. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/settings.h"

struct runtime_config {
	const struct settings *settings;
	const char *const *ports;
	size_t port_count;
	unsigned workers;
	unsigned frames;	    /* that the pool will hold */
	const char *const *options; /* the user's own, for EAL */
	size_t option_count;
	/* For an upgrade, while the old weir has the NICs. EAL then cannot learn from them which addresses
	 * DMA needs. */
	bool probes_later, needs_physical_addresses;
};

bool runtime_start(const struct runtime_config *config, struct error *error);
void runtime_stop(void);

/* The memory that DPDK needs with a pool of this size. */
unsigned runtime_mebibytes(unsigned frames);
