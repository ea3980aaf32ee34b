#include "bench/schedule.h"

#include <rte_sched_common.h>

/* The rounds by which a copy follows the first. */
static uint64_t delay(const struct schedule *schedule, uint64_t copy)
{
	return copy * schedule->frames / schedule->copies;
}

static uint64_t length(const struct schedule *schedule)
{
	return schedule->frames * schedule->laps;
}

/* Near the golden section, to keep neighbours apart; with no common divisor, to meet every copy. */
static uint64_t stride_among(uint64_t copies)
{
	uint64_t stride = copies * 618 / 1000;
	while (copies && rte_get_gcd64(stride, copies) != 1)
		stride++;
	return stride;
}

static void begin_round(struct schedule *schedule)
{
	const uint64_t playing = schedule->last - schedule->first;
	while (schedule->last < schedule->copies && delay(schedule, schedule->last) <= schedule->round)
		schedule->last++;
	while (schedule->first < schedule->last &&
	       delay(schedule, schedule->first) + length(schedule) <= schedule->round)
		schedule->first++;
	schedule->copy = schedule->first;
	schedule->left = schedule->last - schedule->first;
	if (schedule->left != playing)
		schedule->stride = stride_among(schedule->left);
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
	schedule->copy += schedule->stride;
	if (schedule->copy >= schedule->last)
		schedule->copy -= schedule->last - schedule->first;
	if (!--schedule->left) {
		schedule->round++;
		begin_round(schedule);
	}
	return turn;
}
