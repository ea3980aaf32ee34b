#include "bench/meter.h"

#include <math.h>
#include <rte_cycles.h>
#include <time.h>

#include "base/bytes.h"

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

void meter_note_received(struct meter *meter, unsigned frames, uint64_t bytes, uint64_t now)
{
	if (meter->spell_frames >= SPELL_FRAMES) {
		double ns = (double)(now - meter->spell_start) * NS_PER_S / (double)rte_get_tsc_hz();
		meter->spells[min_u64((uint64_t)ns / meter->spell_frames, SPELL_STEPS - 1)]++;
		meter->spell_frames = 0;
	}
	if (!meter->spell_frames)
		meter->spell_start = now;
	meter->spell_frames += frames;
	meter->frames += frames;
	meter->bytes += bytes;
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

/* One of a meter's arrays of counts. */
struct histogram {
	size_t offset;
	unsigned steps, steps_a_unit;
};

static uint64_t count_at(const struct meter *meters, unsigned count, struct histogram histogram,
			 unsigned step)
{
	uint64_t sum = 0;
	for (unsigned i = 0; i < count; i++)
		sum += ((const uint32_t *)((const char *)&meters[i] + histogram.offset))[step];
	return sum;
}

/* By percentile, rounded up. Empty if nothing was timed. */
static json_t *percentiles(const struct meter *meters, unsigned count, struct histogram histogram)
{
	static const char *const ranks[] = { "10", "50", "90", "99", "99.9", "99.99" };
	uint64_t total = 0, seen = 0;
	for (unsigned step = 0; step < histogram.steps; step++)
		total += count_at(meters, count, histogram, step);
	json_t *result = json_object();
	unsigned step = 0;
	for (size_t i = 0; total && i < COUNT_OF(ranks); i++) {
		while ((double)seen < (double)total * strtod(ranks[i], NULL) / 100)
			seen += count_at(meters, count, histogram, step++);
		json_object_set_new(result, ranks[i], json_real((double)step / histogram.steps_a_unit));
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
	const struct histogram inside = { offsetof(struct meter, inside), METER_STEPS, METER_STEPS_A_US },
			       with_queue = { offsetof(struct meter, with_queue), METER_STEPS,
					      METER_STEPS_A_US },
			       spells = { offsetof(struct meter, spells), SPELL_STEPS, 1 };
	return json_pack("{sI sI sf sf so so so}", "frames", (json_int_t)frames, "bytes", (json_int_t)bytes,
			 "seconds", seconds, "cpu_seconds", cpu_seconds, "inside_us",
			 percentiles(meters, count, inside), "with_queue_us",
			 percentiles(meters, count, with_queue), "spell_ns",
			 percentiles(meters, count, spells));
}
