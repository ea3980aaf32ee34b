/*
 * The hash filter against Hyperscan's literal matcher, on the same patterns and bytes, confirmation included.
 *
 *   mspm_benchmark [RULES CAPTURE]
 *
 * The patterns are those that the engine looks for in all that TCP servers send; the bytes are the capture's
 * TCP payloads, a packet at a time. Without arguments both are made up.
 */
#include <math.h>
#include <pcap.h>
#include <stdio.h>
#include <time.h>

#include "base/heap.h"
#include "compile/compile.h"
#include "compile/compiler.h"
#include "decode/decode.h"
#include "mspm/tables.h"
#include "rules/load.h"
#include "test.h"

enum { ROUNDS = 7, MADE_UP_PATTERNS = 2400, MADE_UP_SEGMENTS = 10000, SEGMENT = 1460 };

static struct pattern *patterns;
static size_t pattern_count;
static struct span *segments;
static size_t segment_count, total_bytes;

static void add_pattern(const struct pattern *pattern)
{
	for (size_t i = 0; i < pattern_count; i++)
		if (!memcmp(&patterns[i], pattern, sizeof *pattern))
			return;
	*APPEND(patterns, pattern_count) = *pattern;
}

static void add_segment(struct span bytes)
{
	*APPEND(segments, segment_count) = (struct span){ heap_copy(bytes.data, bytes.len), bytes.len };
	total_bytes += bytes.len;
}

static void add_patterns(const struct filter *filter, const struct fast_pattern *fast_patterns)
{
	for (size_t i = 0; filter->floating && i < filter->pattern_start[filter->floating->pattern_count];
	     i++)
		add_pattern(&fast_patterns[filter->pattern_rules[i].rule].pattern);
}

static void ignore(void *user, const char *text)
{
}

static bool read_rules(const char *path, struct error *error)
{
	struct rule_loader *loader = rule_loader_create(ignore, NULL);
	bool read = rule_loader_path(loader, path, error);
	struct ruleset *ruleset = ruleset_compile(rule_loader_finish(loader), &settings_default, error);
	struct fast_pattern *fast_patterns = fast_patterns_choose(ruleset->list, false, ruleset->chosen);
	const struct filter *raw = &ruleset->any[TRANSPORT_TCP][TO_CLIENT].payload;
	add_patterns(raw, fast_patterns);
	for (size_t id = 0; id < ruleset->list->buffer_count; id++)
		if (buffer_is_stream(ruleset->list->buffers[id]))
			add_patterns(&ruleset->by_buffer[id][TO_CLIENT], fast_patterns);
	free(fast_patterns);
	ruleset_destroy(ruleset);
	return read;
}

static bool read_capture(const char *path, struct error *error)
{
	pcap_t *capture = pcap_open_offline(path, error->text);
	struct pcap_pkthdr *header;
	const uint8_t *data;
	static struct counters counters;
	while (capture && pcap_next_ex(capture, &header, &data) == 1) {
		struct packet packet = { .data = (uint8_t *)data, .len = header->caplen };
		decode_packet(&(struct decoder){ &settings_default, &counters }, &packet);
		if (packet.ip_proto == IPPROTO_TCP && packet.payload_len)
			add_segment(packet_payload(&packet));
	}
	if (capture)
		pcap_close(capture);
	return capture;
}

static void make_up_text(uint64_t *seed, uint8_t *bytes, size_t len)
{
	static const char letters[] = "  eeettaaooiinnsshrdlcumwfgypbvk<>=\"/.";
	for (size_t i = 0; i < len; i++)
		bytes[i] = letters[random_below(seed, sizeof letters - 1)];
}

static void make_up(void)
{
	uint64_t seed = 1;
	for (unsigned i = 0; i < MADE_UP_PATTERNS; i++) {
		struct pattern pattern = { .len = i % 7 ? MAX_PATTERN : 4 + random_below(&seed, 7),
					   .nocase = i % 2 };
		make_up_text(&seed, pattern.bytes, pattern.len);
		add_pattern(&pattern);
	}
	for (unsigned i = 0; i < MADE_UP_SEGMENTS; i++) {
		uint8_t bytes[SEGMENT];
		make_up_text(&seed, bytes, sizeof bytes);
		add_segment((struct span){ bytes, sizeof bytes });
	}
}

static double cpu_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double time_scan(const struct mspm *mspm, struct hits *hits, size_t *found)
{
	double start = cpu_seconds();
	*found = 0;
	for (size_t i = 0; i < segment_count; i++) {
		mspm_scan(mspm, segments[i], hits);
		*found += hits->count;
	}
	return cpu_seconds() - start;
}

int main(int argc, char **argv)
{
	static const char *const names[] = { "hash filter", "portable twin", "Hyperscan" };
	struct error error;
	if (argc != 3) {
		make_up();
	} else if (!read_rules(argv[1], &error) || !read_capture(argv[2], &error)) {
		fprintf(stderr, "%s\n", error.text);
		return EXIT_FAILURE;
	}
	struct mspm *matchers[COUNT_OF(names)];
	struct hits hits = { 0 };
	double best[] = { INFINITY, INFINITY, INFINITY };
	size_t found[COUNT_OF(names)];
	struct pool pool = { 0 };
	for (unsigned kernel = 0; kernel < COUNT_OF(names); kernel++) {
		matchers[kernel] = mspm_compile(&pool, patterns, pattern_count, kernel, &error);
		assert_non_null(matchers[kernel]);
		hits_fit(&hits, matchers[kernel]);
	}
	for (unsigned round = 0; round < ROUNDS; round++)
		for (unsigned kernel = 0; kernel < COUNT_OF(names); kernel++)
			best[kernel] = fmin(best[kernel], time_scan(matchers[kernel], &hits, &found[kernel]));
	printf("%zu patterns, %zu bytes in %zu segments\n", pattern_count, total_bytes, segment_count);
	for (unsigned kernel = 0; kernel < COUNT_OF(names); kernel++) {
		printf("%-15s %6.2f Gbit/s  %5.2f times Hyperscan  %zu hits\n", names[kernel],
		       (double)total_bytes * 8e-9 / best[kernel], best[MSPM_HYPERSCAN] / best[kernel],
		       found[kernel]);
		assert_int_equal(found[kernel], found[MSPM_HYPERSCAN]);
		mspm_fini(matchers[kernel]);
	}
	hits_fini(&hits);
	pool_free(&pool);
	return EXIT_SUCCESS;
}
