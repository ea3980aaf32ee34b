/* Suricata's EVE: one JSON object a line. This file says which parts each kind of event has. */
#include <stdlib.h>

#include "output/eve_parts.h"

enum { ANOMALY_HEADER_BYTES = 32 };

static void put_vlans(struct text *out, const struct queued *event)
{
	json_open(out, "vlan", '[');
	json_put_number(out, NULL, event->vlan[0]);
	if (event->vlan[1])
		json_put_number(out, NULL, event->vlan[1]);
	json_close(out, ']');
}

/* With `xff.mode=overwrite`, the client that a proxy named takes the proxy's place. */
static void put_addresses(const struct eve *eve)
{
	address_t client;
	if (eve_proxied_client(eve, &client) != eve->event->ip_version ||
	    !syntax_is(eve->log->options[EVE_LOG].text[LOG_XFF_MODE], "overwrite")) {
		eve_put_ends(eve, eve->event);
		return;
	}
	struct queued unproxied = *eve->event;
	*(unproxied.direction == TO_SERVER ? &unproxied.source : &unproxied.destination) = client;
	eve_put_ends(eve, &unproxied);
}

static void put_endpoints(const struct eve *eve)
{
	const struct queued *event = eve->event;
	put_addresses(eve);
	eve_put_protocol(eve->out, event->ip_proto);
	json_put_number(eve->out, "ip_v", event->ip_version);
	if (event->has_icmp) {
		json_put_number(eve->out, "icmp_type", event->icmp_type);
		json_put_number(eve->out, "icmp_code", event->icmp_code);
	}
	if (eve_log_has(eve->log, EVE_LOG, LOG_COMMUNITY_ID)) {
		json_open(eve->out, "community_id", '"');
		community_id_format(
			eve->out, event,
			(uint16_t)strtoul(eve->log->options[EVE_LOG].text[LOG_COMMUNITY_SEED], NULL, 10));
		json_close(eve->out, '"');
	}
}

static void open_event(struct text *out, const struct eve_log *log, uint64_t time_us)
{
	text_put(out, log->options[EVE_LOG].text[LOG_PREFIX]);
	text_put(out, "{");
	eve_put_time(out, "timestamp", time_us);
}

static void close_event(struct outlet *outlet, const struct eve_log *log,
			const struct format_context *context)
{
	if (eve_log_has(log, EVE_LOG, LOG_VERSION))
		json_put_string(&outlet->pending, "suricata_version", SURICATA_VERSION);
	json_put_string(&outlet->pending, "host", context->host);
	text_put(&outlet->pending, "}\n");
	outlet_end_entry(outlet);
}

static void begin(const struct eve *eve, const char *type)
{
	const struct queued *event = eve->event;
	struct text *out = eve->out;

	open_event(out, eve->log, event->time_us);
	if (event->has_flow)
		json_put_number(out, "flow_id", event->flow_id);
	if (event->has_packet && eve->context->port_names)
		json_put_string(out, "in_iface",
				eve->context->port_names[packet_port_index(&event->decoded)]);
	json_put_string(out, "event_type", type);
	if (event->node)
		json_put_number(out, "policy_node", event->node);
	if (event->vlan[0] || event->vlan[1])
		put_vlans(out, event);
	if (event->ip_version)
		put_endpoints(eve);
	if (eve_log_has(eve->log, EVE_LOG, LOG_ETHERNET))
		eve_put_ether(eve);
	if (event->flowbits.len + event->flowints.len && eve_log_has(eve->log, EVE_LOG, LOG_METADATA))
		eve_put_flowvars(eve);
	if (event->transaction.service && !event->transaction.is_unnumbered)
		json_put_number(out, "tx_id", event->transaction.id);
	if (event->service || (event->is_unrecognised && !eve_is_native(eve)))
		json_put_string(out, "app_proto",
				event->service ? protocols[event->service]->name : "failed");
	for (unsigned direction = 0; direction < 2; direction++)
		if (event->history.sender[direction].other_service)
			json_put_string(out, direction == TO_SERVER ? "app_proto_ts" : "app_proto_tc",
					protocols[event->history.sender[direction].other_service]->name);
	if (event->history.first_service && event->history.first_service != event->service)
		json_put_string(out, "app_proto_orig", protocols[event->history.first_service]->name);
}

static void put_limit(const struct eve *eve)
{
	static const char *const actions[] = {
		[LIMIT_PASSED] = "passed", [LIMIT_PACED] = "paced", [LIMIT_BLOCKED] = "blocked"
	};
	const struct queued *event = eve->event;
	json_open(eve->out, "limit", '{');
	json_put_string(eve->out, "name", limit_table[event->limit].name);
	json_put_string(eve->out, "explanation", limit_table[event->limit].help);
	json_put_string(eve->out, "action", actions[event->limit_action]);
	if (event->unlogged)
		json_put_number(eve->out, "unlogged", event->unlogged);
	json_close(eve->out, '}');
}

/* What alerts, drops, limits and tagged packets end with. */
static void put_circumstances(const struct eve *eve)
{
	const struct queued *event = eve->event;
	if (event->has_flow)
		json_put_string(eve->out, "direction",
				event->direction == TO_SERVER ? "to_server" : "to_client");
	if (event->has_flow && eve_alert_shows(eve->log, ALERT_FLOW))
		eve_put_flow_so_far(eve);
	if (event->decoded.flags & PACKET_INNER)
		eve_put_tunnel(eve);
	eve_put_payload(eve);
	if (event->has_packet &&
	    (event->type == EVENT_TAGGED || eve_log_has(eve->log, EVE_ALERT, ALERT_PACKET)))
		eve_put_packet(eve, SIZE_MAX);
}

/* Each of these returns false if the log leaves the event out. */

static bool put_alert(const struct eve *eve)
{
	const struct transaction *transaction = &eve->event->transaction;
	begin(eve, "alert");
	eve_put_rule(eve);
	if (eve_log_has(eve->log, EVE_ALERT, ALERT_VERDICT))
		eve_put_verdict(eve);
	if (eve_alert_shows(eve->log, ALERT_TRANSACTION))
		record_write(eve->out, transaction->record, &eve->log->in_alerts[transaction->service]);
	put_circumstances(eve);
	return true;
}

static bool put_tagged(const struct eve *eve)
{
	begin(eve, "packet");
	put_circumstances(eve);
	return eve_log_has(eve->log, EVE_ALERT, ALERT_TAGGED);
}

static bool put_drop(const struct eve *eve)
{
	begin(eve, "drop");
	eve_put_drop(eve);
	if (eve->event->rule && eve_log_has(eve->log, EVE_DROP, DROP_ALERTS))
		eve_put_rule(eve);
	if (eve_log_has(eve->log, EVE_DROP, DROP_VERDICT))
		eve_put_verdict(eve);
	put_circumstances(eve);
	return !eve->context->is_repeated_drop ||
	       syntax_is(eve->log->options[EVE_DROP].text[DROP_FLOWS], "all");
}

static bool put_limit_event(const struct eve *eve)
{
	begin(eve, "limit");
	put_limit(eve);
	put_circumstances(eve);
	return true;
}

static bool put_anomaly(const struct eve *eve)
{
	static const char *const kinds[] = { [ANOMALY_APPLAYER] = "applayer",
					     [ANOMALY_DETECTION] = "applayer",
					     [ANOMALY_DECODE] = "decode",
					     [ANOMALY_STREAM] = "stream" };
	const struct queued *event = eve->event;
	const bool is_of_packet =
		event->anomaly_kind == ANOMALY_DECODE || event->anomaly_kind == ANOMALY_STREAM;

	begin(eve, "anomaly");
	json_open(eve->out, "anomaly", '{');
	if (!is_of_packet && event->service)
		json_put_string(eve->out, "app_proto", protocols[event->service]->name);
	json_put_string(eve->out, "type", kinds[event->anomaly_kind]);
	json_put_string(eve->out, "event", event->anomaly);
	if (!is_of_packet)
		json_put_string(eve->out, "layer",
				event->anomaly_kind == ANOMALY_DETECTION ? "proto_detect" : "proto_parser");
	json_close(eve->out, '}');
	if (is_of_packet && event->has_packet && eve_log_has(eve->log, EVE_ANOMALY, ANOMALY_PACKET_HEADER))
		eve_put_packet(eve, ANOMALY_HEADER_BYTES);
	return eve_log_anomalies(eve->log) & BIT(event->anomaly_kind);
}

static bool put_record(const struct eve *eve)
{
	const struct transaction *transaction = &eve->event->transaction;
	const struct record_type *type = protocols[transaction->service]->record;
	const struct record_options *options = &eve->log->options[EVE_RECORDS + transaction->service];
	const char *name = type->event_type ? type->event_type : type->name;

	if (eve->event->direction == TO_CLIENT && type->names_client && type->names_client(options)) {
		const struct queued reversed = queued_reversed(eve->event);
		begin(&(struct eve){ eve->out, &reversed, eve->log, eve->context }, name);
	} else {
		begin(eve, name);
	}
	return record_write(eve->out, transaction->record, options);
}

static bool put_file(const struct eve *eve)
{
	const struct transaction *transaction = &eve->event->transaction;
	begin(eve, "fileinfo");
	return record_write(eve->out, transaction->record, &eve->log->in_alerts[transaction->service]);
}

static bool put_flow(const struct eve *eve)
{
	begin(eve, "flow");
	eve_put_flow(eve);
	return true;
}

static bool put_netflow(const struct eve *eve)
{
	begin(eve, "netflow");
	eve_put_netflow(eve);
	return eve->event->flow_packets[eve->event->direction];
}

static void write_as(struct outlet *outlet, const struct eve *eve, bool (*put)(const struct eve *eve))
{
	const size_t start = eve->out->len;
	if (put(eve))
		close_event(outlet, eve->log, eve->context);
	else
		eve->out->len = start;
}

void eve_write(struct outlet *outlet, const struct queued *event, const struct eve_log *log,
	       const struct format_context *context)
{
	static const struct {
		enum eve_type type;
		bool (*put)(const struct eve *eve);
	} kinds[] = {
		[EVENT_ALERT] = { EVE_ALERT, put_alert },     [EVENT_TAGGED] = { EVE_ALERT, put_tagged },
		[EVENT_DROP] = { EVE_DROP, put_drop },	      [EVENT_LIMIT] = { EVE_LIMIT, put_limit_event },
		[EVENT_FLOW] = { EVE_FLOW, put_flow },	      [EVENT_ANOMALY] = { EVE_ANOMALY, put_anomaly },
		[EVENT_RECORD] = { EVE_RECORDS, put_record }, [EVENT_FILE] = { EVE_FILES, put_file },
	};
	const struct eve eve = { &outlet->pending, event, log, context };

	if (log->writes[kinds[event->type].type +
			(event->type == EVENT_RECORD ? event->transaction.service : 0)])
		write_as(outlet, &eve, kinds[event->type].put);
	if (event->type == EVENT_FLOW && log->writes[EVE_NETFLOW]) {
		const struct queued reversed = queued_reversed(event);
		write_as(outlet, &eve, put_netflow);
		write_as(outlet, &(struct eve){ eve.out, &reversed, log, context }, put_netflow);
	}
}

void eve_write_stats(struct outlet *outlet, const struct stats *stats, const struct eve_log *log,
		     const struct format_context *context)
{
	if (!log->writes[EVE_STATS])
		return;
	open_event(&outlet->pending, log, stats->time_us);
	json_put_string(&outlet->pending, "event_type", "stats");
	stats_format(&outlet->pending, stats,
		     (eve_log_has(log, EVE_LOG, LOG_NATIVE) ? STATS_NATIVE : STATS_SURICATA) |
			     (eve_log_has(log, EVE_STATS, STATS_NULL_VALUES) ? STATS_ZEROS : 0));
	close_event(outlet, log, context);
}
