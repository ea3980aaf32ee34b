#include "stream/audit/step.h"

/* RFC 7323 5.5: after this long a sender's clock may have come round. */
enum { MAX_TIMESTAMP_IDLE_S = 24 * 24 * 3600 };

bool step_ack_is_valid(const struct step *step, enum packet_event event)
{
	const struct audit_end *peer = step->peer;
	if (!(step->flags & TCP_ACK))
		return true;
	if (is_before(step->ack, peer->acked_seq)
		    ? !peer->window || peer->acked_seq - step->ack <= peer->window
		    : !is_before(later_of(peer->window_end, peer->next_seq), step->ack))
		return true;
	RAISE(step->events, pkt_invalid_ack);
	return packet_events_add(step->events, event);
}

bool step_timestamp_is_valid(const struct step *step)
{
	const struct audit_end *sender = step->sender;
	if (!step->has_timestamp || !sender->has_timestamps || !step->peer->has_timestamps ||
	    !sender->timestamp)
		return true;
	return (step->timestamp && !is_before(step->timestamp, sender->timestamp)) ||
	       step->time_s - sender->timestamp_s > MAX_TIMESTAMP_IDLE_S ||
	       RAISE(step->events, pkt_invalid_timestamp);
}

void step_accept(const struct step *step)
{
	struct audit_end *sender = step->sender, *peer = step->peer;
	if (step->has_timestamp && step->seq == sender->next_seq) {
		sender->timestamp = step->timestamp;
		sender->timestamp_s = step->time_s;
	}
	sender->next_seq = later_of(sender->next_seq, step->end_seq + !!(step->flags & TCP_FIN));
	sender->has_sent = true;
	peer->window = step->window;
	if (step->flags & TCP_ACK)
		peer->acked_seq = later_of(peer->acked_seq, step->ack);
	peer->window_end = later_of(peer->window_end, peer->acked_seq + peer->window);
}
