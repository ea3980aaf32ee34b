/* The way into the stream audit, and its events on an established connection. */
#include "decode/tcp_options.h"
#include "stream/audit/step.h"

enum { WINDOW_AT = 14, MAX_SCALE = 14, SCALE_BYTES = 3, TIMESTAMPS_BYTES = 10 };

static void read_options(struct step *step, const uint8_t *tcp)
{
	struct span options = tcp_options(tcp);
	for (struct span option; tcp_option_take(&options, &option);) {
		if (option.data[0] == TCP_OPTION_TIMESTAMPS && option.len == TIMESTAMPS_BYTES) {
			step->has_timestamp = true;
			step->timestamp = load_be32(option.data + 2);
		} else if (option.data[0] == TCP_OPTION_SCALE && option.len == SCALE_BYTES) {
			step->has_scale = true;
			step->scale = (uint8_t)min_u64(option.data[2], MAX_SCALE);
		}
		step->has_fast_open |= option.data[0] == TCP_OPTION_FAST_OPEN;
	}
}

static void established_syn(const struct step *step)
{
	const bool is_same = step->seq == step->sender->first_seq;
	if (!(step->flags & TCP_ACK) && !step->is_from_client)
		RAISE(step->events, est_syn_toclient);
	else if (!(step->flags & TCP_ACK))
		packet_events_add(step->events, is_same ? PACKET_EVENT_est_syn_resend
							: PACKET_EVENT_est_syn_resend_diff_seq);
	else if (step->is_from_client)
		RAISE(step->events, est_synack_toserver);
	else if (step->ack != step->peer->acked_seq)
		RAISE(step->events, est_synack_resend_with_diff_ack);
	else if (!is_same)
		RAISE(step->events, est_synack_resend_with_diff_seq);
	else if (step->sender->has_sent)
		RAISE(step->events, est_synack_resend);
}

static void established_ack(const struct step *step)
{
	struct audit_end *sender = step->sender, *peer = step->peer;
	if (!step_timestamp_is_valid(step))
		return;
	if (peer->is_probing && step->ack == peer->next_seq + 1) {
		RAISE(step->events, est_ack_zwp_data);
		peer->next_seq++;
	}
	if (!step_ack_is_valid(step, PACKET_EVENT_est_invalid_ack))
		return;
	sender->is_probing = step->len == 1 && step->seq == sender->next_seq && !sender->window;
	if (sender->is_probing)
		return;
	if (is_before(step->end_seq, sender->acked_seq) && !is_before(sender->next_seq, step->end_seq)) {
		RAISE(step->events, est_pkt_before_last_ack);
	} else if (is_before(sender->window_end, step->end_seq)) {
		RAISE(step->events, est_packet_out_of_window);
		sender->next_seq = later_of(sender->next_seq, step->end_seq);
	} else {
		step_accept(step);
	}
}

static void take_reset(const struct step *step)
{
	struct stream_audit *audit = step->audit;
	if (step->len)
		RAISE(step->events, rst_with_data);
	if (audit->state == STATE_NONE) {
		RAISE(step->events, rst_but_no_session);
		return;
	}
	if (audit->state != STATE_CLOSED)
		step_timestamp_is_valid(step); /* if not, it still ends the connection (RFC 7323 5.2) */
	const bool is_numbered = audit->state > STATE_SYN_SENT || step->is_from_client;
	if (audit->state == STATE_CLOSED ||
	    (step->ack && !step_ack_is_valid(step, PACKET_EVENT_rst_invalid_ack)) ||
	    (is_numbered && step->seq != step->sender->next_seq))
		return;
	audit->state_before_reset = audit->state;
	audit->state = STATE_CLOSED;
	step->sender->has_reset = true;
}

/* For a segment with no RST. */
static void take_segment(const struct step *step)
{
	const enum audit_state state = step->audit->state;
	if (state < STATE_ESTABLISHED)
		audit_handshake(step);
	else if (state > STATE_ESTABLISHED && step->flags & TCP_SYN && !(step->flags & TCP_FIN))
		RAISE(step->events, shutdown_syn_resend);
	else if (state > STATE_ESTABLISHED)
		audit_closing(step);
	else if (step->flags & TCP_FIN)
		audit_first_fin(step);
	else if (step->flags & TCP_SYN)
		established_syn(step);
	else if (step->flags & TCP_ACK)
		established_ack(step);
}

/* The end that sent a RST goes on, so the connection is taken up where it was. */
static void take_after_reset(const struct step *step)
{
	step->audit->state = step->audit->state_before_reset;
	step->sender->has_reset = false;
	RAISE(step->events, suspected_rst_inject);
	take_segment(step);
}

static bool is_keep_alive(const struct step *step)
{
	return step->len <= 1 && step->seq == step->sender->next_seq - 1;
}

/* It takes back room that was offered (RFC 9293 3.8.6), and follows bytes that were not seen either way. */
static bool is_bad_window_update(const struct step *step)
{
	enum { ROUNDING = 32, SMALL_WINDOW = 1024 };
	const struct audit_end *peer = step->peer;
	const uint32_t edge = step->ack + step->window + (step->window > SMALL_WINDOW ? ROUNDING : 0);
	return is_before(edge, peer->acked_seq + peer->window) && peer->window - step->window > step->len &&
	       is_before(peer->next_seq, step->ack) && is_before(step->sender->next_seq, step->seq);
}

/* Whether a segment after the handshake is one that no state looks at. */
static bool is_set_aside(const struct step *step)
{
	const enum audit_state state = step->audit->state;
	if (state < STATE_ESTABLISHED || state == STATE_CLOSED || step->flags & (TCP_SYN | TCP_FIN | TCP_RST))
		return false;
	return is_keep_alive(step) ||
	       (is_bad_window_update(step) && !RAISE(step->events, pkt_bad_window_update));
}

/* A new connection may use the ports of one that has ended. */
static bool starts_anew(const struct stream_audit *audit, const struct packet *packet,
			enum direction direction)
{
	const uint32_t seq = load_be32(packet->data + packet->l4 + TCP_SEQ);
	return (packet->tcp_flags & (TCP_SYN | TCP_ACK | TCP_RST)) == TCP_SYN &&
	       (audit->state == STATE_NONE ||
		((audit->state == STATE_TIME_WAIT || audit->state >= STATE_LAST_ACK) &&
		 seq != audit->end[direction != audit->opener].first_seq));
}

void stream_audit(struct stream_audit *audit, const struct packet *packet, enum direction direction,
		  bool is_inline, struct packet_events *events)
{
	if (starts_anew(audit, packet, direction))
		*audit = (struct stream_audit){ .opener = direction };
	const uint8_t *tcp = packet->data + packet->l4;
	const bool is_from_client = direction == audit->opener;
	struct step step = {
		.audit = audit,
		.sender = &audit->end[!is_from_client],
		.peer = &audit->end[is_from_client],
		.events = events,
		.seq = load_be32(tcp + TCP_SEQ),
		.ack = load_be32(tcp + TCP_ACK_SEQ),
		.len = packet->payload_len + packet->payload_lost,
		.window = load_be16(tcp + WINDOW_AT),
		.time_s = (uint32_t)(packet->time_us / 1000000),
		.flags = packet->tcp_flags,
		.is_from_client = is_from_client,
		.is_inline = is_inline,
	};
	step.end_seq = step.seq + step.len;
	if (!(step.flags & TCP_SYN) && step.sender->has_scale && step.peer->has_scale)
		step.window <<= step.sender->scale;
	read_options(&step, tcp);

	if (!(step.flags & TCP_ACK) && step.ack)
		RAISE(events, pkt_broken_ack);
	if (is_set_aside(&step))
		return;
	if (audit->state != STATE_NONE && step.len && !(step.flags & TCP_SYN) &&
	    !is_before(step.sender->acked_seq, step.end_seq))
		RAISE(events, pkt_spurious_retransmission);
	if (step.flags & TCP_RST)
		take_reset(&step);
	else if (audit->state != STATE_CLOSED)
		take_segment(&step);
	else if (step.sender->has_reset)
		take_after_reset(&step);
}
