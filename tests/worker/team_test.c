/* Real workers between two scripted ports, whose queue depth the test drives. */
#include <netinet/if_ether.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <rte_ip.h>

#include "port/runtime.h"
#include "rules/load.h"
#include "test.h"
#include "worker/team.h"

/* A worker asks for the depth once in this many frames, so each step of a script has as many. */
enum { STEP_FLOWS = 4 * MAX_BURST, MAX_STEPS = 8, MAX_FLOWS = MAX_STEPS * STEP_FLOWS };
enum { CALM = 10, BUSY = 60, SWAMPED = 90 };
enum { HOME, SPARE, NOBODY };

/*
 * Each flow sends the rule's content in two segments, and the second in two fragments. Only a worker that
 * gets all three frames can match. Round r of a script sends frame r of every flow.
 */
enum { ROUNDS = 3, SEGMENT_LEN = 12, FIRST_FRAGMENT_LEN = 24, FIRST_PORT = 10000 };
static const char content[] = "first-half--second-half-";
static const char rule[] = "alert tcp any any -> any any (content:\"half--second-half\"; sid:1;)";

struct script {
	struct port ports[PAIR_PORTS];
	const int *depths[ROUNDS]; /* by step */
	unsigned steps, next;
	unsigned first_burst, last_burst;
	bool nic_checks;
	/* What left the far port. */
	uint8_t sender[MAX_FLOWS][ROUNDS];
	atomic_uint sent[MAX_FLOWS];
	atomic_uint out_of_order;
	struct counters total;
};

struct wire_frame {
	struct ether_header ethernet;
	struct iphdr ip;
	uint8_t data[sizeof(struct tcphdr) + SEGMENT_LEN];
} __attribute__((packed, aligned(2)));

static struct rte_mempool *pool;
static struct script script;

/* The TCP checksum is left wrong. The MAC addresses say which frame it is. */
static struct rte_mbuf *build_frame(unsigned flow, unsigned round)
{
	struct tcphdr tcp = {
		.source = htons(FIRST_PORT + flow),
		.dest = htons(9),
		.seq = htonl(round ? SEGMENT_LEN : 0),
		.doff = 5,
		.ack = 1,
		.window = UINT16_MAX,
		.check = htons(0xbad),
	};
	uint8_t segment[sizeof tcp + SEGMENT_LEN];
	memcpy(mempcpy(segment, &tcp, sizeof tcp), content + (round ? SEGMENT_LEN : 0), SEGMENT_LEN);
	size_t from = round == 2 ? FIRST_FRAGMENT_LEN : 0,
	       to = round == 1 ? FIRST_FRAGMENT_LEN : sizeof segment;
	struct wire_frame wire = {
		.ethernet = { .ether_dhost = { flow >> 8, flow & 0xff, round },
			      .ether_type = htons(ETHERTYPE_IP) },
		.ip = { .version = 4,
			.ihl = 5,
			.tot_len = htons(sizeof wire.ip + to - from),
			.id = htons(flow),
			.frag_off = htons(round == 1 ? IP_MF : from / 8),
			.ttl = 64,
			.protocol = IPPROTO_TCP,
			.saddr = htonl(0x0a000001),
			.daddr = htonl(0x0a000002) },
	};
	wire.ip.check = (uint16_t)~rte_raw_cksum((const uint8_t *)&wire + ETHER_HDR_LEN, sizeof wire.ip);
	memcpy(wire.data, segment + from, to - from);
	size_t len = offsetof(struct wire_frame, data) + to - from;
	struct rte_mbuf *frame = frame_create(pool, (struct span){ (const uint8_t *)&wire, len });
	frame_notes(frame)->time_us = port_clock_us();
	if (script.nic_checks) {
		frame->ol_flags = RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
		frame->packet_type = RTE_PTYPE_L3_IPV4 | (round ? RTE_PTYPE_L4_FRAG : RTE_PTYPE_L4_TCP);
	}
	return frame;
}

static unsigned flow_count(void)
{
	return script.steps * STEP_FLOWS;
}

static unsigned receive(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned most)
{
	unsigned count = 0;
	for (; count < most && script.next < ROUNDS * flow_count(); script.next++)
		frames[count++] = build_frame(script.next % flow_count(), script.next / flow_count());
	port->ended = !count;
	if (!script.first_burst)
		script.first_burst = count;
	if (count)
		script.last_burst = count;
	return count;
}

static int backlog(struct port *port, unsigned queue)
{
	unsigned last = script.next - 1;
	return script.depths[last / flow_count()][last % flow_count() / STEP_FLOWS];
}

static unsigned send_frames(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		const uint8_t *label = rte_pktmbuf_mtod(frames[i], const uint8_t *);
		unsigned flow = load_be16(label), round = label[2];
		script.sender[flow][round] = (uint8_t)queue;
		if (atomic_fetch_add(&script.sent[flow], 1) != round)
			script.out_of_order++;
		frame_free(frames[i]);
	}
	return count;
}

static void refuse_rule(void *user, const char *text)
{
	fail_msg("%s", text);
}

static struct settings test_settings(unsigned overflow_workers)
{
	struct settings settings = settings_default;
	settings.overflow_workers = overflow_workers;
	settings.worker_ring = 16384; /* so that it has room however late the overflow worker is scheduled */
	settings.worker_idle = WORKER_IDLE_SLEEP;
	settings.checksums = CHECKSUMS_NONE;
	settings.output_eve = false;
	return settings;
}

static void write_script(unsigned steps, const int *first_depths, const int *later_depths)
{
	static const struct port_ops ops = { .receive = receive, .send = send_frames, .backlog = backlog };
	script = (struct script){
		.ports = { { .ops = &ops, .rx_queues = 1, .tx_queues = 2 }, { .ops = &ops, .tx_queues = 2 } },
		.depths = { first_depths, later_depths, later_depths },
		.steps = steps,
	};
	script.ports[0].descriptor = script.ports[1].descriptor = -1;
	memset(script.sender, NOBODY, sizeof script.sender);
}

static uint64_t counted(enum counter id)
{
	return script.total.value[id];
}

static void play(const struct settings *settings, bool is_inline)
{
	struct error error;
	struct rule_loader *loader = rule_loader_create(refuse_rule, NULL);
	rule_loader_text(loader, "test", SPAN(rule));
	struct ruleset *ruleset = ruleset_compile(rule_loader_finish(loader), settings, &error);
	struct output *output =
		output_create(&(struct output_config){ settings, team_size(settings) }, &error);
	struct team *team = team_start(&(struct team_config){ .settings = settings,
							      .ruleset = ruleset,
							      .output = output,
							      .pool = pool,
							      .ports = { &script.ports[0], &script.ports[1] },
							      .port_count = 2,
							      .is_inline = is_inline },
				       &error);
	assert_non_null(team);
	team_wait(team);
	team_add_counters(team, &script.total);
	team_destroy(team);
	output_finish(output);
	output_destroy(output);
	ruleset_destroy(ruleset);

	assert_int_equal(counted(COUNTER_received), ROUNDS * flow_count());
	assert_int_equal(counted(COUNTER_received),
			 counted(COUNTER_forwarded) + counted(COUNTER_drop_uninspected));
	assert_int_equal(counted(COUNTER_held), 0);
	assert_int_equal(rte_mempool_in_use_count(pool), 0);
}

static unsigned first_frames_sent_by(unsigned worker, unsigned step)
{
	unsigned count = 0;
	for (unsigned flow = step * STEP_FLOWS; flow < (step + 1) * STEP_FLOWS; flow++)
		count += script.sender[flow][0] == worker;
	return count;
}

static void check_thresholds(bool is_inline)
{
	/* Once swamped, busy is as bad, until it has been calm again. Later frames meet other depths. */
	static const int depths[] = { CALM, BUSY, SWAMPED, BUSY, CALM, BUSY };
	static const int later[] = { SWAMPED, SWAMPED, CALM, CALM, SWAMPED, CALM };
	static const unsigned diverted[] = { 0, STEP_FLOWS / 4, STEP_FLOWS, STEP_FLOWS, 0, STEP_FLOWS / 4 };
	struct settings settings = test_settings(1);
	settings.overflow_share = 25;
	write_script(COUNT_OF(depths), depths, later);
	play(&settings, is_inline);

	unsigned total = 0;
	for (unsigned step = 0; step < script.steps; step++) {
		assert_int_equal(first_frames_sent_by(SPARE, step), diverted[step]);
		total += diverted[step];
	}
	for (unsigned flow = 0; flow < flow_count(); flow++)
		for (unsigned round = 1; round < ROUNDS; round++)
			assert_int_equal(script.sender[flow][round], script.sender[flow][0]);
	assert_int_equal(script.out_of_order, 0);
	assert_int_equal(counted(COUNTER_diverted_flows), total);
	assert_int_equal(counted(COUNTER_diverted), ROUNDS * total);
	assert_int_equal(counted(COUNTER_detect_alert), flow_count());
}

static void test_new_flows_are_diverted_whole_by_two_thresholds(void **state)
{
	check_thresholds(true);
}

static void test_a_passive_run_diverts_fragments_too(void **state)
{
	check_thresholds(false);
}

static const int rising[] = { CALM, BUSY, SWAMPED }, swamped[] = { SWAMPED, SWAMPED, SWAMPED };

static void test_with_no_room_only_new_flows_pass_uninspected(void **state)
{
	struct settings settings = test_settings(0);
	write_script(COUNT_OF(rising), rising, swamped);
	play(&settings, true);
	assert_int_equal(counted(COUNTER_forwarded), ROUNDS * flow_count());
	assert_int_equal(counted(COUNTER_shed), 2 * STEP_FLOWS);
	assert_int_equal(counted(COUNTER_detect_alert), 2 * STEP_FLOWS);
}

static void test_with_no_room_the_policy_can_drop_new_flows(void **state)
{
	struct settings settings = test_settings(0);
	settings.uninspected = UNINSPECTED_DROP;
	write_script(COUNT_OF(rising), rising, swamped);
	play(&settings, true);
	assert_int_equal(first_frames_sent_by(HOME, 1), STEP_FLOWS);
	assert_int_equal(first_frames_sent_by(NOBODY, 2), STEP_FLOWS);
	assert_int_equal(counted(COUNTER_drop_uninspected), ROUNDS * STEP_FLOWS);
}

static void test_a_shed_flow_is_taken_up_once_there_is_room(void **state)
{
	static const int calm[] = { CALM };
	struct settings settings = test_settings(0);
	settings.uninspected = UNINSPECTED_DROP;
	write_script(1, swamped, calm);
	play(&settings, true);
	assert_int_equal(counted(COUNTER_drop_uninspected), STEP_FLOWS);
	assert_int_equal(counted(COUNTER_forwarded), (ROUNDS - 1) * STEP_FLOWS);
}

static void test_a_nic_vouches_only_for_whole_packets(void **state)
{
	struct settings settings = test_settings(0);
	settings.checksums = CHECKSUMS_ALL;
	uint64_t bad[2];
	for (unsigned trusted = 0; trusted < 2; trusted++) {
		settings.port_offloads = trusted;
		write_script(1, rising, rising);
		script.nic_checks = true;
		play(&settings, true);
		assert_int_equal(counted(COUNTER_checksum_offloaded), trusted * STEP_FLOWS);
		bad[trusted] = counted(COUNTER_checksum_bad);
	}
	assert_int_equal(bad[false], 2 * STEP_FLOWS);
	assert_int_equal(bad[true], STEP_FLOWS);
}

static void test_bursts_are_short_until_the_worker_lags(void **state)
{
	static const int calm[MAX_STEPS] = { 0 };
	struct settings settings = test_settings(0);
	write_script(1, calm, calm);
	play(&settings, true);
	assert_int_equal(script.last_burst, MAX_BURST / 4);
	write_script(MAX_STEPS, calm, calm);
	play(&settings, true);
	assert_int_equal(script.first_burst, MAX_BURST / 4);
	assert_int_equal(script.last_burst, MAX_BURST);
}

static int start_dpdk(void **state)
{
	struct settings settings = test_settings(1);
	struct runtime_config config = { .settings = &settings,
					 .workers = 2,
					 .frames = 4 * MAX_FLOWS * ROUNDS };
	struct error error;
	if (!runtime_start(&config, &error) || !(pool = frame_pool_create(config.frames, &error)))
		fail_msg("%s", error.text);
	return 0;
}

static int stop_dpdk(void **state)
{
	runtime_stop();
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_new_flows_are_diverted_whole_by_two_thresholds),
		cmocka_unit_test(test_a_passive_run_diverts_fragments_too),
		cmocka_unit_test(test_with_no_room_only_new_flows_pass_uninspected),
		cmocka_unit_test(test_with_no_room_the_policy_can_drop_new_flows),
		cmocka_unit_test(test_a_shed_flow_is_taken_up_once_there_is_room),
		cmocka_unit_test(test_a_nic_vouches_only_for_whole_packets),
		cmocka_unit_test(test_bursts_are_short_until_the_worker_lags),
	};
	return cmocka_run_group_tests(tests, start_dpdk, stop_dpdk);
}
