/* weir-bench: weir's own workers, fed from memory. tools/bench.py runs it. */
#include <float.h>
#include <limits.h>

#include "base/heap.h"
#include "base/log.h"
#include "bench/baseline.h"
#include "bench/memory_port.h"
#include "control/run.h"

enum { OWN_ARGUMENTS = 3, EXIT_USAGE = 2 };

static bool open_port(struct run *run, struct playback playback, struct error *error)
{
	const struct settings *settings = run->team.settings;
	playback.capture = run->options->capture;
	if (!playback.capture)
		return error_set(error, "name a capture with -r");
	const struct port_config config = { .settings = settings,
					    .pool = run->team.pool,
					    .rx_queues = (unsigned)settings->worker_count,
					    .tx_queues = (unsigned)settings->worker_count };
	return run_add_port(run, memory_port_open(&playback, &config, error));
}

static double member(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static void print_row(const char *name, const json_t *timing)
{
	const double seconds = member(timing, "seconds");
	const json_t *latency = json_object_get(timing, "with_queue_us");
	printf("%-17s %8.2f Gbit/s %8.3f Mpps", name, member(timing, "bytes") * CHAR_BIT / seconds / 1e9,
	       member(timing, "frames") / seconds / 1e6);
	if (json_object_size(latency))
		printf("   latency %.1f us, and %.1f us at the 99th percentile", member(latency, "50"),
		       member(latency, "99"));
	putchar('\n');
}

static void print_for_person(const json_t *report)
{
	const json_t *plain = json_object_get(report, "forwarding"), *weir = json_object_get(report, "weir");
	if (member(plain, "frames") <= 0 || member(weir, "frames") <= 0) {
		puts("nothing was timed; play more laps");
		return;
	}
	print_row("plain forwarding", plain);
	print_row("weir", weir);
}

static bool measure(struct run *run, bool as_json, struct error *error)
{
	struct port *port = run->team.ports[0];
	unsigned queues = port->rx_queues;
	struct meter *plain = heap_zalloc(queues, sizeof *plain),
		     *inspected = heap_zalloc(queues, sizeof *plain);
	baseline_measure(port, plain);
	memory_port_rewind(port, inspected, false);
	bool good = run_traffic(run, error);
	if (good) {
		json_t *report = json_pack("{so so}", "forwarding", meter_report(plain, queues), "weir",
					   meter_report(inspected, queues));
		if (as_json)
			json_dumpf(report, stdout, JSON_REAL_PRECISION(DBL_DIG));
		putchar('\n');
		if (!as_json)
			print_for_person(report);
		json_decref(report);
	}
	free(plain);
	free(inspected);
	return good;
}

int main(int argc, char **argv)
{
	struct playback playback;
	const bool as_json = argc > 1 && strcmp(argv[1], "--json") == 0;
	argc -= as_json;
	argv += as_json;
	if (argc <= OWN_ARGUMENTS || !playback_parse(argv + 1, &playback)) {
		fputs("Usage: weir-bench [--json] LAPS COPIES RATE -r CAPTURE -S RULES [weir's other "
		      "options]\n"
		      "Plays COPIES of the capture at once, LAPS times each (65535 in all at most), at RATE\n"
		      "packets a second; 0 is as fast as the workers go. It ends with the rates of plain\n"
		      "forwarding and of weir, or with --json with every timing on one line.\n",
		      stderr);
		return EXIT_USAGE;
	}
	struct options options;
	struct error error;
	bool good = options_parse(&options, argc - OWN_ARGUMENTS, argv + OWN_ARGUMENTS, &error);
	if (good) {
		options.config.settings.checksums = CHECKSUMS_NONE; /* the laps change addresses */
		struct run run;
		good = run_init(&run, &options, &error) && open_port(&run, playback, &error) &&
		       run_load_rules(&run, &error) && measure(&run, as_json, &error);
		run_fini(&run);
	}
	if (!good)
		log_line("%s", error.text);
	options_fini(&options);
	return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
