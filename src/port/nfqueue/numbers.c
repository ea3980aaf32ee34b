#include "port/nfqueue/numbers.h"

#include <ctype.h>
#include <stdlib.h>

static bool take_number(const char **text, unsigned long *number)
{
	if (!isdigit((unsigned char)**text))
		return false;
	char *end;
	*number = strtoul(*text, &end, 10);
	*text = end;
	return *number <= UINT16_MAX;
}

/* iptables writes a range with a colon, and nftables with a dash. */
static bool take_range(const char **text, unsigned long *first, unsigned long *last)
{
	if (!take_number(text, first))
		return false;
	*last = *first;
	if (**text != ':' && **text != '-')
		return true;
	++*text;
	return take_number(text, last) && *first <= *last;
}

static bool add(struct queue_numbers *numbers, uint16_t number, struct error *error)
{
	for (unsigned i = 0; i < numbers->count; i++)
		if (numbers->all[i] == number)
			return error_set(error, "queue %u is given twice", number);
	if (numbers->count == COUNT_OF(numbers->all))
		return error_set(error, "at most %zu queues fit in one weir", COUNT_OF(numbers->all));
	numbers->all[numbers->count++] = number;
	return true;
}

bool queue_numbers_parse(const char *text, struct queue_numbers *numbers, struct error *error)
{
	static const char separators[] = ", []"; /* a YAML list comes as [0,1] */
	numbers->count = 0;
	const char *at = text + strspn(text, separators);
	do {
		unsigned long first = 0, last = 0;
		if (!take_range(&at, &first, &last))
			return error_set(error,
					 "'%s' is not a queue number up to 65535, or a range such as 0:3",
					 text);
		for (; first <= last; first++)
			if (!add(numbers, (uint16_t)first, error))
				return false;
		at += strspn(at, separators);
	} while (*at);
	return true;
}
