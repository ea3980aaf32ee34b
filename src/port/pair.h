/* Inline ports come in pairs: 0 with 1, 2 with 3, and so on. The even ones face one side of the wire. */
#pragma once

#include <stddef.h>

enum { PAIR_PORTS = 2, MAX_PORTS = 16 };

/* The port by which a frame leaves: the other of its pair, or the only one. */
static inline unsigned port_peer(unsigned index, size_t count)
{
	return index ^ (count > 1);
}
