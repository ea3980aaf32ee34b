/* What a run tells its operator in numbers. */
#pragma once

#include <stdio.h>

#include "base/counters.h"
#include "base/error.h"
#include "policy/policy.h"

struct summary {
	struct counters total;
	struct counters *workers;
	unsigned worker_count;
	struct node_counts *nodes; /* by id; NULL without a policy graph */
	double seconds;
	bool is_inline;
};

/* At the end of a run: every frame was forwarded or dropped, and its buffer came back. */
bool summary_balances(const struct counters *total);
void summary_print(const struct summary *summary, FILE *out);
/* One JSON object: each total by its name, "seconds", and the counters of each of "workers" and "nodes". */
bool summary_save(const struct summary *summary, const char *path, struct error *error);
/* Overwrites the terminal's current line. `size` is that of the capture, or 0. */
void summary_print_progress(const struct counters *total, uint64_t size, FILE *out);
void summary_list_counters(FILE *out);
