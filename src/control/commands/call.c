#include "control/commands/call.h"

#include <ctype.h>

#include "base/heap.h"

enum { DEFAULT_COUNT = 20, MAX_COUNT = 10000 };

json_t *command_text(const char *text)
{
	json_t *string = json_string(text);
	if (string)
		return string;
	char *plain = heap_string(text);
	for (char *at = plain; *at; at++)
		if (!isascii(*at))
			*at = '?';
	string = json_string(plain);
	free(plain);
	return string;
}

bool command_take_count(struct call *call, size_t *count)
{
	*count = DEFAULT_COUNT;
	if (!call->argc || call->argv[0][strspn(call->argv[0], "0123456789")])
		return true;
	*count = strtoul(*call->argv++, NULL, 10);
	call->argc--;
	return (*count && *count <= MAX_COUNT) ||
	       error_set(call->error, "the count must be from 1 to %d", MAX_COUNT);
}
