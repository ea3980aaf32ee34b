/*
 * Keeps one flow from taking a live worker's time. Counting bytes would not do, since the cost of a regular
 * expression cannot be known, so this reads a clock; but only on packets that wake a rule or inflate.
 *
 * A flow may use a grace, and `detect.effort` for each of its bytes on the wire. What it uses beyond that
 * comes from the worker's reserve, which is refilled whenever the worker is idle. With none left, a flow that
 * a drop rule could apply to is paced, for a time that grows with its excess. Any other has its rules skipped
 * until its bytes have earned more. Other flows are not touched.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The clock is read once these add up to EFFORT_LARGE. */
enum effort_step { EFFORT_SMALL = 1, EFFORT_SEARCH = 4, EFFORT_LARGE = 16 };

struct effort {
	uint64_t (*clock_ns)(void); /* NULL for no limit */
	int64_t reserve_ns;

	/* Of the packet under inspection, or of the end of a flow. */
	uint64_t started_ns;   /* 0 until the clock is first read */
	uint64_t bytes_before; /* that rules had seen by then */
	unsigned steps;
	bool is_refused;
};

struct detector;
struct match;

/* Whether the packet may go on. If not, it is counted as uninspected. */
bool effort_check(struct detector *detector);
/* One evaluation may search again for each place where an earlier content lies. */
bool effort_allows_search(struct match *match);
/* Charges the packet's time to its flow and to the reserve. */
void effort_settle(struct detector *detector);
void effort_refill(struct detector *detector);
