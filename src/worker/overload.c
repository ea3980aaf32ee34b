#include "worker/overload.h"

enum { WHOLE = 100 };

void overload_observe(struct overload *overload, const struct settings *settings, unsigned depth)
{
	if (depth < settings->overflow_first)
		overload->level = OVERLOAD_NONE;
	else if (depth >= settings->overflow_second)
		overload->level = OVERLOAD_ALL;
	else if (overload->level == OVERLOAD_NONE)
		overload->level = OVERLOAD_SOME;
}

bool overload_gives_away(struct overload *overload, const struct settings *settings)
{
	if (overload->level != OVERLOAD_SOME)
		return overload->level == OVERLOAD_ALL;
	overload->credit += (unsigned)settings->overflow_share;
	if (overload->credit < WHOLE)
		return false;
	overload->credit -= WHOLE;
	return true;
}
