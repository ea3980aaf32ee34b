/* Giving up root. Capabilities belong to a thread, and a new thread has those of its maker. */
#pragma once

#include "base/error.h"

/*
 * Every thread becomes the user, and the group unless that is empty. Only the caller keeps CAP_NET_ADMIN, to
 * pass a lost link on, and CAP_NET_RAW if asked.
 */
bool privileges_drop(const char *user, const char *group, bool keeps_raw, struct error *error);
/* The calling thread gives up what privileges_drop() kept. */
void privileges_shed(void);
