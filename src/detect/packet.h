/* Rules on one packet: its headers, and its payload apart from any stream. */
#pragma once

#include "detect/detect.h"

/* Each evaluates the prefilter's candidates. `is_streamed`: the stream's rules see the payload too. */
void detect_packet(struct detect *detect, bool is_streamed);
/* Rewrites the payload for those that match, inline. */
void detect_replacers(struct detect *detect);
/* Only those that test nothing but the flow's service. */
void detect_service(struct detect *detect);

/* Evaluates one rule on the packet's own payload. */
bool packet_matches(struct detect *detect, const struct rule *rule);

static inline bool is_packet_rule(const struct rule *rule)
{
	return rule->flags & RULE_PACKET || !(rule->flags & RULE_PAYLOAD);
}

static inline bool is_anchored_on_packets(const struct rule *rule)
{
	return (rule->flags & (RULE_ANCHORED | RULE_STREAM_ONLY)) == RULE_ANCHORED;
}
