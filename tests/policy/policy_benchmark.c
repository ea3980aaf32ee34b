/*
 * What passes cost, on decoded packets and without ports. Each figure is the best of several rounds of CPU
 * time.
 *
 *   policy_benchmark
 *
 * Latency runs from a burst's arrival to a packet's verdict. "Quiet" bursts come one at a time; "saturated"
 * ones follow each other without a pause, so the ring is full.
 */
#include <math.h>
#include <time.h>

#include "base/heap.h"
#include "policy/circuit.h"
#include "policy/graph.h"

enum { ROUNDS = 7, FLOWS = 4096, LAPS = 16, PREFIXES = 100000 };
enum { POSTS = 16, POST_SEGMENTS = 704, SEGMENT = 1460, SIGNATURES = 1000, SIGNATURE_BYTES = 14 };

static struct packet packets[POSTS * POST_SEGMENTS];
static size_t packet_count;
static double arrivals[FLOWS], waited_ns;

static double clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* The first packet of each burst stands for it, so that reading the clock costs little. */
static void on_done(void *user, void *frame, struct packet *packet)
{
	assert_int_equal(packet->drop, DROP_none);
	if (frame)
		waited_ns += clock_ns(CLOCK_MONOTONIC) - *(double *)frame;
}

/* Returns CPU time a packet. */
static double play(struct walker *walker, unsigned laps, bool is_timed, bool is_quiet)
{
	double start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	waited_ns = 0;
	for (size_t at = 0; at < laps * packet_count; at += MAX_BURST) {
		void *frames[MAX_BURST] = { 0 };
		if (is_timed)
			*(double *)(frames[at / MAX_BURST % MAX_BURST] = &arrivals[at % FLOWS]) =
				clock_ns(CLOCK_MONOTONIC);
		walker_submit(walker, &packets[at % packet_count], frames, MAX_BURST);
		walker_recirculate(walker, MAX_BURST);
		if (is_quiet)
			walker_drain(walker);
	}
	walker_drain(walker);
	return (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / (double)(laps * packet_count);
}

static void start(struct circuit *circuit, char *yaml)
{
	*circuit = (struct circuit){ .settings = settings_default, .config.done = on_done };
	circuit_start(circuit, yaml);
	free(yaml);
}

static char *chain(unsigned passes, const char *definition)
{
	char *yaml;
	size_t len;
	FILE *out = heap_stream(&yaml, &len);
	fputs("policy:\n initial: [{id: 1}]\n nodes:\n", out);
	for (unsigned id = 1; id < passes; id++)
		fprintf(out, " - {id: %u, %s, match: %u, mismatch: %u}\n", id, definition, id + 1, id + 1);
	fprintf(out, " - {id: %u, %s, match: out, mismatch: out}\n", passes, definition);
	fclose(out);
	return yaml;
}

static double filter_alone(const struct node *node)
{
	double best = INFINITY;
	for (unsigned round = 0; round < ROUNDS; round++) {
		double begun = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		for (size_t at = 0; at < LAPS * packet_count; at++)
			node->kind->test(node, &(struct visit){ .packet = &packets[at % FLOWS] });
		best = fmin(best,
			    (clock_ns(CLOCK_THREAD_CPUTIME_ID) - begun) / (double)(LAPS * packet_count));
	}
	return best;
}

static double latency_us(struct walker *walker, bool is_quiet)
{
	double best = INFINITY;
	for (unsigned round = 0; round < ROUNDS; round++) {
		play(walker, 1, true, is_quiet);
		best = fmin(best, waited_ns / 1e3 * MAX_BURST / FLOWS);
	}
	return best;
}

static void measure_passes(void)
{
	static const unsigned counts[] = { 1, 2, 4, 8, 32 };
	double one_pass = 0;
	puts("passes     Mpps  ns/packet  quiet us  saturated us  ns a further pass, beyond its filter");
	for (size_t i = 0; i < COUNT_OF(counts); i++) {
		struct circuit circuit;
		start(&circuit, chain(counts[i], "filter: udp port 69"));
		double best = INFINITY, filter = filter_alone(circuit.policy->nodes[1]);
		for (unsigned round = 0; round < ROUNDS; round++)
			best = fmin(best, play(circuit.walker, LAPS, false, false));
		printf("%6u %8.2f %10.1f %9.1f %13.1f", counts[i], 1e3 / best, best,
		       latency_us(circuit.walker, true), latency_us(circuit.walker, false));
		if (i)
			printf(" %6.1f (the filter: %.1f)", (best - one_pass) / (counts[i] - 1) - filter,
			       filter);
		else
			one_pass = best;
		putchar('\n');
		circuit_stop(&circuit);
	}
}

static void measure_prefixes(uint64_t *seed)
{
	char *definition;
	size_t len;
	FILE *out = heap_stream(&definition, &len);
	fputs("filter: {sources: [", out);
	for (unsigned i = 0; i < PREFIXES; i++)
		fprintf(out, "%u.%u.%u.0/24,", random_below(seed, 256), random_below(seed, 256),
			random_below(seed, 256));
	fputs("]}", out);
	fclose(out);
	struct circuit circuit;
	start(&circuit, chain(1, definition));
	printf("a filter of %d prefixes: %.1f ns\n", PREFIXES, filter_alone(circuit.policy->nodes[1]));
	circuit_stop(&circuit);
	free(definition);
}

static void free_packets(void)
{
	while (packet_count)
		free(packets[--packet_count].data);
}

static void make_posts(uint64_t *seed)
{
	for (unsigned post = 0; post < POSTS; post++) {
		for (unsigned segment = 0; segment < POST_SEGMENTS; segment++) {
			char bytes[SEGMENT + 1];
			size_t at = segment ? 0
					    : (size_t)sprintf(
						      bytes,
						      "POST / HTTP/1.1\r\nContent-Length: 2000000\r\n\r\n");
			for (; at < SEGMENT; at++)
				bytes[at] = (char)('a' + random_below(seed, 26));
			packets[packet_count++] =
				shot_packet((struct shot){ post + 1, segment * SEGMENT, 80, .is_tcp = true,
							   .payload = { (uint8_t *)bytes, SEGMENT } });
		}
	}
}

/* Returns Gbit/s. */
static double measure_posts(const char *definition)
{
	double best = INFINITY;
	struct circuit circuit;
	start(&circuit, chain(1, definition));
	for (unsigned round = 0; round < ROUNDS; round++) {
		best = fmin(best, play(circuit.walker, 1, false, false));
		engine_flush(circuit.config.engine);
	}
	assert_int_equal(circuit.counters.value[COUNTER_http_requests], ROUNDS * POSTS);
	circuit_stop(&circuit);
	return SEGMENT * 8 / best;
}

static void compare_fields(uint64_t *seed)
{
	char *rules;
	size_t len;
	FILE *out = heap_stream(&rules, &len);
	fputs("rules: [", out);
	for (unsigned sid = 1; sid <= SIGNATURES; sid++) {
		fputs("'alert tcp any any -> any any (content:\"", out);
		for (unsigned i = 0; i < SIGNATURE_BYTES; i++)
			fputc('a' + (int)random_below(seed, 26), out);
		fprintf(out, "\"; sid:%u;)',", sid);
	}
	fputc(']', out);
	fclose(out);
	printf("POSTs of 1 MB: %.1f Gbit/s through a fields node, %.1f Gbit/s scanned for %d signatures\n",
	       measure_posts("fields: {http.method: 16, http.uri: 2048, http.request_header: 4096}"),
	       measure_posts(rules), SIGNATURES);
	free(rules);
}

int main(void)
{
	uint64_t seed = 1;
	while (packet_count < FLOWS)
		packets[packet_count++] =
			shot_packet((struct shot){ .source = (uint32_t)random_next(&seed), .port = 5000 });
	measure_passes();
	measure_prefixes(&seed);
	free_packets();
	make_posts(&seed);
	compare_fields(&seed);
	free_packets();
	return 0;
}
