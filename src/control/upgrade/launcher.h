/*
 * A small process that keeps the privileges which weir started with, since the next weir needs them to open
 * its ports. All that it can be made to do is to run the same command line again.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* In the new weir's environment. Its channel to the old one is then this descriptor. */
#define UPGRADE_VARIABLE "WEIR_UPGRADE"
enum { UPGRADE_DESCRIPTOR = 3 };

/* All zero is none. */
struct launcher {
	pid_t pid;
	int channel;
};

/* Before the process has a second thread. */
bool launcher_start(struct launcher *launcher, char *const *argv, struct error *error);
/* Starts a weir with this one's standard streams. Returns the channel to it, or -1. */
int launcher_launch(const struct launcher *launcher, struct error *error);
void launcher_stop(struct launcher *launcher);
