#include "policy/circuit.h"

#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "base/heap.h"
#include "base/syntax.h"
#include "decode/decode.h"
#include "rules/load.h"

static void on_event(struct event_sink *sink, const struct event *event)
{
	CONTAINER_OF(sink, struct circuit, sink)->alerts++;
}

static void on_refusal(void *user, const char *text)
{
	fail_msg("%s", text);
}

static bool load_text(struct rule_finder *finder, struct rule_loader *loader, const char *folder,
		      const char *name, struct error *error)
{
	rule_loader_text(loader, "node.rules", span_of(name));
	return true;
}

struct policy *circuit_parse(const char *yaml)
{
	struct error error;
	struct policy *policy = policy_parse("test.yaml", span_of(yaml), &error);
	if (!policy)
		fail_msg("%s", error.text);
	return policy;
}

struct ruleset *circuit_compile(const struct policy *policy, const struct settings *settings)
{
	struct error error;
	struct rule_loader *loader = rule_loader_create(on_refusal, NULL);
	assert_true(policy_load_rules(policy, loader, &(struct rule_finder){ load_text }, &error));
	struct ruleset *ruleset = ruleset_compile(rule_loader_finish(loader), settings, &error);
	assert_non_null(ruleset);
	return ruleset;
}

void circuit_start(struct circuit *circuit, const char *yaml)
{
	const struct settings *settings = &circuit->settings;
	struct walker_config *config = &circuit->config;
	circuit->policy = circuit_parse(yaml);
	circuit->ruleset = circuit_compile(circuit->policy, settings);
	circuit->sink.emit = on_event;
	circuit->arena = arena_create(arena_size_for(settings));
	circuit->shared = match_shared_create(settings);
	config->policy = circuit->policy;
	config->settings = settings;
	config->counters = &circuit->counters;
	config->events = &circuit->sink;
	config->is_inline = true;
	config->engine = engine_create(&(struct engine_config){ .settings = settings,
								.ruleset = circuit->ruleset,
								.shared = circuit->shared,
								.arena = circuit->arena,
								.counters = config->counters,
								.events = config->events,
								.is_inline = true });
	assert_non_null(config->engine);
	circuit->walker = walker_create(config);
}

void circuit_switch(struct circuit *circuit, struct policy *policy)
{
	assert_non_null(policy);
	assert_true(policy_same_rules(circuit->policy, policy));
	walker_switch(circuit->walker, policy);
	policy_destroy(circuit->policy);
	circuit->policy = policy;
}

void circuit_stop(struct circuit *circuit)
{
	walker_destroy(circuit->walker);
	engine_destroy(circuit->config.engine);
	assert_int_equal(arena_used(circuit->arena), 0);
	arena_destroy(circuit->arena);
	match_shared_destroy(circuit->shared);
	ruleset_destroy(circuit->ruleset);
	policy_destroy(circuit->policy);
}

struct packet shot_packet(struct shot shot)
{
	enum { SERVER = 0x0a000002, CLIENT_PORT = 40000, TTL = 64, TIME_US = 1000000 };
	static struct counters uncounted;
	size_t header = shot.is_tcp ? sizeof(struct tcphdr) : sizeof(struct udphdr);
	size_t len = sizeof(struct iphdr) + header + shot.payload.len;
	struct iphdr ip = { .version = 4,
			    .ihl = 5,
			    .tot_len = htons(len),
			    .ttl = shot.ttl ? shot.ttl : TTL,
			    .protocol = shot.is_tcp ? IPPROTO_TCP : IPPROTO_UDP,
			    .saddr = htonl(shot.source),
			    .daddr = htonl(SERVER) };
	struct tcphdr tcp = { .th_sport = htons(CLIENT_PORT),
			      .th_dport = htons(shot.port),
			      .th_seq = htonl(shot.seq),
			      .th_off = 5,
			      .th_flags = TH_ACK,
			      .th_win = UINT16_MAX };
	struct udphdr udp = { .source = tcp.th_sport, .dest = tcp.th_dport, .len = htons(len - sizeof ip) };

	struct packet packet = {
		.data = heap_zalloc(len, 1), .len = len, .time_us = TIME_US, .link = LINK_RAW
	};
	memcpy(packet.data, &ip, sizeof ip);
	memcpy(packet.data + sizeof ip, shot.is_tcp ? (void *)&tcp : &udp, header);
	if (shot.payload.len)
		memcpy(packet.data + sizeof ip + header, shot.payload.data, shot.payload.len);
	decode_packet(&(struct decoder){ &settings_default, &uncounted }, &packet);
	return packet;
}
