/* A real worker and control thread behind the fake NIC. Each frame meets its fate before the next is sent. */
#pragma once

#include "offload/fake_nic.h"
#include "test.h"
#include "worker/team.h"

enum { MAX_BENCH_FRAMES = 1024, BENCH_LOG_BYTES = 4096 };

struct talk {
	uint8_t ip_version, ip_proto;
	uint16_t client_port, vlan;
	uint32_t seq[2];
};

struct result {
	char fates[MAX_BENCH_FRAMES];  /* a digit for each frame: how many came out */
	char alerts[MAX_BENCH_FRAMES]; /* and how many alerts it raised */
	char findings[BENCH_LOG_BYTES];
	unsigned in_card; /* frames that the workers never saw */
	struct counters counters;
};

extern struct bench {
	struct settings settings;
	const char *policy_text;
	struct offload *offload;
	struct result result;
} bench;

int bench_start_dpdk(void **state);
int bench_stop_dpdk(void **state);
/* Default settings, but for offers at every packet. */
int bench_reset(void **state);
/* With a NULL model, offloading is off. */
struct result bench_run(const struct nic_model *model, void (*script)(void));

void talk_send(struct talk *talk, enum direction direction, uint8_t flags, const char *payload);
/* A UDP datagram over IPv4, in two fragments. */
void talk_send_fragments(struct talk *talk);
/* Moves the card's and the control thread's clock, and waits until the worker has heard what came of it. */
void bench_pass_time(uint64_t microseconds);
