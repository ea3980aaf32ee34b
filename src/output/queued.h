/* An event made self-contained, so that it can cross to the output thread. */
#pragma once

#include "verdict/event.h"

enum { MAX_QUEUED_PACKET_BYTES = 65535 };

/* Which of a packet's bytes some log wants. */
struct queued_needs {
	bool payload, packet, alert_packet;
};

struct queued {
	const struct rule *rule;
	uint16_t node;
	uint64_t time_us;
	enum event_type type;
	enum event_verdict verdict;
	enum direction direction;

	address_t source, destination;
	uint16_t source_port, destination_port;
	uint16_t vlan[2];
	uint8_t ip_version, ip_proto;
	bool has_ports, has_icmp, has_packet, has_flow;
	uint8_t icmp_type, icmp_code;
	uint8_t port, link, drop, limit, limit_action;
	uint32_t packet_len;
	uint64_t unlogged; /* events for the same reason or limit that were left out since the last */

	uint8_t service, flow_flags;
	const char *flow_state; /* static */
	uint64_t flow_id, flow_start_us;
	uint64_t flow_bytes[2];
	uint32_t flow_packets[2];

	const char *anomaly; /* static */

	/* Their bytes follow. */
	struct transaction transaction;
	struct span payload, packet;
};

size_t queued_size(const struct event *event, const struct queued_needs *needs);
/* `queued` has room for queued_size(), and may not move afterwards. */
void queued_fill(struct queued *queued, const struct event *event, const struct queued_needs *needs);
