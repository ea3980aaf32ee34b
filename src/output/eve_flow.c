/* The `flow` and `netflow` events, and what other events say of their flow. */
#include <netinet/in.h>

#include "output/eve_parts.h"

const char *const flow_state_names[FLOW_STATES] = { "new", "established", "closed" };
const char *const tcp_state_names[TCP_STATES] = { "none",	 "syn_sent",  "syn_recv",
						  "established", "fin_wait1", "fin_wait2",
						  "close_wait",	 "last_ack",  "closed" };

static void put_totals(struct text *out, const struct queued *event)
{
	json_put_number(out, "pkts_toserver", event->flow_packets[TO_SERVER]);
	json_put_number(out, "pkts_toclient", event->flow_packets[TO_CLIENT]);
	json_put_number(out, "bytes_toserver", event->flow_bytes[TO_SERVER]);
	json_put_number(out, "bytes_toclient", event->flow_bytes[TO_CLIENT]);
	eve_put_time(out, "start", event->flow_start_us);
}

void eve_put_flow_so_far(const struct eve *eve)
{
	const struct queued *event = eve->event;
	json_open(eve->out, "flow", '{');
	put_totals(eve->out, event);
	if (event->direction == TO_SERVER) {
		eve_put_ends(eve, event);
	} else {
		const struct queued reversed = queued_reversed(event);
		eve_put_ends(eve, &reversed);
	}
	json_close(eve->out, '}');
}

static void put_end(struct text *out, const struct queued *event)
{
	eve_put_time(out, "end", event->time_us);
	json_put_number(out, "age", event->time_us / US_PER_S - event->flow_start_us / US_PER_S);
}

static void put_flag_byte(struct text *out, const char *key, uint8_t flags)
{
	json_open(out, key, '"');
	text_hex_number(out, flags, 2);
	json_close(out, '"');
}

static void put_flag_names(struct text *out, uint8_t flags)
{
	static const char *const names[] = { "fin", "syn", "rst", "psh", "ack", "urg", "ecn", "cwr" };
	for (; flags; flags &= flags - 1)
		json_put_bool(out, names[__builtin_ctz(flags)], true);
}

static void put_tcp(struct text *out, const struct queued *event)
{
	const uint8_t client = event->history.sender[TO_SERVER].tcp_flags;
	const uint8_t server = event->history.sender[TO_CLIENT].tcp_flags;

	json_open(out, "tcp", '{');
	put_flag_byte(out, "tcp_flags", client | server);
	put_flag_byte(out, "tcp_flags_ts", client);
	put_flag_byte(out, "tcp_flags_tc", server);
	put_flag_names(out, client | server);
	if (event->tcp_state)
		json_put_string(out, "state", tcp_state_names[event->tcp_state]);
	json_close(out, '}');
}

static void put_spi(struct text *out, const struct queued *event)
{
	if (event->ip_proto == IPPROTO_ESP)
		json_put_number(out, "spi", event->history.spi);
}

void eve_put_flow(const struct eve *eve)
{
	const struct queued *event = eve->event;
	struct text *out = eve->out;

	put_spi(out, event);
	if (event->has_icmp && event->flow_packets[TO_CLIENT]) {
		json_put_number(out, "response_icmp_type", event->history.sender[TO_CLIENT].icmp_type);
		json_put_number(out, "response_icmp_code", event->history.sender[TO_CLIENT].icmp_code);
	}
	json_open(out, "flow", '{');
	put_totals(out, event);
	put_end(out, event);
	json_put_string(out, "state",
			event->history.is_bypassed ? "bypassed" : flow_state_names[event->flow_state]);
	if (event->history.is_bypassed)
		json_put_string(out, "bypass", event->flow_flags & FLOW_OFFLOADED ? "capture" : "local");
	json_put_string(out, "reason", event->is_at_exit ? "shutdown" : "timeout");
	json_put_bool(out, "alerted", event->flow_flags & FLOW_ALERTED);
	if (event->flow_flags & (FLOW_BLOCKED | FLOW_PASSED))
		json_put_string(out, "action", event->flow_flags & FLOW_BLOCKED ? "drop" : "pass");
	if (event->verdict == EVENT_WOULD_BLOCK && eve_is_native(eve))
		json_put_bool(out, "would_block", true);
	json_close(out, '}');
	if (event->ip_proto == IPPROTO_TCP)
		put_tcp(out, event);
}

void eve_put_netflow(const struct eve *eve)
{
	const struct queued *event = eve->event;
	const struct sender_history *sender = &event->history.sender[event->direction];
	struct text *out = eve->out;

	put_spi(out, event);
	json_open(out, "netflow", '{');
	json_put_number(out, "pkts", event->flow_packets[event->direction]);
	json_put_number(out, "bytes", event->flow_bytes[event->direction]);
	eve_put_time(out, "start", event->flow_start_us);
	put_end(out, event);
	json_put_number(out, "min_ttl", sender->min_ttl);
	json_put_number(out, "max_ttl", sender->max_ttl);
	json_close(out, '}');
	if (event->ip_proto != IPPROTO_TCP)
		return;
	json_open(out, "tcp", '{');
	put_flag_byte(out, "tcp_flags", sender->tcp_flags);
	put_flag_names(out, sender->tcp_flags);
	json_close(out, '}');
}
