/* weir-bench: weir's own workers, fed from memory. tools/bench.py runs it. */
#include <float.h>
#include <rte_launch.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/log.h"
#include "bench/memory_port.h"
#include "control/run.h"

enum { OWN_ARGUMENTS = 3, MAX_VARIANTS = UINT16_MAX, EXIT_USAGE = 2, NAP_US = 10000 };

static bool parse_count(const char *text, unsigned *count)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);
	*count = (unsigned)value;
	return !*end && value && value <= MAX_VARIANTS;
}

static bool parse_playback(int argc, char **argv, struct playback *playback)
{
	if (argc <= OWN_ARGUMENTS)
		return false;
	char *rate_end;
	*playback = (struct playback){ .rate = strtod(argv[3], &rate_end) };
	return !*rate_end && playback->rate >= 0 && parse_count(argv[1], &playback->laps) &&
	       parse_count(argv[2], &playback->copies) && playback->laps * playback->copies <= MAX_VARIANTS;
}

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

struct forwarding {
	struct port *port;
	atomic_uint next_queue, finished; /* these also order memory, as ThreadSanitizer cannot see DPDK do */
};

/* The baseline: the same frames on the same lcores, sent on unread. */
static int forward_plainly(void *argument)
{
	struct forwarding *forwarding = argument;
	struct port *port = forwarding->port;
	unsigned queue = atomic_fetch_add(&forwarding->next_queue, 1);
	struct rte_mbuf *frames[MAX_BURST];
	while (queue < port->rx_queues && !port->ended)
		port->ops->send(port, queue, frames, port->ops->receive(port, queue, frames, MAX_BURST));
	atomic_fetch_add(&forwarding->finished, 1);
	return 0;
}

static bool measure(struct run *run, struct error *error)
{
	struct port *port = run->team.ports[0];
	unsigned queues = port->rx_queues;
	struct meter *plain = heap_zalloc(queues, sizeof *plain),
		     *inspected = heap_zalloc(queues, sizeof *plain);
	struct forwarding forwarding = { .port = port };
	memory_port_rewind(port, plain, true);
	atomic_store(&forwarding.next_queue, 0);
	rte_eal_mp_remote_launch(forward_plainly, &forwarding, SKIP_MAIN);
	/* DPDK's wait spins, and that would be charged to the forwarding. */
	while (atomic_load(&forwarding.finished) < rte_lcore_count() - 1)
		usleep(NAP_US);
	rte_eal_mp_wait_lcore();

	memory_port_rewind(port, inspected, false);
	bool good = run_traffic(run, error);
	if (good) {
		json_t *report = json_pack("{so so}", "forwarding", meter_report(plain, queues), "weir",
					   meter_report(inspected, queues));
		json_dumpf(report, stdout, JSON_REAL_PRECISION(DBL_DIG));
		putchar('\n');
		json_decref(report);
	}
	free(plain);
	free(inspected);
	return good;
}

int main(int argc, char **argv)
{
	struct playback playback;
	if (!parse_playback(argc, argv, &playback)) {
		fputs("Usage: weir-bench LAPS COPIES RATE -r CAPTURE -S RULES [weir's other options]\n"
		      "Plays COPIES of the capture at once, LAPS times each (65535 in all at most), at RATE\n"
		      "packets a second; 0 is as fast as the workers go. The last line is the timing, as "
		      "JSON.\n",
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
		       run_load_rules(&run, &error) && measure(&run, &error);
		run_fini(&run);
	}
	if (!good)
		log_line("%s", error.text);
	options_fini(&options);
	return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
