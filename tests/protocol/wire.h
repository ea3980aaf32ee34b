/*
 * Writes binary messages for tests. In the text, blanks are ignored and:
 *   0a ff      are bytes in hexadecimal      'text'   is itself, and "text" the same in UTF-16LE
 *   z12        is twelve zeros               %        is the next argument, a struct span
 *   [2 ...]    has its length before it, big-endian in two bytes
 *   {30 ...}   is a DER element with that tag
 */
#pragma once

#include "base/bytes.h"

/* The bytes last until the program ends. */
struct span wire(const char *text, ...);
/* These two last as long, and may be of any length. */
struct span repeated(struct span bytes, size_t times);
struct span joined(struct span first, struct span second);

#define SENT(...)                                                                                            \
	{                                                                                                    \
		TO_SERVER, wire(__VA_ARGS__)                                                                 \
	}
#define ANSWERED(...)                                                                                        \
	{                                                                                                    \
		TO_CLIENT, wire(__VA_ARGS__)                                                                 \
	}
