/*
 * weir-generator: plays a capture into one port and takes it back from another, for tools/memif.py. The
 * memory port makes the frames, and its queue stands in for a NIC's: a frame that finds it full is lost.
 */
#include <float.h>
#include <rte_cycles.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/log.h"
#include "bench/memory_port.h"
#include "port/open.h"
#include "port/runtime.h"

enum { POOL_FRAMES = 8192, MAX_IN_FLIGHT = 1 << 16, EXIT_USAGE = 2 };
enum { LINK_POLLS = 3000, LINK_POLL_US = 10000, PATIENCE_S = 1 };
enum { PORT_NAMES_AT = 1, PLAYBACK_AT = 3, CAPTURE_AT = 6 };

struct generator {
	struct port *source, *out, *back;
	struct meter *meter;
	struct rte_mbuf *waiting[MAX_BURST]; /* for room in `out` */
	unsigned waiting_count, waiting_sent;
	uint64_t sent, sent_bytes, returned, last_progress;
	/* Frames come back in order, so the nth to return is the nth sent, unless one was lost. */
	struct stamps in_flight[MAX_IN_FLIGHT];
};

static void send_some(struct generator *generator, uint64_t now)
{
	if (generator->waiting_sent == generator->waiting_count) {
		generator->waiting_count =
			generator->source->ops->receive(generator->source, 0, generator->waiting, MAX_BURST);
		generator->waiting_sent = 0;
		for (unsigned i = 0; i < generator->waiting_count; i++) {
			generator->in_flight[(generator->sent + i) % MAX_IN_FLIGHT] =
				*memory_port_stamps(generator->source, generator->waiting[i]);
			generator->sent_bytes += generator->waiting[i]->pkt_len;
		}
	}
	const unsigned left = generator->waiting_count - generator->waiting_sent;
	const unsigned count =
		left ? generator->out->ops->send(generator->out, 0,
						 generator->waiting + generator->waiting_sent, left)
		     : 0;
	generator->waiting_sent += count;
	generator->sent += count;
	if (count)
		generator->last_progress = now;
}

static bool take_back(struct generator *generator)
{
	struct rte_mbuf *frames[MAX_BURST];
	const unsigned count = generator->back->ops->receive(generator->back, 0, frames, MAX_BURST);
	const uint64_t now = rte_rdtsc();
	for (unsigned i = 0; generator->meter->is_running && i < count; i++)
		meter_note_sent(generator->meter,
				&generator->in_flight[(generator->returned + i) % MAX_IN_FLIGHT], now);
	generator->returned += count;
	frames_free(frames, count);
	return count == MAX_BURST;
}

static bool is_done(const struct generator *generator)
{
	return generator->source->ended && generator->waiting_sent == generator->waiting_count &&
	       generator->returned >= generator->sent;
}

static void play(struct generator *generator)
{
	memory_port_rewind(generator->source, generator->meter, false);
	const uint64_t start = generator->last_progress = rte_rdtsc();
	for (uint64_t now = start;
	     !is_done(generator) && now - generator->last_progress < PATIENCE_S * rte_get_tsc_hz();
	     now = rte_rdtsc()) {
		send_some(generator, now);
		while (take_back(generator))
			;
	}
	json_t *report = json_pack(
		"{sI sI sI sI sb sf so}", "sent", (json_int_t)generator->sent, "bytes",
		(json_int_t)generator->sent_bytes, "returned", (json_int_t)generator->returned, "missed",
		(json_int_t)generator->source->ops->missed(generator->source), "is_whole", is_done(generator),
		"seconds", (double)(generator->last_progress - start) / (double)rte_get_tsc_hz(), "steady",
		meter_report(generator->meter, 1));
	json_dumpf(report, stdout, JSON_REAL_PRECISION(DBL_DIG));
	putchar('\n');
	json_decref(report);
}

static bool generate(struct port *const *ports, const struct playback *playback,
		     const struct port_config *config, struct error *error)
{
	for (unsigned polls = 0; !port_has_link(ports[0]) || !port_has_link(ports[1]); usleep(LINK_POLL_US))
		if (++polls == LINK_POLLS)
			return error_set(error, "the ports have no link");
	struct port *source = memory_port_open(playback, config, error);
	if (!source)
		return false;
	struct generator *generator = heap_zalloc(1, sizeof *generator);
	generator->source = source;
	generator->out = ports[0];
	generator->back = ports[1];
	generator->meter = heap_zalloc(1, sizeof *generator->meter);
	play(generator);
	source->ops->close(source);
	free(generator->meter);
	free(generator);
	/* memif can crash a process that polls while its peer goes, so the sensor is stopped first. */
	fflush(stdout);
	while (getchar() != EOF)
		;
	return true;
}

/* The baseline, in the sensor's place. A signal ends it outright, since closing a memif port can hang. */
static _Noreturn bool forward(struct port *const *ports)
{
	puts("ready: forwarding");
	fflush(stdout);
	for (;;) {
		struct rte_mbuf *frames[MAX_BURST];
		const unsigned count = ports[0]->ops->receive(ports[0], 0, frames, MAX_BURST);
		const unsigned sent = count ? ports[1]->ops->send(ports[1], 0, frames, count) : 0;
		frames_free(frames + sent, count - sent);
	}
}

/* With no playback, it forwards. */
static bool run(const char *const *names, const struct playback *playback, struct error *error)
{
	const struct runtime_config runtime = {
		.settings = &settings_default, .ports = names, .port_count = PAIR_PORTS, .frames = POOL_FRAMES
	};
	if (!runtime_start(&runtime, error))
		return false;
	const struct port_config config = { .settings = &settings_default,
					    .pool = frame_pool_create(POOL_FRAMES, error),
					    .rx_queues = 1,
					    .tx_queues = 1 };
	struct port *ports[PAIR_PORTS] = { 0 };
	bool good = config.pool && (ports[0] = port_open(names[0], &config, error)) &&
		    (ports[1] = port_open(names[1], &config, error)) &&
		    (playback ? generate(ports, playback, &config, error) : forward(ports));
	for (unsigned i = 0; i < PAIR_PORTS && ports[i]; i++)
		ports[i]->ops->close(ports[i]);
	runtime_stop();
	return good;
}

int main(int argc, char **argv)
{
	struct playback playback;
	const bool plays = argc == CAPTURE_AT + 1 && playback_parse(argv + PLAYBACK_AT, &playback);
	if (!plays && argc != PLAYBACK_AT) {
		fputs("Usage: weir-generator PORT PORT [LAPS COPIES RATE CAPTURE]\n"
		      "Plays the capture into the first port as weir-bench does, takes it back from the "
		      "second, prints\n"
		      "the result as JSON, and waits for the end of its input. With only the ports, forwards "
		      "from the\n"
		      "first to the second. tools/memif.py runs it.\n",
		      stderr);
		return EXIT_USAGE;
	}
	playback.capture = plays ? argv[CAPTURE_AT] : NULL;
	struct error error;
	if (run((const char *const *)argv + PORT_NAMES_AT, plays ? &playback : NULL, &error))
		return EXIT_SUCCESS;
	log_line("%s", error.text);
	return EXIT_FAILURE;
}
