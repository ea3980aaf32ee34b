/* weir-bench: weir's own workers, fed from memory. tools/bench.py runs it. */
#include "bench/memory_port.h"
#include "control/run.h"
#include "weir/log.h"

enum { OWN_ARGUMENTS = 2, LAPS_MOST = UINT16_MAX, EXIT_USAGE = 2 };

static bool parse_playback(int argc, char **argv, struct playback *playback)
{
	if (argc <= OWN_ARGUMENTS)
		return false;
	char *laps_end, *rate_end;
	unsigned long laps = strtoul(argv[1], &laps_end, 10);
	*playback = (struct playback){ .laps = (unsigned)laps, .rate = strtod(argv[2], &rate_end) };
	return !*laps_end && !*rate_end && laps && laps <= LAPS_MOST && playback->rate >= 0;
}

static bool open_port(struct run *run, struct playback playback, struct error *error)
{
	const struct settings *settings = run->team.settings;
	playback.capture = run->options->capture;
	if (!playback.capture)
		return error_set(error, "name a capture with -r");
	const struct port_config config = { .settings = settings,
					    .pool = run->team.pool,
					    .rx_queues = (unsigned)settings->worker_count };
	return run_add_port(run, memory_port_open(&playback, &config, error));
}

int main(int argc, char **argv)
{
	struct playback playback;
	if (!parse_playback(argc, argv, &playback)) {
		fputs("Usage: weir-bench LAPS RATE -r CAPTURE -S RULES [weir's other options]\n"
		      "Plays the capture LAPS times at RATE packets a second; 0 is as fast as the workers "
		      "go.\n",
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
		       run_load_rules(&run, &error) && run_traffic(&run, &error);
		run_fini(&run);
	}
	if (!good)
		log_line("%s", error.text);
	options_fini(&options);
	return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
