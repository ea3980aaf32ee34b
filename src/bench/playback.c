#include "bench/playback.h"

#include <stdint.h>
#include <stdlib.h>

enum { MAX_VARIANTS = UINT16_MAX };

static bool parse_count(const char *text, unsigned *count)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);
	*count = (unsigned)value;
	return !*end && value && value <= MAX_VARIANTS;
}

bool playback_parse(char *const *words, struct playback *playback)
{
	char *rate_end;
	*playback = (struct playback){ .rate = strtod(words[2], &rate_end) };
	return !*rate_end && playback->rate >= 0 && parse_count(words[0], &playback->laps) &&
	       parse_count(words[1], &playback->copies) && playback->laps * playback->copies <= MAX_VARIANTS;
}
