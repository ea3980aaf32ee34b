/* The `stats` object: counters, nested by their dotted names. */
#pragma once

#include "base/text.h"
#include "output/queued.h"

/* What the output thread counts of the events that it sees, for those of Suricata's counters that weir lacks.
 */
struct event_counts {
	uint64_t flows[MAX_PROTOCOLS][2], transactions[MAX_PROTOCOLS][2]; /* over TCP, and over UDP */
	uint64_t by_ip_proto[UINT8_MAX + 1];
	uint64_t by_state[FLOW_STATES], by_tcp_state[TCP_STATES];
};

struct stats {
	struct counters counters;
	uint64_t time_us, uptime_s;
	bool is_inline;
	const struct event_counts *counts;
};

enum stats_form { STATS_NATIVE = 1, STATS_SURICATA = 2, STATS_ZEROS = 4 };

void event_counts_add(struct event_counts *counts, const struct queued *event);
/* `form` are bits of enum stats_form: whose names it has, and whether counters at zero are shown. */
void stats_format(struct text *text, const struct stats *stats, unsigned form);
