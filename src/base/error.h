/* A load-time failure in words, passed up to whoever can report it. */
#pragma once

#include <stdbool.h>

struct error {
	char text[512];
};

/* Both return false, so that a caller can `return error_set(...)`. */
__attribute__((format(printf, 2, 3))) bool error_set(struct error *error, const char *format, ...);
/* Puts context, such as "file:line: ", before the text. */
__attribute__((format(printf, 2, 3))) bool error_prefix(struct error *error, const char *format, ...);
