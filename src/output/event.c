#include "verdict/event.h"

void event_emit_drop(struct event_sink *sink, const struct packet *packet, const struct flow *flow,
		     const struct rule *rule, uint16_t node)
{
	sink->emit(sink, &(struct event){ .type = EVENT_DROP,
					  .verdict = EVENT_BLOCKED,
					  .rule = rule,
					  .node = node,
					  .time_us = packet->time_us,
					  .packet = packet,
					  .flow = flow,
					  .direction = flow ? flow_direction(flow, packet) : TO_SERVER });
}
