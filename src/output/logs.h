/* The logs that one version of the settings asks for. */
#pragma once

#include "output/format.h"
#include "output/ipfix.h"

enum log { LOG_FAST, LOG_PCAP, LOG_IPFIX, LOG_STATS, LOG_FIRST_EVE };

struct logs {
	const struct settings *settings;
	struct eve_logs eve;
	struct outlet **outlets; /* by enum log, and then one for each EVE log. NULL for a log that is off */
	struct ipfix *ipfix;
};

/* `model` gives all but the folder and the counter of losses. The settings must outlast the logs. */
struct logs *logs_open(const struct settings *settings, const struct outlet_config *model,
		       struct error *error);
void logs_close(struct logs *logs);
void logs_each(struct logs *logs, void (*visit)(struct outlet *outlet));
void logs_flush(struct logs *logs);

struct queued_needs logs_needs(const struct logs *logs);
/* Sets what the sink says of the logs' wishes. */
void logs_plan_sink(const struct logs *logs, bool is_inline, struct event_sink *sink);
