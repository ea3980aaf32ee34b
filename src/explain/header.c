/* Which parts of a rule's header a packet does not fit. Whether it fits at all is for the engine to say. */
#include "rules/header.h"
#include "base/syntax.h"
#include "explain/story.h"
#include "prefilter/header.h"

enum { MAX_WORD_SHOWN = 60 };

static uint8_t ip_proto_of(const struct match *match)
{
	return match->flow ? match->flow->ip_proto : match->packet->ip_proto;
}

static unsigned ip_version_of(const struct match *match)
{
	return match->flow ? match->flow->ip_version : match->packet->ip_version;
}

static bool protocol_fits(const struct match *match, const struct rule *rule)
{
	int ip_proto = ip_proto_of(match);
	return (rule->ip_proto < 0 || rule->ip_proto == ip_proto ||
		(rule->ip_proto == IPPROTO_ICMP && ip_proto == IPPROTO_ICMPV6)) &&
	       (rule->only_ip_proto < 0 || rule->only_ip_proto == ip_proto) &&
	       (!rule->ip_version || rule->ip_version == ip_version_of(match));
}

static unsigned end_misfits(const struct detect *detect, const struct rule *rule, bool test_ports)
{
	const struct match *match = detect->match;
	if (header_ends_fit(detect->match, rule, test_ports))
		return 0;
	unsigned misfits = address_set_has(rule->sources, match->source) ? 0 : MISFIT_SOURCE;
	if (!address_set_has(rule->destinations, match->destination))
		misfits |= MISFIT_DESTINATION;
	if (test_ports && !port_set_has(rule->source_ports, match->source_port))
		misfits |= MISFIT_SOURCE_PORT;
	if (test_ports && !port_set_has(rule->destination_ports, match->destination_port))
		misfits |= MISFIT_DESTINATION_PORT;
	return misfits;
}

unsigned header_misfits(const struct detect *detect, const struct rule *rule)
{
	const struct match *match = detect->match;
	if (header_fits(detect->prefilter, rule))
		return 0;
	if (!protocol_fits(match, rule))
		return MISFIT_PROTOCOL;
	if (match->flow ? !(rule->directions & 1U << match->direction) : rule->directions != ON_BOTH)
		return MISFIT_DIRECTION;

	bool has_service = rule->services & BIT(match->flow ? match->flow->service : 0);
	bool ports_may_do = rule->flags & RULE_SERVICE_OR_PORTS;
	unsigned misfits = end_misfits(detect, rule, !(has_service && ports_may_do));
	struct rule stateless = *rule, serviceless = *rule;
	stateless.flags &= ~(RULE_ESTABLISHED | RULE_NOT_ESTABLISHED);
	serviceless.services = 0;
	serviceless.flags &= ~RULE_SERVICE_ONLY;
	if (!misfits && header_fits(detect->prefilter, &stateless))
		return MISFIT_STATE;
	if ((rule->services && !has_service) || (!misfits && header_fits(detect->prefilter, &serviceless)))
		misfits |= MISFIT_SERVICE;
	return misfits ? misfits : MISFIT_OTHER;
}

/* A packet that goes the wrong way says nothing of the rest of the header. */
int64_t header_score(unsigned misfits)
{
	return misfits & MISFIT_DIRECTION ? -MISFIT_DIRECTION : -__builtin_popcount(misfits);
}

static void show_word(const struct rule *rule, unsigned index, FILE *out)
{
	struct span words[HEADER_WORDS] = { 0 };
	header_words((struct span){ (const uint8_t *)rule->text, strcspn(rule->text, "(") }, words);
	fputs(" is not in ", out);
	show_text((struct span){ words[index].data, min_u64(words[index].len, MAX_WORD_SHOWN) }, out);
	fputs(words[index].len > MAX_WORD_SHOWN ? "...\n" : "\n", out);
}

static void describe_ends(const struct detect *detect, const struct rule *rule, unsigned misfits, FILE *out)
{
	const struct match *match = detect->match;
	for (int is_source = 1; is_source >= 0; is_source--) {
		const char *end = is_source ? "source" : "destination";
		if (misfits & (is_source ? MISFIT_SOURCE : MISFIT_DESTINATION)) {
			fprintf(out, "    %s address ", end);
			show_address(is_source ? match->source : match->destination, ip_version_of(match),
				     out);
			show_word(rule, is_source ? WORD_SOURCE : WORD_DESTINATION, out);
		}
		if (misfits & (is_source ? MISFIT_SOURCE_PORT : MISFIT_DESTINATION_PORT)) {
			fprintf(out, "    %s port %u", end,
				is_source ? match->source_port : match->destination_port);
			show_word(rule, is_source ? WORD_SOURCE_PORTS : WORD_DESTINATION_PORTS, out);
		}
	}
}

static void describe_service(const struct flow *flow, const struct rule *rule, FILE *out)
{
	fprintf(out, "    the flow's protocol is %s",
		flow && flow->service ? protocols[flow->service]->name : "not recognised");
	const char *joint = "; the rule is for ";
	for (uint64_t services = rule->services; services; services &= services - 1, joint = " or ")
		fprintf(out, "%s%s", joint, protocols[__builtin_ctzll(services)]->name);
	fputc('\n', out);
}

void header_describe(const struct detect *detect, const struct rule *rule, unsigned misfits, FILE *out)
{
	if (misfits & MISFIT_PROTOCOL) {
		fputs("    the rule is not for ", out);
		show_protocol(ip_proto_of(detect->match), out);
		fprintf(out, " over IPv%u\n", ip_version_of(detect->match));
	}
	describe_ends(detect, rule, misfits, out);
	if (misfits & MISFIT_SERVICE)
		describe_service(detect->match->flow, rule, out);
	if (misfits & MISFIT_DIRECTION)
		fprintf(out, "    the rule is for packets to the %s, and there were none\n",
			rule->directions == ON_TO_SERVER ? "server" : "client");
	if (misfits & MISFIT_STATE)
		fprintf(out, "    the rule needs a flow that is %sestablished\n",
			rule->flags & RULE_ESTABLISHED ? "" : "not ");
	if (misfits & MISFIT_OTHER)
		fputs(detect->prefilter->graph
			      ? "    the policy graph did not bring the packet to the rule's node\n"
			      : "    the packet is a fragment or has no flow\n",
		      out);
}
