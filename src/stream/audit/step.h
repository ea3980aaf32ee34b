/* What the parts of the stream audit share: one segment, and the tests that several states make of it. */
#pragma once

#include "stream/audit/audit.h"

/* The names of the closing states are Suricata's, which calls them as the server would. */
enum audit_state {
	STATE_NONE,
	STATE_SYN_SENT,
	STATE_SYN_RECEIVED,
	STATE_ESTABLISHED,
	STATE_FIN_WAIT_1, /* the server has sent a FIN */
	STATE_FIN_WAIT_2, /* and the client has acknowledged it */
	STATE_CLOSING,
	STATE_TIME_WAIT,
	STATE_CLOSE_WAIT, /* the client has sent a FIN */
	STATE_LAST_ACK,	  /* and so has the server */
	STATE_CLOSED,
};

struct step {
	struct stream_audit *audit;
	struct audit_end *sender, *peer;
	struct packet_events *events;
	uint32_t seq, end_seq, ack, len; /* `end_seq` counts neither SYN nor FIN */
	uint32_t window;		 /* scaled, except on a SYN */
	uint32_t timestamp, time_s;
	uint8_t flags, scale;
	bool is_from_client, is_inline;
	bool has_scale, has_timestamp, has_fast_open;
};

static inline bool is_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

static inline uint32_t later_of(uint32_t a, uint32_t b)
{
	return is_before(a, b) ? b : a;
}

/* If not, raises `pkt_invalid_ack` and `event`. */
bool step_ack_is_valid(const struct step *step, enum packet_event event);
/* If not, raises `pkt_invalid_timestamp`. */
bool step_timestamp_is_valid(const struct step *step);
/* Believes the segment's numbers. */
void step_accept(const struct step *step);

/* For a segment with no RST, in the states up to STATE_SYN_RECEIVED. */
void audit_handshake(const struct step *step);
/* For a segment with no RST or SYN, in the states between STATE_ESTABLISHED and STATE_CLOSED. */
void audit_closing(const struct step *step);
/* For a FIN on an established connection. */
void audit_first_fin(const struct step *step);
