/* Giving up root. Capabilities belong to a thread, and a new thread has those of its maker. */
#pragma once

#include "base/error.h"

struct privileges_kept {
	bool raw;	    /* CAP_NET_RAW, for a DPDK driver */
	bool workers_admin; /* CAP_NET_ADMIN in the workers, without which the firewall takes no verdict */
};

/*
 * Every thread becomes the user, and the group unless that is empty. Only the caller keeps CAP_NET_ADMIN, to
 * pass a lost link on, and CAP_NET_RAW if asked.
 */
bool privileges_drop(const char *user, const char *group, struct privileges_kept kept, struct error *error);
/* The calling thread gives up what privileges_drop() kept. */
void privileges_shed(void);
