/* -D: going into the background, in such a way that whoever started weir learns whether it came up. */
#pragma once

#include "base/error.h"
#include "base/settings.h"

/*
 * Call it before any thread starts. The child gets a descriptor for daemon_ready(), or -1 on failure. The
 * parent does not return: it exits once the child is ready, or as the child did.
 */
int daemon_start(struct error *error);
void daemon_ready(int descriptor, const struct settings *settings);
/* Sends messages to `daemon.log`, afresh. */
void daemon_open_log(const struct settings *settings);
