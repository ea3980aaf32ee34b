/* What the kernel says of an interface. */
#pragma once

#include <stdbool.h>

struct interface {
	unsigned mtu, rx_queues;
	bool is_up, has_link, has_address, is_ethernet, strips_vlans, merges_frames;
};

struct interface interface_examine(const char *name);
bool interface_set_up(const char *name, bool up);
