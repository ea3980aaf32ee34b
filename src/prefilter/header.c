#include "prefilter/header.h"

static bool ends_fit(const struct match *match, const struct rule *rule, bool test_ports, bool swapped)
{
	if (test_ports &&
	    !(port_set_has(rule->destination_ports, swapped ? match->source_port : match->destination_port) &&
	      port_set_has(rule->source_ports, swapped ? match->destination_port : match->source_port)))
		return false;
	return address_set_has(rule->sources, swapped ? match->destination : match->source) &&
	       address_set_has(rule->destinations, swapped ? match->source : match->destination);
}

bool header_ends_fit(const struct match *match, const struct rule *rule, bool test_ports)
{
	return ends_fit(match, rule, test_ports, false) ||
	       (rule->flags & RULE_EITHER_WAY && ends_fit(match, rule, test_ports, true));
}

static bool is_first_turn(const struct match *match)
{
	return match->flow && match->ip_proto == IPPROTO_TCP && !match->flow->turn_len[!match->direction];
}

static bool is_established(const struct prefilter *prefilter, const struct rule *rule)
{
	const struct flow *flow = prefilter->match->flow;
	/* Bytes on a SYN reach the server too (RFC 7413). */
	if (rule->flags & (RULE_PAYLOAD | RULE_FIELDS))
		return flow_established(flow) || (flow->last_speaker && !(rule->flags & RULE_PACKET));
	/* Suricata has no session yet at a flow's first packet. Inline, that must not let the packet by. */
	bool is_first = flow->packets[TO_SERVER] + flow->packets[TO_CLIENT] == 1;
	if (is_first && rule->dialect == DIALECT_SURICATA && !rule->services &&
	    (!prefilter->is_inline || rule->flags & RULE_NOT_ESTABLISHED))
		return false;
	return flow_established(flow);
}

static bool state_fits(const struct prefilter *prefilter, const struct rule *rule)
{
	const struct match *match = prefilter->match;
	if (!match->flow)
		return rule->directions == ON_BOTH && !(rule->flags & RULE_ESTABLISHED);
	if (!(rule->directions & 1U << match->direction))
		return false;
	return !(rule->flags & (RULE_ESTABLISHED | RULE_NOT_ESTABLISHED)) ||
	       is_established(prefilter, rule) == !!(rule->flags & RULE_ESTABLISHED);
}

static bool network_fits(const struct match *match, const struct rule *rule)
{
	const int ip_proto = match->ip_proto;
	if (rule->ip_proto >= 0 && rule->ip_proto != ip_proto &&
	    !(rule->ip_proto == IPPROTO_ICMP && ip_proto == IPPROTO_ICMPV6))
		return false;
	if (rule->only_ip_proto >= 0 && rule->only_ip_proto != ip_proto)
		return false;
	if (rule->ip_version &&
	    rule->ip_version != (match->flow ? match->flow->ip_version : match->packet->ip_version))
		return false;
	/* A fragment has no transport header to go by, and its bytes are inspected when its datagram is
	 * whole. */
	return match->flow || !(match->packet->flags & PACKET_FRAGMENT) ||
	       !(rule->source_ports || rule->destination_ports ||
		 (rule->flags & RULE_PAYLOAD && !(rule->flags & RULE_PACKET)));
}

bool header_fits(const struct prefilter *prefilter, const struct rule *rule)
{
	const struct match *match = prefilter->match;
	const unsigned service = match->flow ? match->flow->service : 0;
	if (rule->flags & RULE_SERVICE_ONLY && !prefilter->service_is_new)
		return false;
	bool by_service = rule->services & BIT(service);
	if (rule_needs_service(rule)) {
		if (!by_service)
			return false;
		by_service = false;
	} else if (rule->services) {
		/* Snort goes by the service once it knows one, and by the ports until then. */
		bool is_known = prefilter->ruleset->snort_services & BIT(service);
		by_service &= is_known || rule->flags & RULE_FIELDS;
		if (!by_service && is_known && (rule->flags & RULE_FIELDS || !is_first_turn(match)))
			return false;
	}
	return network_fits(match, rule) && header_ends_fit(match, rule, !by_service) &&
	       state_fits(prefilter, rule) && rule_node_roles(prefilter->graph, rule) & NODE_REACHABLE;
}
