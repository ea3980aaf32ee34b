/* Stream events up to the end of the handshake. */
#include "stream/audit/step.h"

enum { MAX_OTHER_SYNS = 10, MAX_OTHER_SYN_ACKS = 5 };

static void take_syn(const struct step *step)
{
	struct audit_end *sender = step->sender;
	sender->first_seq = step->seq;
	sender->next_seq = step->end_seq + 1;
	sender->acked_seq = step->seq + 1;
	sender->window_end = sender->acked_seq + sender->window;
	sender->scale = step->scale;
	sender->has_scale = step->has_scale;
	sender->has_timestamps = step->has_timestamp;
	sender->timestamp = step->timestamp;
	sender->timestamp_s = step->time_s;
	step->peer->window = step->window;
	step->peer->window_end = step->peer->acked_seq + step->window;
	step->audit->is_fast_open |= step->has_fast_open || step->len;
}

static void count_other_syn(const struct step *step, unsigned max, enum packet_event flood)
{
	struct audit_end *sender = step->sender;
	if (step->seq == sender->first_seq && step->timestamp == sender->timestamp)
		return;
	if (sender->other_syns == max)
		packet_events_add(step->events, flood);
	else
		sender->other_syns++;
}

static void take_syn_ack(const struct step *step)
{
	step->audit->state = STATE_SYN_RECEIVED;
	step->peer->first_seq = step->ack == step->peer->next_seq ? step->peer->first_seq : step->ack - 1;
	step->peer->next_seq = step->peer->acked_seq = step->ack;
	take_syn(step);
}

static void syn_sent_syn_ack(const struct step *step)
{
	const struct audit_end *peer = step->peer;
	const bool acks_syn = step->ack == peer->first_seq + 1, acks_all = step->ack == peer->next_seq;
	if (step->is_from_client && !step->audit->is_simultaneous) {
		RAISE(step->events, 3whs_synack_in_wrong_direction);
	} else if (step->is_from_client && !acks_syn) {
		RAISE(step->events, 4whs_synack_with_wrong_ack);
	} else if (step->is_from_client && step->seq != step->sender->first_seq) {
		RAISE(step->events, 4whs_synack_with_wrong_syn);
	} else if (!acks_syn && !acks_all &&
		   !peer->other_syns) { /* only the latest of several SYNs is known */
		RAISE(step->events, 3whs_synack_with_wrong_ack);
	} else {
		if (acks_syn && !acks_all)
			RAISE(step->events, 3whs_synack_tfo_data_ignored);
		step->audit->is_simultaneous = step->is_from_client;
		take_syn_ack(step);
	}
}

static void in_syn_sent(const struct step *step)
{
	if (!(step->flags & TCP_SYN))
		return;
	if (step->flags & TCP_ACK) {
		syn_sent_syn_ack(step);
		return;
	}
	if (step->is_from_client)
		count_other_syn(step, MAX_OTHER_SYNS, PACKET_EVENT_3whs_syn_flood);
	else
		step->audit->is_simultaneous = true;
	take_syn(step);
}

static void syn_received_syn(const struct step *step)
{
	if (!(step->flags & TCP_ACK) && !step->is_from_client) {
		RAISE(step->events, 3whs_syn_toclient_on_syn_recv);
	} else if (!(step->flags & TCP_ACK)) {
		if (step->seq != step->sender->first_seq)
			RAISE(step->events, 3whs_syn_resend_diff_seq_on_syn_recv);
	} else if (step->is_from_client) {
		RAISE(step->events, 3whs_synack_toserver_on_syn_recv);
	} else if (step->ack != step->peer->acked_seq) {
		RAISE(step->events, 3whs_synack_resend_with_diff_ack);
	} else if (step->seq != step->sender->first_seq) {
		count_other_syn(step, MAX_OTHER_SYN_ACKS, PACKET_EVENT_3whs_synack_flood);
	}
}

static void establish(const struct step *step)
{
	step->audit->state = STATE_ESTABLISHED;
	step_accept(step);
}

static void syn_received_server_ack(const struct step *step)
{
	if (step->audit->is_simultaneous) {
		if (step->seq != step->sender->next_seq)
			RAISE(step->events, 4whs_wrong_seq);
		else if (step_ack_is_valid(step, PACKET_EVENT_4whs_invalid_ack))
			establish(step);
	} else if (step->is_inline && step->len && !step->audit->is_fast_open) {
		RAISE(step->events, 3whs_ack_data_inject);
	} else if (step->audit->is_fast_open || !is_before(step->ack, step->peer->next_seq)) {
		establish(step); /* the capture missed the client's ACK, or the server need not wait for it */
	} else {
		RAISE(step->events, 3whs_ack_in_wrong_dir);
	}
}

static void syn_received_client_ack(const struct step *step)
{
	struct audit_end *server = step->peer;
	if (server->other_syns && step->seq == step->sender->next_seq) { /* it picks one of the SYN-ACKs */
		server->first_seq = step->ack - 1;
		server->next_seq = server->acked_seq = server->window_end = step->ack;
	}
	const bool is_next = step->seq == step->sender->next_seq;
	const bool is_ahead = is_before(step->sender->next_seq, step->seq) &&
			      !is_before(step->sender->window_end, step->seq);
	if ((is_next || is_ahead) && step->ack - server->acked_seq <= server->next_seq - server->acked_seq)
		establish(step);
	else if (is_next)
		RAISE(step->events, 3whs_right_seq_wrong_ack_evasion);
	else
		RAISE(step->events, 3whs_wrong_seq_wrong_ack);
}

static void in_syn_received(const struct step *step)
{
	if (step->flags & TCP_FIN)
		audit_first_fin(step);
	else if (step->flags & TCP_SYN)
		syn_received_syn(step);
	else if (step->flags & TCP_ACK && step_timestamp_is_valid(step))
		(step->is_from_client ? syn_received_client_ack : syn_received_server_ack)(step);
}

void audit_handshake(const struct step *step)
{
	if (step->audit->state == STATE_SYN_RECEIVED) {
		in_syn_received(step);
	} else if (step->audit->state == STATE_SYN_SENT) {
		in_syn_sent(step);
	} else if (step->flags & TCP_FIN) {
		RAISE(step->events, fin_but_no_session);
	} else if ((step->flags & (TCP_SYN | TCP_ACK)) == TCP_SYN) {
		step->audit->state = STATE_SYN_SENT;
		take_syn(step);
	}
}
