/* Values that many kinds of EVE event have. */
#include "keywords/state_names.h"
#include "output/eve_parts.h"

#define TRAFFIC_ID SPAN("traffic/id/")
#define TRAFFIC_LABEL SPAN("traffic/label/")

void eve_put_time(struct text *out, const char *key, uint64_t time_us)
{
	json_open(out, key, '"');
	text_time(out, time_us, "%Y-%m-%dT%H:%M:%S.", "%z");
	json_close(out, '"');
}

void eve_put_address(const struct eve *eve, const char *key, address_t address, unsigned ip_version)
{
	enum { GROUPS = 8, GROUP_BITS = 16, GROUP_DIGITS = 4 };
	if (ip_version == 4 || eve_log_has(eve->log, EVE_LOG, LOG_SHORT_IPV6)) {
		json_put_address(eve->out, key, address, ip_version);
		return;
	}
	json_open(eve->out, key, '"');
	for (unsigned group = GROUPS; group--;) {
		text_hex_number(eve->out, (uint16_t)(address >> group * GROUP_BITS), GROUP_DIGITS);
		json_close(eve->out, group ? ':' : '"');
	}
}

void eve_put_protocol(struct text *out, uint8_t ip_proto)
{
	json_open(out, "proto", '"');
	text_protocol(out, ip_proto);
	json_close(out, '"');
}

void eve_put_ends(const struct eve *eve, const struct queued *event)
{
	eve_put_address(eve, "src_ip", event->source, event->ip_version);
	if (event->has_ports)
		json_put_number(eve->out, "src_port", event->source_port);
	eve_put_address(eve, "dest_ip", event->destination, event->ip_version);
	if (event->has_ports)
		json_put_number(eve->out, "dest_port", event->destination_port);
}

static void put_mac(struct text *out, const char *key, const uint8_t *mac, bool is_listed)
{
	json_key(out, span_of(key));
	if (is_listed)
		json_open(out, NULL, '[');
	as_colon_hex(out, (struct span){ mac, MAC_BYTES });
	if (is_listed)
		json_close(out, ']');
}

void eve_put_ether(const struct eve *eve)
{
	const struct queued *event = eve->event;
	const uint8_t *macs = event->has_packet ? packet_macs(&event->decoded) : NULL;

	if (!macs && !event->history.has_macs)
		return;
	json_open(eve->out, "ether", '{');
	if (macs) {
		put_mac(eve->out, "src_mac", macs + (event->packet_is_reversed ? 0 : MAC_BYTES), false);
		put_mac(eve->out, "dest_mac", macs + (event->packet_is_reversed ? MAC_BYTES : 0), false);
	} else {
		const bool is_listed = event->type == EVENT_FLOW;
		put_mac(eve->out, is_listed ? "src_macs" : "src_mac", event->history.mac[event->direction],
			is_listed);
		put_mac(eve->out, is_listed ? "dest_macs" : "dest_mac", event->history.mac[!event->direction],
			is_listed);
	}
	json_close(eve->out, '}');
}

/* Adds to `record` the flowbits whose names have the prefix, or with none, those that have neither. */
static void add_flowbits(struct record *record, const char *key, struct span ids, struct span prefix)
{
	for (const uint8_t *id; (id = span_take(&ids, sizeof(uint32_t)));) {
		const char *known = state_name(load_le32(id));
		struct span name = span_of(known ? known : "");
		if (known &&
		    (prefix.len ? span_starts(name, prefix) && span_take(&name, prefix.len)
				: !span_starts(name, TRAFFIC_ID) && !span_starts(name, TRAFFIC_LABEL)))
			record_text(record, key, name);
	}
}

static bool write_flowints(struct text *out, const struct span *parts, const struct record_options *options)
{
	struct span pairs = parts[0];
	for (const uint8_t *pair; (pair = span_take(&pairs, 2 * sizeof(uint32_t)));) {
		const char *name = state_name(load_le32(pair));
		if (!name)
			continue;
		json_key(out, span_of(name));
		json_put_number(out, NULL, load_le32(pair + sizeof(uint32_t)));
	}
	return true;
}

void eve_put_flowvars(const struct eve *eve)
{
	const struct queued *event = eve->event;
	struct record record = { eve->context->record_room, .room = MAX_RECORD_BYTES };

	add_flowbits(&record, "traffic.id[]", event->flowbits, TRAFFIC_ID);
	add_flowbits(&record, "traffic.label[]", event->flowbits, TRAFFIC_LABEL);
	add_flowbits(&record, "metadata.flowbits[]", event->flowbits, SPAN(""));
	if (event->flowints.len) {
		record_open(&record, "metadata.flowints");
		record_defer(&record, write_flowints, &event->flowints, 1);
	}
	record_write(eve->out, record_span(&record), NULL);
}
