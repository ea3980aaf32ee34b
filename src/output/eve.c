/* Suricata's EVE: one JSON object a line. */
#include <stdlib.h>

#include "base/json.h"
#include "output/format.h"
#include "port/link.h"

enum { MICROSECONDS = 1000000 };

static void put_time(struct text *text, const char *key, uint64_t time_us)
{
	json_open(text, key, '"');
	text_time(text, time_us, "%Y-%m-%dT%H:%M:%S.", "%z");
	json_close(text, '"');
}

static void put_vlans(struct text *text, const struct queued *event)
{
	json_open(text, "vlan", '[');
	json_put_number(text, NULL, event->vlan[0]);
	if (event->vlan[1])
		json_put_number(text, NULL, event->vlan[1]);
	json_close(text, ']');
}

static void put_endpoints(struct text *text, const struct queued *event, const struct eve_log *log)
{
	json_put_address(text, "src_ip", event->source, event->ip_version);
	json_put_address(text, "dest_ip", event->destination, event->ip_version);
	if (event->has_ports) {
		json_put_number(text, "src_port", event->source_port);
		json_put_number(text, "dest_port", event->destination_port);
	}
	json_open(text, "proto", '"');
	text_protocol(text, event->ip_proto);
	json_close(text, '"');
	if (event->has_icmp) {
		json_put_number(text, "icmp_type", event->icmp_type);
		json_put_number(text, "icmp_code", event->icmp_code);
	}
	if (eve_log_has(log, EVE_LOG, LOG_COMMUNITY_ID)) {
		json_open(text, "community_id", '"');
		community_id_format(
			text, event,
			(uint16_t)strtoul(log->options[EVE_LOG].text[LOG_COMMUNITY_SEED], NULL, 10));
		json_close(text, '"');
	}
}

static bool same_key(const struct rule *rule, size_t a, size_t b)
{
	const char *first = rule->metadata[a].key, *second = rule->metadata[b].key;
	return a == b || (*first == *second && strcmp(first, second) == 0);
}

/* Each key appears once, with an array of all its values. */
static void put_metadata(struct text *text, const struct rule *rule)
{
	json_open(text, "metadata", '{');
	for (size_t i = 0; i < rule->metadata_count; i++) {
		size_t first = 0;
		while (!same_key(rule, first, i))
			first++;
		if (first < i)
			continue;
		json_key(text, span_of(rule->metadata[i].key));
		json_open(text, NULL, '[');
		for (size_t j = i; j < rule->metadata_count; j++)
			if (same_key(rule, i, j))
				json_put_string(text, NULL, rule->metadata[j].value);
		json_close(text, ']');
	}
	json_close(text, '}');
}

static void put_party(struct text *text, const char *key, const struct queued *event, bool is_source)
{
	json_open(text, key, '{');
	json_put_address(text, "ip", is_source ? event->source : event->destination, event->ip_version);
	if (event->has_ports)
		json_put_number(text, "port", is_source ? event->source_port : event->destination_port);
	json_close(text, '}');
}

static void put_alert(struct text *text, const struct queued *event, const struct eve_log *log)
{
	const struct rule *rule = event->rule;
	json_open(text, "alert", '{');
	json_put_string(text, "action", event->verdict == EVENT_BLOCKED ? "blocked" : "allowed");
	if (event->verdict == EVENT_WOULD_BLOCK)
		json_put_bool(text, "would_block", true);
	json_put_number(text, "gid", rule->gid);
	json_put_number(text, "signature_id", rule->sid);
	json_put_number(text, "rev", rule->rev);
	json_put_string(text, "signature", rule->message);
	json_put_string(text, "category", rule->category);
	json_put_number(text, "severity", rule->priority);
	if (rule->target) {
		bool source_is_target = rule->target == 1;
		put_party(text, "source", event, !source_is_target);
		put_party(text, "target", event, source_is_target);
	}
	if (event->transaction.context.len) {
		json_open(text, "context", '{');
		record_write(text, event->transaction.context, NULL);
		json_close(text, '}');
	}
	if (rule->metadata_count)
		put_metadata(text, rule);
	if (eve_log_has(log, EVE_ALERT, ALERT_RULE_TEXT))
		json_put_string(text, "rule", rule->text);
	json_close(text, '}');
}

static void put_drop(struct text *text, const struct queued *event)
{
	static const char *const reasons[DROP_REASONS][2] = {
#define DROP(id, help) [DROP_##id] = { #id, help },
#include "base/drops.def"
#undef DROP
	};
	json_open(text, "drop", '{');
	json_put_string(text, "reason", reasons[event->drop][0]);
	json_put_string(text, "explanation", reasons[event->drop][1]);
	json_put_number(text, "len", event->packet_len);
	if (event->unlogged)
		json_put_number(text, "unlogged", event->unlogged);
	json_close(text, '}');
}

static void put_limit(struct text *text, const struct queued *event)
{
	static const char *const actions[] = {
		[LIMIT_PASSED] = "passed", [LIMIT_PACED] = "paced", [LIMIT_BLOCKED] = "blocked"
	};
	json_open(text, "limit", '{');
	json_put_string(text, "name", limit_table[event->limit].name);
	json_put_string(text, "explanation", limit_table[event->limit].help);
	json_put_string(text, "action", actions[event->limit_action]);
	if (event->unlogged)
		json_put_number(text, "unlogged", event->unlogged);
	json_close(text, '}');
}

static void put_anomaly(struct text *text, const struct queued *event)
{
	json_open(text, "anomaly", '{');
	json_put_string(text, "app_proto", protocols[event->transaction.service]->name);
	json_put_string(text, "type", "applayer");
	json_put_string(text, "event", event->anomaly);
	json_put_string(text, "layer", "proto_parser");
	json_close(text, '}');
}

static void put_flow_end(struct text *text, const struct queued *event)
{
	put_time(text, "end", event->time_us);
	json_put_number(text, "age", (event->time_us - event->flow_start_us) / MICROSECONDS);
	json_put_string(text, "state", event->flow_state);
	json_put_bool(text, "alerted", event->flow_flags & FLOW_ALERTED);
	if (event->flow_flags & (FLOW_BLOCKED | FLOW_PASSED))
		json_put_string(text, "action", event->flow_flags & FLOW_BLOCKED ? "drop" : "pass");
	if (event->verdict == EVENT_WOULD_BLOCK)
		json_put_bool(text, "would_block", true);
}

static void put_flow(struct text *text, const struct queued *event)
{
	if (event->type != EVENT_FLOW)
		json_put_string(text, "direction", event->direction == TO_SERVER ? "to_server" : "to_client");
	json_open(text, "flow", '{');
	json_put_number(text, "pkts_toserver", event->flow_packets[TO_SERVER]);
	json_put_number(text, "pkts_toclient", event->flow_packets[TO_CLIENT]);
	json_put_number(text, "bytes_toserver", event->flow_bytes[TO_SERVER]);
	json_put_number(text, "bytes_toclient", event->flow_bytes[TO_CLIENT]);
	put_time(text, "start", event->flow_start_us);
	if (event->type == EVENT_FLOW)
		put_flow_end(text, event);
	json_close(text, '}');
}

static void put_packet(struct text *text, const struct queued *event)
{
	json_put_base64(text, "packet", event->packet);
	json_open(text, "packet_info", '{');
	json_put_number(text, "linktype", link_formats[link_format_of(event->link)].file_type);
	json_close(text, '}');
}

static enum eve_type type_of(const struct queued *event)
{
	static const enum eve_type types[] = {
		[EVENT_ALERT] = EVE_ALERT, [EVENT_TAGGED] = EVE_ALERT, [EVENT_DROP] = EVE_DROP,
		[EVENT_LIMIT] = EVE_LIMIT, [EVENT_FLOW] = EVE_FLOW,    [EVENT_ANOMALY] = EVE_ANOMALY,
	};
	return event->type == EVENT_RECORD ? EVE_RECORDS + (enum eve_type)event->transaction.service
					   : types[event->type];
}

static void put_common(struct text *text, const struct queued *event, const struct eve_log *log,
		       const struct format_context *context)
{
	const struct record_type *type = eve_type_of(type_of(event));
	put_time(text, "timestamp", event->time_us);
	if (event->has_flow)
		json_put_number(text, "flow_id", event->flow_id);
	if (event->has_packet && context->port_names)
		json_put_string(text, "in_iface", context->port_names[event->port]);
	json_put_string(text, "event_type",
			event->type == EVENT_TAGGED ? "packet"
			: type->event_type	    ? type->event_type
						    : type->name);
	if (event->node)
		json_put_number(text, "policy_node", event->node);
	if (event->vlan[0] || event->vlan[1])
		put_vlans(text, event);
	if (event->ip_version)
		put_endpoints(text, event, log);
	if (event->service)
		json_put_string(text, "app_proto", protocols[event->service]->name);
}

static void end_event(struct text *text, const struct format_context *context)
{
	json_put_string(text, "host", context->host);
	text_put(text, "}\n");
}

void eve_format(struct text *text, const struct queued *event, const struct eve_log *log,
		const struct format_context *context)
{
	const enum eve_type type = type_of(event);
	const size_t start = text->len;
	if (!log->writes[type] || (event->type == EVENT_TAGGED && !eve_log_has(log, EVE_ALERT, ALERT_TAGGED)))
		return;
	json_open(text, NULL, '{');
	put_common(text, event, log, context);
	if (event->type == EVENT_DROP)
		put_drop(text, event);
	if (event->type == EVENT_LIMIT)
		put_limit(text, event);
	if (event->type == EVENT_ANOMALY)
		put_anomaly(text, event);
	if (event->rule && event->type != EVENT_TAGGED)
		put_alert(text, event, log);
	const struct record_options *options = event->type == EVENT_RECORD
						       ? &log->options[type]
						       : &log->in_alerts[event->transaction.service];
	if (!record_write(text, event->transaction.record, options)) {
		text->len = start;
		return;
	}
	if (event->has_flow && event->type != EVENT_RECORD && event->type != EVENT_ANOMALY)
		put_flow(text, event);
	if (event->payload.len && eve_log_has(log, EVE_ALERT, ALERT_PAYLOAD))
		json_put_base64(text, "payload", event->payload);
	if (event->packet.len && (eve_log_has(log, EVE_ALERT, ALERT_PACKET) || event->type == EVENT_TAGGED))
		put_packet(text, event);
	end_event(text, context);
}

void eve_format_stats(struct text *text, const struct stats *stats, const struct eve_log *log,
		      const struct format_context *context)
{
	if (!log->writes[EVE_STATS])
		return;
	json_open(text, NULL, '{');
	put_time(text, "timestamp", stats->time_us);
	json_put_string(text, "event_type", "stats");
	stats_format(text, stats);
	end_event(text, context);
}
