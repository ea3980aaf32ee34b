/* Lists of addresses and ports that select packets by their headers. */
#pragma once

#include "keywords/rule.h"

/* A packet must fit each one that is not NULL. */
struct header_lists {
	const struct address_set *sources, *destinations, *addresses /* of either end */;
	const struct port_set *source_ports, *destination_ports, *ports /* of either end */;
	const struct port_set *vlans; /* either tag; 0 is untagged */
	int ip_proto;		      /* -1 for any */
};
