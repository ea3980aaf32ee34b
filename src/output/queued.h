/* An event made self-contained, so that it can cross to the output thread. */
#pragma once

#include "flow/history.h"
#include "verdict/event.h"

enum { MAX_QUEUED_PACKET_BYTES = 65535 };

/* What some log wants of an alert or an anomaly, besides what is always copied. */
struct queued_needs {
	bool payload, packet, anomaly_packet, macs;
	uint16_t stream_bytes;
};

/* How far a connection has come, by the names that Suricata logs. */
enum tcp_state {
	TCP_STATE_NONE,
	TCP_STATE_SYN_SENT,
	TCP_STATE_SYN_RECV,
	TCP_STATE_ESTABLISHED,
	TCP_STATE_FIN_WAIT1,
	TCP_STATE_FIN_WAIT2,
	TCP_STATE_CLOSE_WAIT,
	TCP_STATE_LAST_ACK,
	TCP_STATE_CLOSED,
	TCP_STATES
};

enum flow_state { FLOW_STATE_NEW, FLOW_STATE_ESTABLISHED, FLOW_STATE_CLOSED, FLOW_STATES };

struct queued {
	const struct rule *rule;
	const char *anomaly; /* static */
	uint64_t time_us;
	uint64_t unlogged; /* events for the same reason or limit that were left out since the last */
	enum event_type type;
	enum event_verdict verdict;
	enum direction direction;
	uint16_t node;
	uint8_t limit, limit_action, anomaly_kind;

	/* The source is the sender in `direction`. */
	address_t source, destination;
	uint16_t source_port, destination_port;
	uint16_t vlan[2];
	uint8_t ip_version, ip_proto;
	bool has_ports, has_icmp, has_packet, has_flow, has_history;
	uint8_t icmp_type, icmp_code;

	uint8_t service, flow_flags, flow_state, tcp_state;
	bool is_unrecognised, is_at_exit;
	uint64_t flow_id, flow_start_us;
	uint64_t flow_bytes[2];
	uint32_t flow_packets[2], blocker_sid;
	struct flow_history history;

	struct packet decoded;	 /* its `data` is that of `packet`, and so may be shorter than it says */
	bool packet_is_reversed; /* its sender is the event's destination */

	/* Their bytes follow. */
	struct transaction transaction;
	struct span flowbits, flowints; /* uint32_t ids; each of the second is followed by its value */
	struct span packet, payload, stream;
};

size_t queued_size(const struct event *event, const struct queued_needs *needs);
/* `queued` has room for queued_size(), and may not move afterwards. `history` may be NULL. */
void queued_fill(struct queued *queued, const struct event *event, const struct flow_history *history,
		 const struct queued_needs *needs);
/* The same event as its destination would have sent it. It shares the bytes. */
struct queued queued_reversed(const struct queued *queued);

extern const char *const flow_state_names[FLOW_STATES], *const tcp_state_names[TCP_STATES];
