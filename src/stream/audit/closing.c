/* Stream events from the first FIN on. */
#include "stream/audit/step.h"

/* What each state calls a FIN or another segment that is out of place, and an impossible acknowledgement. */
static const struct names {
	uint8_t fin, other, ack;
} names_by_state[STATE_CLOSED] = {
	[STATE_FIN_WAIT_1] = { PACKET_EVENT_fin1_fin_wrong_seq, PACKET_EVENT_fin1_ack_wrong_seq,
			       PACKET_EVENT_fin1_invalid_ack },
	[STATE_FIN_WAIT_2] = { PACKET_EVENT_fin2_fin_wrong_seq, PACKET_EVENT_fin2_ack_wrong_seq,
			       PACKET_EVENT_fin2_invalid_ack },
	[STATE_CLOSING] = { 0, PACKET_EVENT_closing_ack_wrong_seq, PACKET_EVENT_closing_invalid_ack },
	[STATE_TIME_WAIT] = { 0, PACKET_EVENT_timewait_ack_wrong_seq, PACKET_EVENT_timewait_invalid_ack },
	[STATE_CLOSE_WAIT] = { PACKET_EVENT_closewait_fin_out_of_window,
			       PACKET_EVENT_closewait_ack_out_of_window, PACKET_EVENT_closewait_invalid_ack },
	[STATE_LAST_ACK] = { 0, PACKET_EVENT_lastack_ack_wrong_seq, PACKET_EVENT_lastack_invalid_ack },
};

void audit_first_fin(const struct step *step)
{
	if (!step_timestamp_is_valid(step) || !step_ack_is_valid(step, PACKET_EVENT_fin_invalid_ack))
		return;
	if (is_before(step->seq, step->sender->acked_seq) ||
	    is_before(step->sender->window_end, step->end_seq)) {
		RAISE(step->events, fin_out_of_window);
	} else if (step->flags & TCP_SYN) {
		RAISE(step->events, fin_syn);
	} else {
		step->audit->state = step->is_from_client ? STATE_CLOSE_WAIT : STATE_FIN_WAIT_1;
		step_accept(step);
	}
}

static bool starts_past_window(const struct step *step)
{
	return is_before(step->sender->acked_seq + step->sender->window, step->seq);
}

static bool is_in_place(const struct step *step)
{
	const uint32_t next = step->sender->next_seq;
	if (step->flags & TCP_FIN && step->audit->state == STATE_CLOSE_WAIT)
		return !is_before(step->seq, step->sender->acked_seq) && !starts_past_window(step);
	if (step->flags & TCP_FIN)
		return !is_before(step->end_seq, next - 1) && !starts_past_window(step);
	switch (step->audit->state) {
	case STATE_CLOSE_WAIT:
		return !starts_past_window(step);
	case STATE_LAST_ACK:
		return !is_before(next + 1, step->seq);
	case STATE_CLOSING:
		return step->seq == next;
	case STATE_TIME_WAIT:
		return step->seq - (next - 1) <= 2 || (step->len && step->seq == step->sender->acked_seq);
	default:
		return !is_before(step->sender->window_end, step->end_seq);
	}
}

static enum audit_state next_state(const struct step *step)
{
	const enum audit_state state = step->audit->state;
	const bool is_fin = step->flags & TCP_FIN, is_next = !is_before(step->seq, step->sender->next_seq);
	switch (state) {
	case STATE_FIN_WAIT_1:
		if (is_fin && step->is_from_client)
			return step->flags & TCP_ACK ? STATE_TIME_WAIT : STATE_CLOSING;
		return !is_fin && step->seq == step->sender->next_seq &&
				       !is_before(step->ack, step->peer->next_seq)
			       ? STATE_FIN_WAIT_2
			       : state;
	case STATE_FIN_WAIT_2:
		return is_fin && step->is_from_client ? STATE_TIME_WAIT : state;
	case STATE_CLOSE_WAIT:
		return is_fin && !step->is_from_client ? STATE_LAST_ACK : state;
	case STATE_CLOSING:
		return STATE_TIME_WAIT;
	case STATE_LAST_ACK:
		return is_next ? STATE_CLOSED : state;
	default:
		return STATE_CLOSED;
	}
}

void audit_closing(const struct step *step)
{
	const enum audit_state state = step->audit->state;
	const struct names *names = &names_by_state[state];
	const enum packet_event misplaced = step->flags & TCP_FIN ? names->fin : names->other;
	if (!misplaced || !(step->flags & (TCP_FIN | TCP_ACK)) ||
	    (state == STATE_LAST_ACK && !step->is_from_client) || !step_timestamp_is_valid(step))
		return;
	const bool is_resend = step->len && (is_before(step->seq, step->sender->acked_seq) ||
					     !is_before(step->sender->next_seq, step->end_seq));
	if (is_resend)
		RAISE(step->events, pkt_retransmission);
	if (is_resend && state == STATE_CLOSE_WAIT && !is_before(step->sender->acked_seq, step->end_seq) &&
	    !(step->flags & TCP_FIN)) {
		RAISE(step->events, closewait_pkt_before_last_ack);
	} else if (!is_resend && !is_in_place(step)) {
		packet_events_add(step->events, misplaced);
	} else if (step_ack_is_valid(step, names->ack)) {
		step->audit->state = is_resend ? state : next_state(step);
		step_accept(step);
	}
}
