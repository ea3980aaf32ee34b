/* Passes over all flows. A cursor lets a worker make one a few entries at a time, between bursts. */
#include <netinet/in.h>

#include "flow/table_parts.h"

size_t flow_table_copy(const struct flow_table *table, uint32_t *cursor, struct flow *copies, size_t most)
{
	size_t count = 0;
	for (; most && *cursor < table->touched; most--)
		if (is_in_use(flow_at(table, ++*cursor)))
			copies[count++] = *flow_at(table, *cursor);
	if (*cursor >= table->touched)
		*cursor = FLOW_CURSOR_END;
	return count;
}

void flow_table_reconsider(struct flow_table *table, uint32_t *cursor, size_t most, flow_select_fn *selects,
			   void *user)
{
	for (; most && *cursor < table->touched; most--) {
		struct flow *flow = flow_at(table, ++*cursor);
		if (is_in_use(flow) && flow->rules_generation && selects(user, flow))
			flow->rules_generation = UINT16_MAX;
	}
	if (*cursor >= table->touched)
		*cursor = FLOW_CURSOR_END;
}

void flow_table_forget(struct flow_table *table, uint32_t *cursor, size_t most, flow_select_fn *selects,
		       void *user)
{
	for (; most && *cursor < table->touched; most--) {
		struct flow *flow = flow_at(table, ++*cursor);
		if (!is_in_use(flow) || !selects(user, flow))
			continue;
		/* An entry cannot leave the middle of its queue, so it stays, as a flow with no packet yet.
		 */
		const struct flow blank = { .address = { flow->address[0], flow->address[1] },
					    .port = { flow->port[0], flow->port[1] },
					    .vlan = { flow->vlan[0], flow->vlan[1] },
					    .ip_version = flow->ip_version,
					    .ip_proto = flow->ip_proto,
					    .hash = flow->hash,
					    .first_us = flow->last_us + 1,
					    .last_us = flow->last_us + 1,
					    .subkey = flow->ip_proto == IPPROTO_TCP ? 0 : flow->subkey,
					    .is_mirrored = flow->is_mirrored };
		table_retire(table, flow);
		*flow = blank;
	}
	if (*cursor >= table->touched)
		*cursor = FLOW_CURSOR_END;
}

const struct flow *flow_table_next(const struct flow_table *table, uint32_t *cursor)
{
	while (*cursor < table->touched)
		if (is_in_use(flow_at(table, ++*cursor)))
			return flow_at(table, *cursor);
	return NULL;
}
