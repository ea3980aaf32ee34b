/* The recorder's event log. */
#pragma once

#include "protocol/protocol.h"

/* Empties the log, and has `parse` want every record and anomaly, with the options in `on`. */
void log_begin(struct parse *parse, uint32_t on);
void log_add(struct parse *parse, struct message *message, const char *anomaly);
/* A line for each event: its JSON with ' in place of ", or an anomaly's name. The caller frees it. */
char *log_copy(void);
