#include "verdict/event_log.h"

void event_log_message(struct event_sink *sink, struct parse *parse, struct message *message,
		       const char *anomaly, const struct packet *packet, const struct flow *flow)
{
	struct record record = { sink->record_room, .room = MAX_RECORD_BYTES };
	const bool names_sender = anomaly || protocols[message->service]->record->names_sender;
	if (!anomaly)
		record_describe(parse, message, &record);
	sink->emit(sink, &(struct event){
				 .type = anomaly ? EVENT_ANOMALY : EVENT_RECORD,
				 .time_us = parse->time_us,
				 .packet = packet,
				 .flow = flow,
				 .direction = names_sender ? message->direction : TO_SERVER,
				 .anomaly = anomaly,
				 .transaction = { record_span(&record), record.tx_id, message->service } });
}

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

void event_log_drop(struct event_sink *sink, const struct packet *packet, const struct flow *flow,
		    const struct rule *blocker)
{
	const struct rule *rule = packet->drop == DROP_rule ? blocker : NULL;
	if (packet->drop != DROP_policy && drop_is_logged_early(packet->drop) &&
	    event_drop_is_due(sink, packet->drop, packet->time_us))
		event_emit_drop(sink, packet, flow, rule, rule ? rule->node : 0);
}

/* Leaves in `flow` what is not logged yet, and returns whether there is any. */
static bool take_news(struct flow *flow, struct flow_logged *logged)
{
	for (unsigned direction = 0; direction < 2; direction++) {
		flow->bytes[direction] -= logged->bytes[direction];
		flow->packets[direction] -= logged->packets[direction];
		logged->bytes[direction] += flow->bytes[direction];
		logged->packets[direction] += flow->packets[direction];
	}
	return flow->packets[TO_SERVER] || flow->packets[TO_CLIENT];
}

void event_log_flow(struct event_sink *sink, const struct flow *flow, struct flow_logged *logged,
		    bool is_inline)
{
	/* The worker that a flow was handed to logs it. */
	if (flow->place != PLACE_HOME && flow->place != PLACE_SHED)
		return;
	struct flow news = *flow;
	if (logged && !take_news(&news, logged))
		return;
	const enum event_verdict if_blocked = is_inline ? EVENT_BLOCKED : EVENT_WOULD_BLOCK;
	sink->emit(sink, &(struct event){ .type = EVENT_FLOW,
					  .verdict = flow->flags & FLOW_BLOCKED ? if_blocked : EVENT_ALLOWED,
					  .time_us = max_u64(flow->first_us, flow->last_us),
					  .flow = &news });
}
