/* The decoder audit, one function a layer. Each takes all bytes from its header on, and trusts none of them.
 */
#pragma once

#include "decode/events.h"
#include "decode/wire.h"

struct audit {
	const struct settings *settings;
	const struct packet *packet;
	struct packet_events *events;
};

void audit_ipv4(const struct audit *audit, struct span bytes);
void audit_ipv6(const struct audit *audit, struct span bytes);
/* False if the protocol is none that it knows. */
bool audit_transport(const struct audit *audit, uint8_t protocol, struct span bytes);
void audit_icmpv4(const struct audit *audit, struct span bytes);
void audit_icmpv6(const struct audit *audit, uint8_t hop_limit, struct span bytes);
void audit_gre(const struct audit *audit, struct span bytes);
void audit_udp_tunnel(const struct audit *audit, uint16_t port, struct span payload);

enum { ETHER_ARP = 0x0806, ETHER_PPPOE_DISCOVERY = 0x8863 };
