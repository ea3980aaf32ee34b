#include "verdict/event_log.h"

#include "flow/history.h"
#include "protocol/file_record.h"

void event_log_attach(struct event_sink *sink, struct flow_table *flows)
{
	if (flows && !sink->flows && sink->wants_history && flow_table_keep_history(flows))
		sink->flows = flows;
}

void event_log_anomaly(struct event_sink *sink, enum anomaly_kind kind, const char *name,
		       const struct packet *packet, const struct flow *flow)
{
	if (sink->anomalies & BIT(kind))
		sink->emit(sink,
			   &(struct event){ .type = EVENT_ANOMALY,
					    .time_us = packet->time_us,
					    .packet = packet,
					    .flow = flow,
					    .direction = flow ? flow_direction(flow, packet) : TO_SERVER,
					    .anomaly = name,
					    .anomaly_kind = kind });
}

void event_log_message(struct event_sink *sink, struct parse *parse, struct message *message,
		       const char *anomaly, const struct packet *packet, const struct flow *flow)
{
	struct record record = { sink->record_room, .room = anomaly ? 0 : MAX_RECORD_BYTES };
	const bool names_sender = anomaly || protocols[message->service]->record->names_sender;
	/* With no room, this gives an anomaly only its transaction's number. */
	if (!message->is_bare)
		record_describe(parse, message, &record);
	sink->emit(sink,
		   &(struct event){ .type = anomaly ? EVENT_ANOMALY : EVENT_RECORD,
				    .time_us = parse->time_us,
				    .packet = packet,
				    .flow = flow,
				    .direction = names_sender ? message->direction : TO_SERVER,
				    .anomaly = anomaly,
				    .transaction = { record_span(&record), record.tx_id, message->service,
						     .is_unnumbered = message->is_bare } });
}

void event_log_file(struct event_sink *sink, struct parse *parse, struct message *message,
		    const struct packet *packet, const struct flow *flow)
{
	struct record record = { sink->record_room, .room = MAX_RECORD_BYTES, .is_for_alert = true };
	record_describe(parse, message, &record);
	if (file_describe(parse, message, "fileinfo", &record))
		sink->emit(sink, &(struct event){ .type = EVENT_FILE,
						  .time_us = parse->time_us,
						  .packet = packet,
						  .flow = flow,
						  .direction = message->direction,
						  .transaction = { record_span(&record),
								   .service = message->service,
								   .is_unnumbered = true } });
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

void event_log_note_bypass(struct event_sink *sink, const struct flow *flow)
{
	struct flow_history *history = sink->flows ? flow_history(sink->flows, flow) : NULL;
	if (history)
		history->is_bypassed = true;
}

void event_log_flow(struct event_sink *sink, const struct flow *flow, struct flow_logged *logged,
		    bool is_inline)
{
	/* The worker that a flow was handed to logs it. */
	if (flow->place != PLACE_HOME && flow->place != PLACE_SHED)
		return;
	if (logged && !memcmp(flow->packets, logged->packets, sizeof flow->packets))
		return;
	const enum event_verdict if_blocked = is_inline ? EVENT_BLOCKED : EVENT_WOULD_BLOCK;
	sink->emit(sink, &(struct event){ .type = EVENT_FLOW,
					  .verdict = flow->flags & FLOW_BLOCKED ? if_blocked : EVENT_ALLOWED,
					  .time_us = max_u64(flow->first_us, flow->last_us),
					  .flow = flow,
					  .logged = logged,
					  .flowvars = logged ? logged->flowvars : NULL });
	if (logged) {
		memcpy(logged->bytes, flow->bytes, sizeof flow->bytes);
		memcpy(logged->packets, flow->packets, sizeof flow->packets);
	}
}
