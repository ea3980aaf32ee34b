#include "detect/rig.h"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "base/heap.h"
#include "decode/decode.h"
#include "rules/load.h"

static void on_event(struct event_sink *sink, const struct event *event)
{
	assert_in_range(event->rule->sid, 1, MAX_RIG_SIDS - 1);
	CONTAINER_OF(sink, struct rig, sink)->alerts[event->rule->sid] += event->type == EVENT_ALERT;
}

static void on_refusal(void *user, const char *text)
{
	fail_msg("%s", text);
}

struct rig *rig_create(const char *rules, const struct settings *settings)
{
	struct rig *rig = heap_zalloc(1, sizeof *rig);
	struct error error;
	struct rule_loader *loader = rule_loader_create(on_refusal, NULL);
	rule_loader_text(loader, "test.rules", (struct span){ (const uint8_t *)rules, strlen(rules) });
	rig->settings = *settings;
	rig->sink.emit = on_event;
	rig->ruleset = ruleset_compile(rule_loader_finish(loader), settings, &error);
	assert_non_null(rig->ruleset);
	rig->arena = arena_create(arena_size_for(settings));
	rig->shared = match_shared_create(&rig->settings);
	rig->engine =
		engine_create(&(struct engine_config){ &rig->settings, rig->ruleset, rig->shared, rig->arena,
						       &rig->counters, &rig->sink, .is_inline = true });
	assert_non_null(rig->engine);
	return rig;
}

void rig_destroy(struct rig *rig)
{
	engine_destroy(rig->engine);
	assert_int_equal(arena_used(rig->arena), 0);
	arena_destroy(rig->arena);
	match_shared_destroy(rig->shared);
	ruleset_destroy(rig->ruleset);
	free(rig);
}

static void send_packet(struct rig *rig, enum direction direction, uint8_t flags, struct span payload)
{
	static const uint32_t addresses[2] = { 0x0a000001, 0x0a000002 };
	size_t header = rig->ip_proto == IPPROTO_TCP ? sizeof(struct tcphdr) : sizeof(struct udphdr);
	size_t len = sizeof(struct iphdr) + header + payload.len;
	struct iphdr ip = { .version = 4,
			    .ihl = 5,
			    .tot_len = htons(len),
			    .ttl = 64,
			    .protocol = rig->ip_proto,
			    .saddr = htonl(addresses[direction]),
			    .daddr = htonl(addresses[!direction]) };
	struct tcphdr tcp = { .th_sport = htons(rig->port[direction]),
			      .th_dport = htons(rig->port[!direction]),
			      .th_seq = htonl(rig->seq[direction]),
			      .th_ack = htonl(rig->seq[!direction]),
			      .th_off = 5,
			      .th_flags = flags,
			      .th_win = UINT16_MAX };
	struct udphdr udp = { .source = tcp.th_sport,
			      .dest = tcp.th_dport,
			      .len = htons(header + payload.len) };

	struct packet packet = {
		.data = heap_zalloc(len, 1), .len = len, .time_us = 1000000, .link = LINK_RAW
	};
	memcpy(packet.data, &ip, sizeof ip);
	memcpy(packet.data + sizeof ip, rig->ip_proto == IPPROTO_TCP ? (void *)&tcp : &udp, header);
	memcpy(packet.data + sizeof ip + header, payload.data, payload.len);
	decode_packet(&(struct decoder){ &rig->settings, &rig->counters }, &packet);
	engine_inspect(rig->engine, &packet, 1);
	rig->dropped += packet.drop != DROP_none;
	rig->seq[direction] += payload.len + !!(flags & TH_SYN);
	free(packet.data);
}

void rig_connect(struct rig *rig, uint8_t ip_proto, uint16_t server_port)
{
	engine_flush(rig->engine);
	rig->ip_proto = ip_proto;
	rig->port[TO_SERVER] = 40000;
	rig->port[TO_CLIENT] = server_port;
	if (ip_proto != IPPROTO_TCP)
		return;
	send_packet(rig, TO_SERVER, TH_SYN, SPAN(""));
	send_packet(rig, TO_CLIENT, TH_SYN | TH_ACK, SPAN(""));
	send_packet(rig, TO_SERVER, TH_ACK, SPAN(""));
}

void rig_send(struct rig *rig, enum direction direction, struct span bytes, size_t size)
{
	while (bytes.len) {
		size_t len = min_u64(bytes.len, size);
		send_packet(rig, direction, TH_ACK | TH_PUSH, (struct span){ bytes.data, len });
		span_take(&bytes, len);
		if (rig->ip_proto == IPPROTO_TCP)
			send_packet(rig, !direction, TH_ACK, SPAN(""));
	}
}
