/* Thresholds, suppressions and rate filters: whether a match acts, and whether it is logged. */
#pragma once

#include "keywords/match.h"

enum threshold_result {
	THRESHOLD_FIRE,
	THRESHOLD_QUIET, /* the action holds, but no alert is logged */
	THRESHOLD_BELOW, /* neither */
};

/*
 * Counts one match. `action` comes in as the rule's, and a rate filter may change it. Whatever held the match
 * back or changed its action is then match_last_failure().
 */
enum threshold_result match_threshold(const struct rule *rule, struct match *match, enum action *action);
