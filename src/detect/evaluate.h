/* Evaluates one rule on the current buffers. */
#pragma once

#include "detect/detect.h"

/* Whether `detect->payload` has the rule's literals. If not, `missing` is the first that it lacks. */
bool payload_has_literals(const struct detect *detect, const struct rule *rule, uint16_t *missing);
bool rule_lacks_flowbit(const struct detect *detect, const struct rule *rule);
/* Evaluates the options. On a match it sets the rule's flowbits and tells the sink. */
enum outcome rule_evaluate(struct detect *detect, const struct rule *rule, bool holds_for_flow);
