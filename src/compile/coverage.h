/*
 * Which flows a rule that can drop could apply to. weir paces, blocks and normalises only those: for any
 * other flow nothing is at stake but an alert, and that is not worth a broken connection.
 */
#pragma once

#include "base/pool.h"
#include "flow/flow.h"
#include "keywords/rule.h"

/* How far into a flow such rules look. A limit matters if it hides that much or more. */
enum coverage_depth {
	COVERS_UNKNOWN,
	COVERS_NOTHING,
	COVERS_HEADERS,
	COVERS_PAYLOAD,
	COVERS_FIELDS,
};

/* The distinct headers of the rules with RULE_ENFORCES. */
struct coverage {
	struct covered *items;
	size_t count;
};

/* Sets RULE_ENFORCES on the rules that deserve it. */
void coverage_build(struct coverage *coverage, struct pool *pool, struct rule_list *list);
/* It reads the flow's addresses, ports, protocol and service, and errs on the deep side. */
enum coverage_depth coverage_of(const struct coverage *coverage, const struct flow *flow);
enum coverage_depth coverage_of_rule(const struct rule *rule);
