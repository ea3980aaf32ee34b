/* A file that is only appended to, and only in whole lines, so that rotation and readers never see a torn
 * one. */
#pragma once

#include <limits.h>

#include "output/format.h"

struct log_file {
	char path[PATH_MAX];
	int descriptor;
	format_fn *format;
	struct text pending;
	bool failing; /* so that a full disk is reported once */
};

/* Makes the folder if need be. */
bool log_file_open(struct log_file *file, const char *folder, const char *name, struct error *error);
/* Keeps the old file if the new one cannot be opened. */
void log_file_reopen(struct log_file *file);
/* Lines that cannot be written are lost, and counted. */
void log_file_flush(struct log_file *file, struct counters *counters);
void log_file_close(struct log_file *file);
