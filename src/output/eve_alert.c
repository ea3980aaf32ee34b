/* What an EVE event says of a rule's match. */
#include <arpa/inet.h>
#include <ctype.h>

#include "output/eve_parts.h"
#include "protocol/text.h"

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

static void put_party(const struct eve *eve, const char *key, bool is_source)
{
	const struct queued *event = eve->event;
	json_open(eve->out, key, '{');
	eve_put_address(eve, "ip", is_source ? event->source : event->destination, event->ip_version);
	if (event->has_ports)
		json_put_number(eve->out, "port", is_source ? event->source_port : event->destination_port);
	json_close(eve->out, '}');
}

/* An item may be `192.0.2.1:80` or `[2001:db8::1]:80`. */
static unsigned read_address(struct span item, address_t *address)
{
	char text[INET6_ADDRSTRLEN] = "";
	uint8_t bytes[sizeof(struct in6_addr)];

	if (span_starts(item, SPAN("[")) && span_take(&item, 1))
		item = span_take_until(&item, ']');
	else if (text_find(item, '.') < text_find(item, ':'))
		item = span_take_until(&item, ':');
	if (item.len < sizeof text)
		put_span((uint8_t *)text, item);
	const unsigned version = inet_pton(AF_INET, text, bytes)    ? 4
				 : inet_pton(AF_INET6, text, bytes) ? 6
								    : 0;
	if (version)
		*address = address_load(bytes, version);
	return version;
}

/* A reverse proxy adds its client last. A forward one's is the first. */
unsigned eve_proxied_client(const struct eve *eve, address_t *address)
{
	if (!eve_log_has(eve->log, EVE_LOG, LOG_XFF))
		return 0;
	struct span list = record_proxy_clients(eve->event->transaction.record);
	struct span item = span_take_until(&list, ',');
	while (list.len && syntax_is(eve->log->options[EVE_LOG].text[LOG_XFF_DEPLOYMENT], "reverse"))
		item = span_take_until(&list, ',');
	return read_address(text_trim(item), address);
}

void eve_put_rule(const struct eve *eve)
{
	const struct queued *event = eve->event;
	const struct rule *rule = event->rule;
	struct text *out = eve->out;
	address_t client;
	const unsigned client_version = eve_proxied_client(eve, &client);

	json_open(out, "alert", '{');
	json_put_string(out, "action", event->verdict == EVENT_BLOCKED ? "blocked" : "allowed");
	if (event->verdict == EVENT_WOULD_BLOCK && eve_is_native(eve))
		json_put_bool(out, "would_block", true);
	json_put_number(out, "gid", rule->gid);
	json_put_number(out, "signature_id", rule->sid);
	json_put_number(out, "rev", rule->rev);
	json_put_string(out, "signature", rule->message);
	json_put_string(out, "category", rule->category);
	json_put_number(out, "severity", rule->priority);
	if (rule->target) {
		const bool source_is_target = rule->target == 1;
		put_party(eve, "source", !source_is_target);
		put_party(eve, "target", source_is_target);
	}
	if (rule->metadata_count && eve_alert_shows(eve->log, ALERT_RULE_METADATA))
		put_metadata(out, rule);
	if (event->transaction.context.len) {
		json_open(out, "context", '{');
		record_write(out, event->transaction.context, NULL);
		json_close(out, '}');
	}
	if (eve_log_has(eve->log, EVE_ALERT, ALERT_RULE_TEXT))
		json_put_string(out, "rule", rule->text);
	if (client_version && syntax_is(eve->log->options[EVE_LOG].text[LOG_XFF_MODE], "extra-data"))
		json_put_address(out, "xff", client, client_version);
	json_close(out, '}');
}

void eve_put_verdict(const struct eve *eve)
{
	const struct queued *event = eve->event;
	const unsigned rejects = event->decoded.flags & (PACKET_REJECT | PACKET_REJECT_PEER);
	const bool is_passed = event->rule && event->rule->action == ACTION_PASS;
	const bool is_from_client = (event->direction == TO_SERVER) != event->packet_is_reversed;
	struct text *out = eve->out;

	json_open(out, "verdict", '{');
	json_put_string(out, "action",
			event->decoded.drop && eve->context->is_inline ? "drop"
			: is_passed				       ? "pass"
								       : "alert");
	if (rejects) {
		json_put_string(out, "reject-target",
				rejects == (PACKET_REJECT | PACKET_REJECT_PEER) ? "both"
				: (rejects == PACKET_REJECT) == is_from_client	? "to_client"
										: "to_server");
		json_open(out, "reject", '[');
		json_put_string(out, NULL, event->ip_proto == IPPROTO_TCP ? "tcp-reset" : "icmp-prohib");
		json_close(out, ']');
	}
	json_close(out, '}');
}

void eve_put_payload(const struct eve *eve)
{
	const struct eve_log *log = eve->log;
	struct span stream = eve->event->stream;
	if (!eve_log_has(log, EVE_ALERT, ALERT_PAYLOAD) && !eve_log_has(log, EVE_ALERT, ALERT_PRINTABLE) &&
	    !eve_log_has(log, EVE_ALERT, ALERT_PAYLOAD_LENGTH))
		return;
	span_take(&stream, stream.len - min_u64(stream.len, eve_log_stream_bytes(log)));
	const struct span payload = stream.len ? stream : eve->event->payload;

	if (eve_log_has(log, EVE_ALERT, ALERT_PAYLOAD) && payload.len)
		json_put_base64(eve->out, "payload", payload);
	if (eve_log_has(log, EVE_ALERT, ALERT_PRINTABLE) && payload.len) {
		uint8_t *printable = eve->context->record_room;
		for (size_t i = 0; i < payload.len; i++) {
			const uint8_t c = payload.data[i];
			printable[i] = isprint(c) || c == '\r' || c == '\n' ? c : '.';
		}
		json_put_bytes(eve->out, "payload_printable", (struct span){ printable, payload.len });
	}
	if (eve_log_has(log, EVE_ALERT, ALERT_PAYLOAD_LENGTH))
		json_put_number(eve->out, "payload_length", payload.len);
	json_put_number(eve->out, "stream", stream.len > 0);
}
