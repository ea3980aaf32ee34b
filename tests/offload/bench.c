#include "offload/bench.h"
#include "port/runtime.h"

#include "rules/load.h"

#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum { NAP_US = 50, MAX_FRAME = 2048, SERVER_PORT = 7777, POOL_FRAMES = 16384 };

static const char rules[] = "drop ip any any -> any any (flow:to_server; content:\"attack\"; sid:1;)\n"
			    "pass tcp any any -> any any (content:\"trusted\"; sid:2;)\n"
			    "alert udp any any -> any any (content:\"trusted\"; bypass; sid:3;)\n"
			    "alert ip any any -> any any (content:\"noted\"; sid:4;)\n"
			    "alert tcp any any -> any any (flags:S; sid:5;)\n";

struct bench bench;
static struct rte_mempool *pool;
static struct port ports[PAIR_PORTS];
static struct team *team;
static struct rte_mbuf *_Atomic inbox[PAIR_PORTS];
static atomic_uint turns, steps, sent;
static unsigned frames, to_host;

static unsigned receive(struct port *port, unsigned queue, struct rte_mbuf **burst, unsigned most)
{
	turns += port == ports;
	burst[0] = atomic_exchange(&inbox[port - ports], NULL);
	return burst[0] != NULL;
}

static unsigned send_frames(struct port *port, unsigned queue, struct rte_mbuf **burst, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		frame_free(burst[i]);
	sent += count;
	return count;
}

static uint64_t control_clock(void)
{
	steps++;
	return nic_time_us;
}

static void await_whole_round(const atomic_uint *rounds)
{
	for (unsigned start = *rounds; *rounds - start < 2;)
		usleep(NAP_US);
}

void bench_pass_time(uint64_t microseconds)
{
	nic_time_us += microseconds;
	if (bench.offload)
		await_whole_round(&steps);
	await_whole_round(&turns);
}

static uint64_t counted(enum counter id)
{
	return counter_read(team_counters(team, 0), id);
}

static void deliver(unsigned port, struct span bytes, bool is_held)
{
	struct result *result = &bench.result;
	enum nic_fate fate = nic_receive(port, bytes);
	unsigned sent_before = sent;
	uint64_t alerts_before = counted(COUNTER_detect_alert);
	if (fate == NIC_TO_HOST) {
		struct rte_mbuf *frame = frame_create(pool, bytes);
		frame_notes(frame)->time_us = nic_time_us;
		frame_notes(frame)->wire_len = frame->pkt_len;
		inbox[port] = frame;
		to_host++;
		do
			await_whole_round(&turns);
		while (counted(COUNTER_received) < to_host || (counted(COUNTER_held) && !is_held));
		await_whole_round(&turns);
	}
	result->in_card += fate != NIC_TO_HOST;
	result->fates[frames] = (char)('0' + (fate == NIC_FORWARDED) + sent - sent_before);
	result->alerts[frames++] = (char)('0' + counted(COUNTER_detect_alert) - alerts_before);
}

static uint8_t *put_be16(uint8_t *at, unsigned value)
{
	return mempcpy(at, &(uint16_t){ htons(value) }, sizeof(uint16_t));
}

/* The client is 10.0.0.1 or 2001::1 behind port 0, and the server ends in 2. */
static void send_ip(const struct talk *talk, enum direction direction, struct span body, unsigned fragment)
{
	uint8_t frame[MAX_FRAME] = { 0 }, *at = frame + 2 * RTE_ETHER_ADDR_LEN;
	if (talk->vlan)
		at = put_be16(put_be16(at, RTE_ETHER_TYPE_VLAN), talk->vlan);
	if (talk->ip_version == 4) {
		struct iphdr ip = { .version = 4,
				    .ihl = 5,
				    .tot_len = htons(sizeof ip + body.len),
				    .frag_off = htons(fragment),
				    .ttl = 64,
				    .protocol = talk->ip_proto,
				    .saddr = htonl(0x0a000001 + direction),
				    .daddr = htonl(0x0a000002 - direction) };
		at = mempcpy(put_be16(at, RTE_ETHER_TYPE_IPV4), &ip, sizeof ip);
	} else {
		uint8_t ip[40] = { 0x60, [6] = talk->ip_proto, 64, 0x20, 1, [23] = 1 + direction, 0x20,
				   1,	 [39] = 2 - direction };
		put_be16(ip + 4, (unsigned)body.len);
		at = mempcpy(put_be16(at, RTE_ETHER_TYPE_IPV6), ip, sizeof ip);
	}
	at = mempcpy(at, body.data, body.len);
	deliver(direction, (struct span){ frame, (size_t)(at - frame) }, fragment & IP_MF);
}

void talk_send(struct talk *talk, enum direction direction, uint8_t flags, const char *payload)
{
	const uint16_t ends[] = { talk->client_port, SERVER_PORT };
	struct tcphdr tcp = { .th_sport = htons(ends[direction]),
			      .th_dport = htons(ends[!direction]),
			      .th_seq = htonl(talk->seq[direction]),
			      .th_ack = htonl(talk->seq[!direction]),
			      .th_off = 5,
			      .th_flags = flags,
			      .th_win = htons(1000) };
	size_t len = strlen(payload), header_len = talk->ip_proto == IPPROTO_TCP ? sizeof tcp : 8;
	uint8_t body[MAX_FRAME];
	memcpy(body, &tcp, sizeof tcp);
	if (talk->ip_proto == IPPROTO_UDP)
		put_be16(put_be16(body + 4, (unsigned)(header_len + len)), 0);
	memcpy(body + header_len, payload, len);
	talk->seq[direction] += len + !!(flags & (TCP_SYN | TCP_FIN));
	send_ip(talk, direction, (struct span){ body, header_len + len }, 0);
}

void talk_send_fragments(struct talk *talk)
{
	uint8_t body[32] = { 0 };
	put_be16(put_be16(put_be16(body, talk->client_port), SERVER_PORT), sizeof body);
	send_ip(talk, TO_SERVER, (struct span){ body, 16 }, IP_MF);
	send_ip(talk, TO_SERVER, (struct span){ body + 16, 16 }, 16 / 8);
}

static void refuse_rule(void *user, const char *text)
{
	fail_msg("%s", text);
}

static void start_offload(const struct nic_model *model, const struct team_config *config)
{
	static struct ethdev ethdevs[PAIR_PORTS];
	static const struct port_ops ops = { .receive = receive, .send = send_frames };
	nic_reset(model ? model : &(struct nic_model){ 0 });
	for (unsigned i = 0; i < PAIR_PORTS; i++) {
		ethdevs[i] =
			(struct ethdev){ NIC_FIRST_ID + i, model && model->forwards & BIT(FATE_HAIRPIN) };
		ports[i] = (struct port){
			.ops = &ops, .ethdev = &ethdevs[i], .rx_queues = 1, .tx_queues = 1, .descriptor = -1
		};
		ports[i].driver = model ? model->driver : "none";
	}
	bench.settings.offload_backend = model ? OFFLOAD_RTE_FLOW : OFFLOAD_NONE;
	struct error error;
	FILE *out = fmemopen(bench.result.findings, sizeof bench.result.findings, "w");
	if (!offload_start(&(struct offload_config){ &bench.settings, config->ports,
						     (const char *[]){ "a", "b" }, PAIR_PORTS, 1,
						     .calls = &nic_calls, .clock_us = control_clock },
			   out, &bench.offload, &error))
		fail_msg("%s", error.text);
	fclose(out);
	team_reset_offload(bench.offload, config->policy);
}

struct result bench_run(const struct nic_model *model, void (*script)(void))
{
	struct error error;
	bench.result = (struct result){ 0 };
	frames = to_host = 0;
	struct rule_loader *loader = rule_loader_create(refuse_rule, NULL);
	rule_loader_text(loader, "test", SPAN(rules));
	struct ruleset *ruleset = ruleset_compile(rule_loader_finish(loader), &bench.settings, &error);
	const char *text = bench.policy_text;
	struct policy *policy =
		text ? policy_parse("test", (struct span){ (const uint8_t *)text, strlen(text) }, &error)
		     : NULL;
	if (text && !policy)
		fail_msg("%s", error.text);
	struct team_config config = { .settings = &bench.settings,
				      .ruleset = ruleset,
				      .policy = policy,
				      .output = output_create(&(struct output_config){ &bench.settings, 1 },
							      &error),
				      .pool = pool,
				      .ports = { &ports[0], &ports[1] },
				      .port_count = PAIR_PORTS,
				      .is_inline = true };
	start_offload(model, &config);
	config.offload = bench.offload;
	team = team_start(&config, &error);
	script();
	team_stop(team);
	team_wait(team);
	team_add_counters(team, &bench.result.counters);
	team_destroy(team);
	offload_add_counters(bench.offload, &bench.result.counters);
	offload_stop(bench.offload);
	output_finish(config.output);
	output_destroy(config.output);
	ruleset_destroy(ruleset);
	policy_destroy(policy);
	assert_int_equal(nic_rules(), 0);
	assert_int_equal(rte_mempool_in_use_count(pool), 0);
	return bench.result;
}

int bench_reset(void **state)
{
	bench = (struct bench){ settings_default };
	bench.settings.flow_capacity = 1024;
	bench.settings.worker_idle = WORKER_IDLE_SLEEP;
	bench.settings.worker_nap_us = NAP_US;
	bench.settings.checksums = CHECKSUMS_NONE;
	bench.settings.output_eve = false;
	bench.settings.offload_after = 1;
	return 0;
}

int bench_start_dpdk(void **state)
{
	struct runtime_config config = { .settings = &settings_default, .workers = 1, .frames = POOL_FRAMES };
	struct error error;
	if (!runtime_start(&config, &error) || !(pool = frame_pool_create(config.frames, &error)))
		fail_msg("%s", error.text);
	return 0;
}

int bench_stop_dpdk(void **state)
{
	runtime_stop();
	return 0;
}
