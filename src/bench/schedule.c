#include "bench/schedule.h"

/* The rounds by which a copy follows the first. */
static uint64_t delay(const struct schedule *schedule, uint64_t copy)
{
	return copy * schedule->frames / schedule->copies;
}

static uint64_t length(const struct schedule *schedule)
{
	return schedule->frames * schedule->laps;
}

static void begin_round(struct schedule *schedule)
{
	while (schedule->last < schedule->copies && delay(schedule, schedule->last) <= schedule->round)
		schedule->last++;
	while (schedule->first < schedule->last &&
	       delay(schedule, schedule->first) + length(schedule) <= schedule->round)
		schedule->first++;
	schedule->copy = schedule->first;
}

void schedule_init(struct schedule *schedule, uint64_t frames, unsigned laps, unsigned copies,
		   bool steady_only)
{
	*schedule = (struct schedule){ .frames = frames, .laps = laps, .copies = copies };
	uint64_t ramp = delay(schedule, copies - 1);
	schedule->round = steady_only ? ramp : 0;
	schedule->end = length(schedule) + (steady_only ? 0 : ramp);
	begin_round(schedule);
}

bool schedule_is_steady(const struct schedule *schedule)
{
	return !schedule_is_over(schedule) && schedule->last - schedule->first == schedule->copies;
}

struct turn schedule_take(struct schedule *schedule)
{
	uint64_t played = schedule->round - delay(schedule, schedule->copy);
	struct turn turn = { .frame = played % schedule->frames,
			     .variant = (uint16_t)(played / schedule->frames * schedule->copies +
						   schedule->copy) };
	if (++schedule->copy == schedule->last) {
		schedule->round++;
		begin_round(schedule);
	}
	return turn;
}
