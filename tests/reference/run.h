/* The engine's side of the comparison: it runs a case, and notes what can be seen from outside. */
#pragma once

#include "reference/case.h"

enum { MAX_ALERTS = 1 << 16 };

struct trace {
	bool is_forwarded[MAX_PACKETS]; /* and unchanged */
	unsigned alert_count;
	struct seen_alert {
		unsigned packet, flow, sid;
		bool blocks;  /* or would, in a passive run */
	} alerts[MAX_ALERTS]; /* by packet */
};

/* An inline and a passive engine with these rules. The seed picks settings that must change nothing. */
struct engines *engines_create(const struct ref_rules *rules, uint64_t seed);
void engines_destroy(struct engines *engines);
void engines_run(struct engines *engines, const struct traffic *traffic, bool is_inline, struct trace *trace);
