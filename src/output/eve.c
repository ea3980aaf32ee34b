/* Suricata's EVE: one JSON object a line. */
#include <endian.h>

#include "output/format.h"
#include "output/json.h"
#include "port/link.h"

enum { MICROSECONDS = 1000000 };

static void put_time(struct text *text, const char *key, uint64_t time_us)
{
	json_open(text, key, '"');
	text_time(text, time_us, "%Y-%m-%dT%H:%M:%S.", "%z");
	json_close(text, '"');
}

static void put_base64(struct text *text, const char *key, struct span bytes)
{
	json_open(text, key, '"');
	text_base64(text, bytes);
	json_close(text, '"');
}

static void put_vlans(struct text *text, const struct record *record)
{
	json_open(text, "vlan", '[');
	json_put_number(text, NULL, record->vlan[0]);
	if (record->vlan[1])
		json_put_number(text, NULL, record->vlan[1]);
	json_close(text, ']');
}

static void put_endpoints(struct text *text, const struct record *record, const struct settings *settings)
{
	json_put_address(text, "src_ip", record->source, record->ip_version);
	json_put_address(text, "dest_ip", record->destination, record->ip_version);
	if (record->has_ports) {
		json_put_number(text, "src_port", record->source_port);
		json_put_number(text, "dest_port", record->destination_port);
	}
	json_open(text, "proto", '"');
	text_protocol(text, record->ip_proto);
	json_close(text, '"');
	if (record->has_icmp) {
		json_put_number(text, "icmp_type", record->icmp_type);
		json_put_number(text, "icmp_code", record->icmp_code);
	}
	if (settings->output_community_id) {
		json_open(text, "community_id", '"');
		community_id_format(text, record, (uint16_t)settings->output_community_seed);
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

static void put_party(struct text *text, const char *key, const struct record *record, bool is_source)
{
	json_open(text, key, '{');
	json_put_address(text, "ip", is_source ? record->source : record->destination, record->ip_version);
	if (record->has_ports)
		json_put_number(text, "port", is_source ? record->source_port : record->destination_port);
	json_close(text, '}');
}

static void put_alert(struct text *text, const struct record *record, const struct settings *settings)
{
	const struct rule *rule = record->rule;
	json_open(text, "alert", '{');
	json_put_string(text, "action", record->verdict == EVENT_BLOCKED ? "blocked" : "allowed");
	if (record->verdict == EVENT_WOULD_BLOCK)
		json_put_bool(text, "would_block", true);
	json_put_number(text, "gid", rule->gid);
	json_put_number(text, "signature_id", rule->sid);
	json_put_number(text, "rev", rule->rev);
	json_put_string(text, "signature", rule->message);
	json_put_string(text, "category", rule->category);
	json_put_number(text, "severity", rule->priority);
	if (rule->target) {
		bool source_is_target = rule->target == 1;
		put_party(text, "source", record, !source_is_target);
		put_party(text, "target", record, source_is_target);
	}
	if (rule->metadata_count)
		put_metadata(text, rule);
	if (settings->output_rule)
		json_put_string(text, "rule", rule->text);
	json_close(text, '}');
}

static void put_drop(struct text *text, const struct record *record)
{
	static const char *const reasons[DROP_REASONS][2] = {
#define DROP(id, help) [DROP_##id] = { #id, help },
#include "base/drops.def"
#undef DROP
	};
	json_open(text, "drop", '{');
	json_put_string(text, "reason", reasons[record->drop][0]);
	json_put_string(text, "explanation", reasons[record->drop][1]);
	json_put_number(text, "len", record->packet_len);
	if (record->unlogged)
		json_put_number(text, "unlogged", record->unlogged);
	json_close(text, '}');
}

static void put_limit(struct text *text, const struct record *record)
{
	static const char *const actions[] = {
		[LIMIT_PASSED] = "passed", [LIMIT_PACED] = "paced", [LIMIT_BLOCKED] = "blocked"
	};
	json_open(text, "limit", '{');
	json_put_string(text, "name", limit_table[record->limit].name);
	json_put_string(text, "explanation", limit_table[record->limit].help);
	json_put_string(text, "action", actions[record->limit_action]);
	if (record->unlogged)
		json_put_number(text, "unlogged", record->unlogged);
	json_close(text, '}');
}

static void put_values(struct text *text, const struct record *record)
{
	struct event_value values[MAX_EVENT_VALUES];
	memcpy(values, record->values, record->value_count * sizeof *values);
	values_format(text, values, record->value_count);
}

static void put_flow_end(struct text *text, const struct record *record)
{
	put_time(text, "end", record->time_us);
	json_put_number(text, "age", (record->time_us - record->flow_start_us) / MICROSECONDS);
	json_put_string(text, "state", record->flow_state);
	json_put_bool(text, "alerted", record->flow_flags & FLOW_ALERTED);
	if (record->flow_flags & (FLOW_BLOCKED | FLOW_PASSED))
		json_put_string(text, "action", record->flow_flags & FLOW_BLOCKED ? "drop" : "pass");
	if (record->verdict == EVENT_WOULD_BLOCK)
		json_put_bool(text, "would_block", true);
}

static void put_flow(struct text *text, const struct record *record)
{
	if (record->type != EVENT_FLOW)
		json_put_string(text, "direction",
				record->direction == TO_SERVER ? "to_server" : "to_client");
	json_open(text, "flow", '{');
	json_put_number(text, "pkts_toserver", record->flow_packets[TO_SERVER]);
	json_put_number(text, "pkts_toclient", record->flow_packets[TO_CLIENT]);
	json_put_number(text, "bytes_toserver", record->flow_bytes[TO_SERVER]);
	json_put_number(text, "bytes_toclient", record->flow_bytes[TO_CLIENT]);
	put_time(text, "start", record->flow_start_us);
	if (record->type == EVENT_FLOW)
		put_flow_end(text, record);
	json_close(text, '}');
}

static void put_packet(struct text *text, const struct record *record)
{
	put_base64(text, "packet", record->packet);
	json_open(text, "packet_info", '{');
	json_put_number(text, "linktype", link_formats[link_format_of(record->link)].file_type);
	json_close(text, '}');
}

static void put_common(struct text *text, const struct record *record, const struct format_context *context)
{
	static const char *const types[] = {
		[EVENT_ALERT] = "alert", [EVENT_TAGGED] = "packet", [EVENT_DROP] = "drop",
		[EVENT_FLOW] = "flow",	 [EVENT_HTTP] = "http",	    [EVENT_DNS] = "dns",
		[EVENT_TLS] = "tls",	 [EVENT_LIMIT] = "limit",
	};
	put_time(text, "timestamp", record->time_us);
	if (record->has_flow)
		json_put_number(text, "flow_id", record->flow_id);
	if (record->has_packet && context->port_names)
		json_put_string(text, "in_iface", context->port_names[record->port]);
	json_put_string(text, "event_type", types[record->type]);
	if (record->node)
		json_put_number(text, "policy_node", record->node);
	if (record->vlan[0] || record->vlan[1])
		put_vlans(text, record);
	if (record->ip_version)
		put_endpoints(text, record, context->settings);
	if (record->service)
		json_put_string(text, "app_proto", protocols[record->service]->name);
}

static void end_event(struct text *text, const struct format_context *context)
{
	json_put_string(text, "host", context->host);
	text_put(text, "}\n");
}

void eve_format(struct text *text, const struct record *record, struct format_context *context)
{
	if (record->type == EVENT_FLOW && !context->settings->output_flow)
		return;
	json_open(text, NULL, '{');
	put_common(text, record, context);
	if (record->type == EVENT_DROP)
		put_drop(text, record);
	if (record->type == EVENT_LIMIT)
		put_limit(text, record);
	if (record->rule && record->type != EVENT_TAGGED)
		put_alert(text, record, context->settings);
	if (record->type == EVENT_DNS)
		dns_format(text, record);
	else
		put_values(text, record);
	if (record->has_flow && !event_is_message(record->type))
		put_flow(text, record);
	if (record->payload.len && record->type != EVENT_DNS)
		put_base64(text, "payload", record->payload);
	if (record->packet.len && (context->settings->output_packet || record->type == EVENT_TAGGED))
		put_packet(text, record);
	end_event(text, context);
}

void eve_format_stats(struct text *text, const struct stats *stats, const struct format_context *context)
{
	uint64_t numbers[COUNTERS];
	struct event_value values[COUNTERS];
	for (enum counter id = 0; id < COUNTERS; id++) {
		numbers[id] = htole64(stats->counters.value[id]);
		values[id] = (struct event_value){ counter_table[id].name,
						   { (const uint8_t *)&numbers[id], sizeof *numbers },
						   .is_number = true };
	}
	json_open(text, NULL, '{');
	put_time(text, "timestamp", stats->time_us);
	json_put_string(text, "event_type", "stats");
	json_open(text, "stats", '{');
	json_put_number(text, "uptime", stats->uptime_s);
	values_format(text, values, COUNTERS);
	json_close(text, '}');
	end_event(text, context);
}
