/*
 * Where the engine lets an explanation look. Whether a rule matched, and what came of that, is the engine's
 * own word. Why it did not match is found by trying its options again on the same bytes, which changes no
 * state. These calls allocate, so they are for captures alone.
 */
#pragma once

#include "detect/detector.h"
#include "verdict/threshold.h"

/* The packet has been judged. */
void explain_packet(struct detector *detector);
/* The current message has new fields or body bytes. */
void explain_message(struct detector *detector);
/* Any rule has matched, and the views are still those that it saw. */
void explain_match(struct detector *detector, const struct rule *rule);
/* Any rule's match has been through its thresholds, which left it this action. */
void explain_ruling(struct detector *detector, const struct rule *rule, enum threshold_result result,
		    enum action action);
