/* How a capture divides among pairs of hosts and flows, which is all that spreading can work with. */
#pragma once

#include "control/config/options.h"
#include "port/spread.h"

struct sample_flow {
	address_t hosts[2]; /* the lesser first */
	uint16_t ports[2];
	uint8_t ip_proto;
	uint32_t hash;	     /* spread_hash() */
	uint32_t ports_hash; /* spread_ports_hash() */
	bool is_kept;	     /* spread_keeps() */
	uint64_t frames, bytes, first_us, last_us;
	double share; /* of the work: half goes by frames and half by bytes */
};

struct sample {
	struct sample_flow *flows; /* by hosts */
	size_t flow_count;
	uint64_t frames, bytes;
	double mean_flow_s;
	const struct sample_flow *busiest_flow, *busiest_pair; /* for the second, its first flow */
	double busiest_pair_share;
};

bool sample_read(struct sample *sample, const struct options *options, struct error *error);
void sample_fini(struct sample *sample);
