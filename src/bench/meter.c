#include "bench/meter.h"

#include <math.h>
#include <rte_cycles.h>
#include <time.h>

#include "weir/bytes.h"

static double read_clock(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / NS_PER_S;
}

void meter_toggle(struct meter *meter)
{
	double sign = meter->is_running ? 1 : -1;
	meter->seconds += sign * read_clock(CLOCK_MONOTONIC);
	/* The whole process's, so that the thread that writes events is paid for. */
	meter->cpu_seconds += sign * read_clock(CLOCK_PROCESS_CPUTIME_ID);
	meter->steps_a_cycle = (double)METER_STEPS_A_US * US_PER_S / (double)rte_get_tsc_hz();
	meter->is_running = !meter->is_running;
}

static uint64_t step_of(const struct meter *meter, uint64_t cycles)
{
	return min_u64((uint64_t)((double)cycles * meter->steps_a_cycle), METER_STEPS - 1);
}

void meter_note_sent(struct meter *meter, const struct stamps *stamps, uint64_t now)
{
	meter->inside[step_of(meter, now - stamps->received)]++;
	meter->with_queue[step_of(meter, now - stamps->arrived)]++;
}

static uint64_t frames_at(const struct meter *meters, unsigned count, bool with_queue, unsigned step)
{
	uint64_t frames = 0;
	for (unsigned i = 0; i < count; i++)
		frames += with_queue ? meters[i].with_queue[step] : meters[i].inside[step];
	return frames;
}

/* Microseconds by percentile, rounded up. Empty if no frame was timed. */
static json_t *percentiles(const struct meter *meters, unsigned count, bool with_queue)
{
	static const char *const ranks[] = { "10", "50", "90", "99", "99.9", "99.99" };
	uint64_t total = 0, seen = 0;
	for (unsigned step = 0; step < METER_STEPS; step++)
		total += frames_at(meters, count, with_queue, step);
	json_t *result = json_object();
	unsigned step = 0;
	for (size_t i = 0; total && i < COUNT_OF(ranks); i++) {
		while ((double)seen < (double)total * strtod(ranks[i], NULL) / 100)
			seen += frames_at(meters, count, with_queue, step++);
		json_object_set_new(result, ranks[i], json_real((double)step / METER_STEPS_A_US));
	}
	return result;
}

json_t *meter_report(const struct meter *meters, unsigned count)
{
	uint64_t frames = 0, bytes = 0;
	double seconds = 0, cpu_seconds = 0;
	for (unsigned i = 0; i < count; i++) {
		frames += meters[i].frames;
		bytes += meters[i].bytes;
		seconds = fmax(seconds, meters[i].seconds);
		cpu_seconds = fmax(cpu_seconds, meters[i].cpu_seconds);
	}
	return json_pack("{sI sI sf sf so so}", "frames", (json_int_t)frames, "bytes", (json_int_t)bytes,
			 "seconds", seconds, "cpu_seconds", cpu_seconds, "inside_us",
			 percentiles(meters, count, false), "with_queue_us",
			 percentiles(meters, count, true));
}
