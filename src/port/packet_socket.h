/* A kernel interface, through libpcap. */
#pragma once

#include "port/port.h"

struct port *packet_socket_open(const char *name, unsigned mtu, const struct port_config *config,
				struct error *error);
