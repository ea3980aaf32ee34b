/*
 * Keeps one flow from taking a live worker's time. Counting bytes would not do, since the cost of a regular
 * expression cannot be known, so this reads a clock; but only on packets that wake a rule or inflate.
 *
 * A flow may use a grace, and `detect.effort` for each of its bytes on the wire. What it uses beyond that
 * comes from the worker's reserve, which is refilled whenever the worker is idle. With none left, a flow that
 * a drop rule could apply to is paced, for a time that grows with its excess. Any other has its rules skipped
 * until more of its bytes have raised its allowance. Other flows are not touched.
 */
#pragma once

#include "verdict/verdict.h"

/* A `clock_ns`: the calling thread's CPU time, near enough, and mostly without a system call. */
uint64_t effort_clock_ns(void);

/* Whether the packet may go on. If not, it is counted as uninspected. */
bool effort_check(struct verdict *verdict);
/* Charges the packet's time to its flow and to the reserve. */
void effort_charge(struct verdict *verdict);
void effort_refill(struct verdict *verdict);
/* Whether half of the reserve is gone. */
bool effort_is_half_spent(const struct verdict *verdict);
