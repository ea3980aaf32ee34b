#include "plan/sample.h"

#include <stdlib.h>

#include "base/heap.h"
#include "decode/decode.h"
#include "port/capture_file.h"

/* It is played from memory. */
enum { MAX_SAMPLE_GIB = 2, MAX_SAMPLE_FRAMES = 8000000 };

static void add_frame(struct sample *sample, const struct decoder *decoder, const struct captured *frame)
{
	struct packet packet = { .data = (uint8_t *)frame->bytes.data,
				 .len = (uint32_t)frame->bytes.len,
				 .link = link_formats[frame->format].link };
	decode_packet(decoder, &packet);
	sample->frames++;
	sample->bytes += packet.len;
	if (!packet.ip_version)
		return;
	const address_t hosts[] = { packet_source(&packet), packet_destination(&packet) };
	const uint16_t ports[] = { packet.source_port, packet.destination_port };
	const bool swaps = hosts[0] > hosts[1];
	*APPEND(sample->flows, sample->flow_count) = (struct sample_flow){
		.hosts = { hosts[swaps], hosts[!swaps] },
		.ports = { ports[swaps], ports[!swaps] },
		.ip_proto = packet.ip_proto,
		.hash = spread_hash(&packet),
		.ports_hash = spread_ports_hash(&packet),
		.is_kept = spread_keeps(&packet),
		.frames = 1,
		.bytes = packet.len,
		.first_us = frame->time_us,
		.last_us = frame->time_us,
	};
}

static int by_key(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct sample_flow, ip_proto) + 1);
}

/* Until now each frame has been a flow of its own. */
static void merge_flows(struct sample *sample)
{
	qsort(sample->flows, sample->flow_count, sizeof *sample->flows, by_key);
	struct sample_flow *flow = sample->flows;
	for (const struct sample_flow *next = flow + 1; next < sample->flows + sample->flow_count; next++) {
		if (by_key(flow, next)) {
			*++flow = *next;
			continue;
		}
		flow->frames++;
		flow->bytes += next->bytes;
		flow->first_us = min_u64(flow->first_us, next->first_us);
		flow->last_us = max_u64(flow->last_us, next->last_us);
	}
	sample->flow_count = (size_t)(flow + 1 - sample->flows);
}

static void weigh(struct sample *sample, const struct settings *settings)
{
	const struct sample_flow *pair = sample->busiest_flow = sample->busiest_pair = sample->flows;
	double pair_share = 0;
	for (struct sample_flow *flow = sample->flows; flow < sample->flows + sample->flow_count; flow++) {
		flow->share = ((double)flow->frames / (double)sample->frames +
			       (double)flow->bytes / (double)sample->bytes) /
			      2;
		/* Captures that were joined may use the same ports years apart. */
		const uint64_t life_us = min_u64(flow->last_us - flow->first_us,
						 flow->frames * settings->flow_timeout_tcp_closed * US_PER_S);
		sample->mean_flow_s += (double)life_us / US_PER_S / (double)sample->flow_count;
		if (flow->share > sample->busiest_flow->share)
			sample->busiest_flow = flow;
		if (memcmp(flow->hosts, pair->hosts, sizeof flow->hosts) != 0) {
			pair = flow;
			pair_share = 0;
		}
		pair_share += flow->share;
		if (pair_share > sample->busiest_pair_share) {
			sample->busiest_pair = pair;
			sample->busiest_pair_share = pair_share;
		}
	}
}

bool sample_read(struct sample *sample, const struct options *options, struct error *error)
{
	struct capture_file *file = capture_file_open(options->capture, error);
	if (!file)
		return false;
	struct counters uncounted = { 0 };
	const struct decoder decoder = { &options->config.settings, &uncounted };
	bool fits = true;
	for (struct captured frame; fits && capture_file_read(file, &frame);) {
		add_frame(sample, &decoder, &frame);
		fits = sample->bytes <= MAX_SAMPLE_GIB * GIB && sample->frames <= MAX_SAMPLE_FRAMES;
	}
	capture_file_close(file);
	if (!fits)
		return error_set(error,
				 "%s: a sample may have %d GiB and %d packets; cut it with `editcap -c`",
				 options->capture, MAX_SAMPLE_GIB, MAX_SAMPLE_FRAMES);
	if (!sample->flow_count)
		return error_set(error, "%s holds no IP packets", options->capture);
	merge_flows(sample);
	weigh(sample, &options->config.settings);
	return true;
}

void sample_fini(struct sample *sample)
{
	free(sample->flows);
}
