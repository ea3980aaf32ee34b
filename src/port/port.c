#include "port/port.h"

#include <time.h>

#include "port/interface.h"

enum { NANOSECONDS_IN_US = 1000 };

bool port_has_link(struct port *port)
{
	if (port->interface)
		return interface_examine(port->interface).has_link;
	return !port->ops->has_link || port->ops->has_link(port);
}

bool port_set_link(struct port *port, bool up)
{
	if (port->interface)
		return interface_set_up(port->interface, up);
	return port->ops->set_link && port->ops->set_link(port, up);
}

uint64_t port_clock_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * US_PER_S + (uint64_t)now.tv_nsec / NANOSECONDS_IN_US;
}
