#include "rules/header.h"

#include <netinet/in.h>

#include "keywords/builder.h"
#include "keywords/hooks.h"
#include "rules/sets.h"

enum { CLASSIC_TRANSPORTS = 4 };

static const struct action_name actions[] = {
	{ "alert", ACTION_ALERT },
	{ "drop", ACTION_DROP },
	{ "block", ACTION_DROP },
	{ "sdrop", ACTION_DROP, RULE_NO_ALERT },
	{ "pass", ACTION_PASS },
	{ "log", ACTION_ALERT, RULE_NO_ALERT },
	{ "rewrite", ACTION_ALERT },
	{ "react", ACTION_REJECT, RULE_REJECT_SENDER | RULE_REJECT_RECEIVER },
	{ "reject", ACTION_REJECT, RULE_REJECT_SENDER },
	{ "rejectsrc", ACTION_REJECT, RULE_REJECT_SENDER },
	{ "rejectdst", ACTION_REJECT, RULE_REJECT_RECEIVER },
	{ "rejectboth", ACTION_REJECT, RULE_REJECT_SENDER | RULE_REJECT_RECEIVER },
};

static const struct transport {
	const char *name;
	int16_t ip_proto;
	uint8_t ip_version;
	uint32_t flags;
} transports[] = {
	{ "tcp", IPPROTO_TCP },
	{ "udp", IPPROTO_UDP },
	{ "icmp", IPPROTO_ICMP },
	{ "ip", -1 },
	[CLASSIC_TRANSPORTS] = { "tcp-pkt", IPPROTO_TCP, 0, RULE_PACKET },
	{ "tcp-stream", IPPROTO_TCP, 0, RULE_STREAM_ONLY },
	{ "sctp", IPPROTO_SCTP },
	{ "icmpv4", IPPROTO_ICMP, 4 },
	{ "icmpv6", IPPROTO_ICMP, 6 },
	{ "ipv4", -1, 4 },
	{ "ip4", -1, 4 },
	{ "ipv6", -1, 6 },
	{ "ip6", -1, 6 },
	{ "pkthdr", -1 },
};

const struct action_name *action_named(struct span word)
{
	for (size_t i = 0; i < COUNT_OF(actions); i++)
		if (span_equal_nocase(word, span_of(actions[i].name)))
			return &actions[i];
	return NULL;
}

static const struct transport *transport_named(struct span word)
{
	for (size_t i = 0; i < COUNT_OF(transports); i++)
		if (span_equal_nocase(word, span_of(transports[i].name)))
			return &transports[i];
	return NULL;
}

bool header_is_classic(struct span protocol)
{
	const struct transport *transport = transport_named(protocol);
	return transport && transport < transports + CLASSIC_TRANSPORTS;
}

size_t header_words(struct span header, struct span words[HEADER_WORDS])
{
	size_t count = 0;
	for (; (header = span_trim(header)).len; count++) {
		struct span word = { header.data, 0 };
		for (int depth = 0; word.len < header.len && (depth > 0 || !is_blank(word.data[word.len]));
		     word.len++)
			depth += (word.data[word.len] == '[') - (word.data[word.len] == ']');
		span_take(&header, word.len);
		if (count < HEADER_WORDS)
			words[count] = word;
	}
	return count;
}

static bool protocol_parse(struct builder *builder, struct span word)
{
	struct rule *rule = builder->rule;
	const struct transport *transport = transport_named(word);
	if (transport) {
		rule->ip_proto = transport->ip_proto;
		rule->ip_version = transport->ip_version;
		rule->flags |= transport->flags;
		return true;
	}
	char *name = builder_scratch(builder, word);
	if (rule->dialect == DIALECT_SNORT3 && syntax_is(name, "file"))
		return field_select_named(builder, "snort.file_data");
	char *hook = name;
	rule->services = services_named(strsep(&hook, ":"));
	if (!rule->services)
		return REFUSE(builder, "weir has no parser for the protocol `%.40s`", name);
	return !hook || hook_parse(builder, hook);
}

static bool endpoints_parse(struct builder *builder, struct sets *sets, const struct span words[HEADER_WORDS])
{
	struct rule *rule = builder->rule;
	if (span_equal(words[WORD_ARROW], SPAN("<>")))
		rule->flags |= RULE_EITHER_WAY;
	else if (span_equal(words[WORD_ARROW], SPAN("=>")))
		builder->second_part = PART_REQUEST;
	else if (!span_equal(words[WORD_ARROW], SPAN("->")))
		return REFUSE(builder, "the direction must be ->, <> or =>, not `%.*s`",
			      SPAN_ARGS(words[WORD_ARROW]));
	return sets_addresses(sets, words[WORD_SOURCE], &rule->sources, builder->error) &&
	       sets_ports(sets, words[WORD_SOURCE_PORTS], &rule->source_ports, builder->error) &&
	       sets_addresses(sets, words[WORD_DESTINATION], &rule->destinations, builder->error) &&
	       sets_ports(sets, words[WORD_DESTINATION_PORTS], &rule->destination_ports, builder->error);
}

bool header_parse(struct builder *builder, struct sets *sets, struct span header)
{
	struct span words[HEADER_WORDS] = { 0 };
	size_t count = header_words(header, words);
	const struct action_name *action = action_named(words[WORD_ACTION]);
	if (!action)
		return REFUSE(builder, "`%.*s` is not an action", SPAN_ARGS(words[WORD_ACTION]));
	builder->rule->action = action->action;
	builder->rule->flags |= action->flags;
	if (count == 1)
		return REFUSE(builder,
			      "a rule with no header stands for an event built into Snort, which weir lacks");
	if (count != HEADER_WORDS && count != 2)
		return REFUSE(builder,
			      "the header must read: action protocol addresses ports -> addresses ports");
	return protocol_parse(builder, words[WORD_PROTOCOL]) &&
	       (count == 2 || endpoints_parse(builder, sets, words));
}
