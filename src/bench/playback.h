/* How a capture is to be played. */
#pragma once

#include <stdbool.h>

struct playback {
	const char *capture;
	unsigned laps, copies; /* see schedule.h */
	/* Packets a second, which arrive whether or not they are taken; 0 for as fast as they are taken. */
	double rate;
};

/* From the three words LAPS, COPIES and RATE. */
bool playback_parse(char *const *words, struct playback *playback);
