/* Suricata's EVE: one JSON object a line. */
#include <stdlib.h>

#include "output/format.h"
#include "output/json.h"
#include "weir/link.h"

static void put_time(struct text *text, const char *key, uint64_t time_us)
{
	json_open(text, key, '"');
	text_time(text, time_us, "%Y-%m-%dT%H:%M:%S.", "%z");
	json_close(text, '"');
}

static void put_address(struct text *text, const char *key, address_t address, unsigned ip_version)
{
	json_open(text, key, '"');
	text_address(text, address, ip_version);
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
	put_address(text, "src_ip", record->source, record->ip_version);
	put_address(text, "dest_ip", record->destination, record->ip_version);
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
	return strcmp(rule->metadata[a].key, rule->metadata[b].key) == 0;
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
		json_open(text, rule->metadata[i].key, '[');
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
	put_address(text, "ip", is_source ? record->source : record->destination, record->ip_version);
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
		json_put_true(text, "would_block");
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

static int compare_keys(const void *a, const void *b)
{
	return strcmp(((const struct event_value *)a)->key, ((const struct event_value *)b)->key);
}

static void close_objects(struct text *text, const char *path)
{
	for (; (path = strchr(path, '.')); path++)
		json_close(text, '}');
}

/* Leaves the objects of the dotted path `from`, enters those of `to`, and returns its last name. */
static const char *change_object(struct text *text, const char *from, const char *to)
{
	size_t shared = 0;
	for (size_t i = 0; from[i] && from[i] == to[i]; i++)
		if (from[i] == '.')
			shared = i + 1;
	close_objects(text, from + shared);
	to += shared;
	for (const char *dot; (dot = strchr(to, '.')); to = dot + 1) {
		json_key(text, (struct span){ (const uint8_t *)to, (size_t)(dot - to) });
		json_open(text, NULL, '{');
	}
	return to;
}

/* The protocol's fields. Sorting brings together the keys of one object, such as "tls.ja3.hash". */
static void put_values(struct text *text, const struct record *record)
{
	struct event_value values[EVENT_VALUES_MOST];
	memcpy(values, record->values, record->value_count * sizeof *values);
	qsort(values, record->value_count, sizeof *values, compare_keys);
	const char *previous = "";
	for (const struct event_value *value = values; value < values + record->value_count; value++) {
		if (strcmp(previous, value->key) == 0)
			continue;
		const char *name = change_object(text, previous, value->key);
		if (value->is_number)
			json_put_number(text, name, load_le64(value->bytes.data));
		else
			json_put_bytes(text, name, value->bytes);
		previous = value->key;
	}
	close_objects(text, previous);
}

static void put_flow(struct text *text, const struct record *record)
{
	if (record->service)
		json_put_string(text, "app_proto", protocols[record->service]->name);
	json_put_string(text, "direction", record->direction == TO_SERVER ? "to_server" : "to_client");
	json_open(text, "flow", '{');
	json_put_number(text, "pkts_toserver", record->flow_packets[TO_SERVER]);
	json_put_number(text, "pkts_toclient", record->flow_packets[TO_CLIENT]);
	json_put_number(text, "bytes_toserver", record->flow_bytes[TO_SERVER]);
	json_put_number(text, "bytes_toclient", record->flow_bytes[TO_CLIENT]);
	put_time(text, "start", record->flow_start_us);
	json_close(text, '}');
}

static void put_packet(struct text *text, const struct record *record)
{
	put_base64(text, "packet", record->packet);
	json_open(text, "packet_info", '{');
	json_put_number(text, "linktype", link_formats[link_format_of(record->link)].file_type);
	json_close(text, '}');
}

void eve_format(struct text *text, const struct record *record, const struct format_context *context)
{
	json_open(text, NULL, '{');
	put_time(text, "timestamp", record->time_us);
	if (record->has_flow)
		json_put_number(text, "flow_id", record->flow_id);
	if (record->has_packet && context->port_names)
		json_put_string(text, "in_iface", context->port_names[record->port]);
	json_put_string(text, "event_type", record->type == EVENT_ALERT ? "alert" : "packet");
	if (record->node)
		json_put_number(text, "policy_node", record->node);
	if (record->vlan[0] || record->vlan[1])
		put_vlans(text, record);
	if (record->ip_version)
		put_endpoints(text, record, context->settings);
	if (record->type == EVENT_ALERT)
		put_alert(text, record, context->settings);
	put_values(text, record);
	if (record->has_flow)
		put_flow(text, record);
	if (record->payload.len)
		put_base64(text, "payload", record->payload);
	if (record->packet.len)
		put_packet(text, record);
	json_put_string(text, "host", context->host);
	text_put(text, "}\n");
}
