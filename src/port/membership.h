/* Whether an interface belongs to a bridge or the like. */
#pragma once

#include <net/if.h>

#include "base/error.h"

/* A bridge, bond, VRF or switch, and its member: an interface, or a VLAN or the like on top of that. */
struct membership {
	char master[IFNAMSIZ], member[IFNAMSIZ]; /* empty if there is none */
};

bool interface_membership(unsigned index, struct membership *membership, struct error *error);
