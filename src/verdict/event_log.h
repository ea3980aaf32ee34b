/* The events that are not alerts: protocols' records and anomalies, drops, and the ends of flows. */
#pragma once

#include "flow/storage.h"
#include "verdict/event.h"

/* Call it whenever the sink has changed. */
void event_log_attach(struct event_sink *sink, struct flow_table *flows);

/* What message_log() does. `packet` is NULL while the flow is being ended. */
void event_log_message(struct event_sink *sink, struct parse *parse, struct message *message,
		       const char *anomaly, const struct packet *packet, const struct flow *flow);

/* The same for the file that the message has just closed. */
void event_log_file(struct event_sink *sink, struct parse *parse, struct message *message,
		    const struct packet *packet, const struct flow *flow);

/* An anomaly of the decoder or a stream, if `sink->anomalies` has its kind. `flow` may be NULL. */
void event_log_anomaly(struct event_sink *sink, enum anomaly_kind kind, const char *name,
		       const struct packet *packet, const struct flow *flow);

/* Logs a drop that has its allowance already. `flow` and `rule` may be NULL. */
void event_emit_drop(struct event_sink *sink, const struct packet *packet, const struct flow *flow,
		     const struct rule *rule, uint16_t node);
/* Logs a dropped packet, if this is the place and its rate allows. `blocker` is the rule, if one dropped it.
 */
void event_log_drop(struct event_sink *sink, const struct packet *packet, const struct flow *flow,
		    const struct rule *blocker);

/* For the flow's own event, later. */
void event_log_note_bypass(struct event_sink *sink, const struct flow *flow);
/* Logs what is new since `logged`, and updates that. It is NULL if the flow has no earlier or later event. */
void event_log_flow(struct event_sink *sink, const struct flow *flow, struct flow_logged *logged,
		    bool is_inline);
