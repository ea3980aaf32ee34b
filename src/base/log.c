#include "base/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

enum { MAX_LINE_BYTES = 2048 };

void log_line(const char *format, ...)
{
	char line[MAX_LINE_BYTES];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(line, sizeof line, format, arguments);
	va_end(arguments);
	for (char *at = line; *at; at++)
		if (iscntrl((unsigned char)*at))
			*at = '?';
	fprintf(stderr, "weir: %s\n", line);
}
