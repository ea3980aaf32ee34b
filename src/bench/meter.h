/* What one queue of the memory port measures, while its playing is steady. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Steps of a tenth of a microsecond. The last also counts whatever took longer than its 20 ms. */
enum { METER_STEPS_A_US = 10, METER_STEPS = 20000 * METER_STEPS_A_US };

/* A spell holds every kind of frame, yet is short enough to fall between a neighbour's bursts. */
enum { SPELL_FRAMES = 32768, SPELL_STEPS = 16384 };

/* In cycles of the time-stamp counter. */
struct stamps {
	uint64_t arrived, received;
};

struct meter {
	bool is_running;
	uint64_t frames, bytes;
	double seconds, cpu_seconds;
	double steps_a_cycle;
	uint64_t spell_start, spell_frames;
	uint32_t spells[SPELL_STEPS]; /* by the nanoseconds that a frame took */
	uint32_t inside[METER_STEPS], with_queue[METER_STEPS];
};

/* Starts or stops the clocks. */
void meter_toggle(struct meter *meter);
void meter_note_received(struct meter *meter, unsigned frames, uint64_t bytes, uint64_t now);
void meter_note_sent(struct meter *meter, const struct stamps *stamps, uint64_t now);
/* Of queues that ran side by side. */
json_t *meter_report(const struct meter *meters, unsigned count);
