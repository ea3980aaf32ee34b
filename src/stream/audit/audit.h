/*
 * The stream audit: follows a connection through the states of RFC 9293, as an observer in the middle sees
 * them, and raises a stream event for each segment that does not fit. It keeps its own numbers and changes no
 * verdict: reassembly must allow for whatever a receiver might accept, while this is as strict as Suricata's
 * events are.
 */
#pragma once

#include "decode/events.h"

/* What one end has sent, and what the other has offered to take from it. */
struct audit_end {
	uint32_t first_seq; /* of its SYN */
	uint32_t next_seq, acked_seq;
	uint32_t window, window_end;
	uint32_t timestamp, timestamp_s; /* its latest in order, and when that came */
	uint8_t scale;			 /* of the windows that it offers */
	uint8_t other_syns;		 /* SYNs or SYN-ACKs that differed from the first */
	bool has_scale, has_timestamps;
	bool has_sent, has_reset, is_probing;
};

/* All zero is a connection that has shown no SYN. */
struct stream_audit {
	struct audit_end end[2]; /* the opener's first */
	uint8_t state, state_before_reset;
	uint8_t opener; /* enum direction */
	bool is_simultaneous, is_fast_open;
};

/* Takes each segment of a connection that has a whole header and a good checksum, and adds its events. */
void stream_audit(struct stream_audit *audit, const struct packet *packet, enum direction direction,
		  bool is_inline, struct packet_events *events);
