/*
 * The order in which a queue plays its frames. Several copies of the capture take turns, a frame each. They
 * start evenly spread over one lap, so that no two are at the same frame:
 *
 *     copy 0  |-- lap 0 --|-- lap 1 --|
 *     copy 1      |-- lap 0 --|-- lap 1 --|
 *     copy 2          |-- lap 0 --|-- lap 1 --|
 *                     |--- steady ----|
 *
 * Neighbouring copies are at the same stage of their conversations, so a round strides across them. In plain
 * order, requests would come in runs, and so would handshakes, which no wire does.
 *
 * Only the steady part is timed: every copy's flows are open then, and the tables are warm.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct schedule {
	uint64_t frames, laps, copies;
	uint64_t round, end;
	uint64_t copy, first, last; /* the copies from `first` up to `last` play in this round */
	uint64_t left, stride;
};

struct turn {
	uint64_t frame;
	uint16_t variant; /* differs for each lap of each copy */
};

/* With `steady_only` it leaves out the rest, which suits only a player without state. */
void schedule_init(struct schedule *schedule, uint64_t frames, unsigned laps, unsigned copies,
		   bool steady_only);
bool schedule_is_steady(const struct schedule *schedule);
/* Not once it is over. */
struct turn schedule_take(struct schedule *schedule);

static inline bool schedule_is_over(const struct schedule *schedule)
{
	return schedule->round >= schedule->end;
}
