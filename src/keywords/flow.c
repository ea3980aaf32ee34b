/* Tests on the flow that a packet belongs to. */
#include <netinet/in.h>

#include "keywords/builder.h"

#define SERVICE_MODES "direction to_server to_client either final"

struct stream_size {
	struct range range;
	uint8_t sides; /* ON_ bits of the senders */
	bool needs_both;
};

struct flow_count {
	struct range range;
	uint8_t sides; /* ON_ bits of the senders; 0 until the option names them */
	bool of_bytes;
};

struct service_check {
	uint64_t services; /* 0 for `unknown` */
	uint8_t sides;	   /* ON_ bits; 0 for the packet's direction */
	bool negated;
};

static bool fragment_test(const void *wanted, const struct match *match)
{
	return (match->packet && match->packet->flags & PACKET_REBUILT) == *(const bool *)wanted;
}

static bool flow_parse(struct builder *builder, char *value)
{
	static const uint32_t flags[] = { RULE_ESTABLISHED, RULE_NOT_ESTABLISHED, RULE_STREAM_ONLY,
					  RULE_PACKET, 0 };
	static const bool rebuilt[] = { false, true };
	struct rule *rule = builder->rule;
	const bool *fragments = NULL;
	int choice;
	for (const char *word; (word = syntax_next(&value, "," BLANKS));) {
		if (syntax_is(word, "to_server from_client"))
			rule->directions &= ON_TO_SERVER;
		else if (syntax_is(word, "to_client from_server"))
			rule->directions &= ON_TO_CLIENT;
		else if ((choice = syntax_choice(
				  word, "established not_established only_stream no_stream stateless")) >= 0)
			rule->flags |= flags[choice];
		else if ((choice = syntax_choice(word, "no_frag only_frag")) >= 0)
			fragments = &rebuilt[choice];
		else
			return REFUSE(builder, "unknown word `%.40s`", word);
	}
	if (fragments)
		builder_check(builder, fragment_test, fragments);
	if (rule->flags & RULE_ESTABLISHED && rule->flags & RULE_NOT_ESTABLISHED)
		return REFUSE(builder, "no flow is both established and not_established");
	return true;
}

static bool age_test(const void *range, const struct match *match)
{
	const struct flow *flow = match->flow;
	return flow && range_has(range, max_u64(match->time_us, flow->first_us) / US_PER_S -
						flow->first_us / US_PER_S);
}

static bool age_parse(struct builder *builder, char *value)
{
	struct range *range = BUILDER_NEW(builder, struct range);
	return range_parse(value, builder->rule->dialect, false, range, builder->error) &&
	       builder_check(builder, age_test, range);
}

static bool count_test(const void *data, const struct match *match)
{
	const struct flow_count *count = data;
	const struct flow *flow = match->flow;

	for (int direction = TO_SERVER; flow && direction <= TO_CLIENT; direction++)
		if (count->sides & 1 << direction &&
		    range_has(&count->range,
			      count->of_bytes ? flow->bytes[direction] : flow->packets[direction]))
			return true;
	return false;
}

static bool count_parse(struct builder *builder, char *value)
{
	static const uint8_t sides[] = { ON_TO_SERVER, ON_TO_CLIENT, ON_BOTH };
	struct flow_count *count = pool_copy(builder->pool, builder->keyword->data, sizeof *count);

	if (!count->sides) {
		const int choice =
			syntax_choice(syntax_trim(strsep(&value, ",")), "toserver toclient either");

		if (choice < 0 || !value)
			return REFUSE(builder,
				      "it needs toserver, toclient or either, and then a comparison");
		count->sides = sides[choice];
	}
	return range_parse(value, builder->rule->dialect, false, &count->range, builder->error) &&
	       builder_check(builder, count_test, count);
}

/* Sizes are in sequence numbers, so the SYN counts as a byte. */
static bool stream_size_test(const void *data, const struct match *match)
{
	const struct stream_size *size = data;
	if (!match->flow || match->flow->ip_proto != IPPROTO_TCP)
		return false;
	unsigned fitting = 0;
	for (int direction = TO_SERVER; direction <= TO_CLIENT; direction++)
		fitting |= range_has(&size->range, match->flow->stream.side[direction].window.end + 1)
			   << direction;
	return size->needs_both ? fitting == ON_BOTH : fitting & size->sides;
}

/* "server,<,5", or in Snort 3 "<5,to_client". */
static bool stream_size_parse(struct builder *builder, char *value)
{
	static const uint8_t sides[] = { ON_TO_SERVER, ON_TO_CLIENT, ON_BOTH, ON_BOTH };
	struct stream_size *size = BUILDER_NEW(builder, struct stream_size);
	bool is_snort3 = builder->rule->dialect == DIALECT_SNORT3;
	const char *choices = is_snort3 ? "to_server to_client either both" : "client server either both";
	char *first = syntax_trim(strsep(&value, ","));
	char *range = is_snort3 ? first : value;
	const char *side = !is_snort3 ? first : value ? syntax_trim(value) : "either";
	int choice = syntax_choice(side, choices);
	if (choice < 0 || !range)
		return REFUSE(builder, "it needs a comparison, and one of: %s", choices);
	char *comma = strchr(range, ',');
	if (comma)
		*comma = ' ';
	size->sides = sides[choice];
	size->needs_both = syntax_is(side, "both");
	return range_parse(range, builder->rule->dialect, false, &size->range, builder->error) &&
	       builder_check(builder, stream_size_test, size);
}

/* A flow that is still being probed is neither one protocol nor another. */
static bool service_test(const void *data, const struct match *match)
{
	const struct service_check *check = data;
	const struct flow *flow = match->flow;
	const unsigned sides = check->sides ? check->sides : 1U << match->direction;

	if (!flow)
		return false;
	if (!(flow->service || flow->flags & FLOW_PROBED || flow->probed & sides))
		return !check->services;
	return !(check->services & BIT(flow->service)) == check->negated;
}

static bool service_parse(struct builder *builder, char *value)
{
	struct service_check *check = BUILDER_NEW(builder, struct service_check);
	static const uint8_t sides[] = { 0, ON_TO_SERVER, ON_TO_CLIENT, ON_BOTH, ON_BOTH };
	char *name = syntax_trim(strsep(&value, ","));
	const int mode = value ? syntax_choice(syntax_trim(value), SERVICE_MODES) : 0;

	if (mode < 0)
		return REFUSE(builder, "the mode must be one of " SERVICE_MODES);
	check->sides = sides[mode];
	check->negated = syntax_negated(&name);
	if (syntax_is(name, "unknown"))
		return check->negated ? REFUSE(builder, "`unknown` cannot be negated")
				      : builder_check(builder, service_test, check) != NULL;
	check->services = syntax_is(name, "failed") ? BIT(0) : services_named(name);
	if (!check->services)
		return REFUSE(builder, "weir has no parser for the protocol `%.40s`", name);
	builder->has_service_check = true;
	return builder_check(builder, service_test, check);
}

#define COUNT_ROW(name, on, bytes, help)                                                                     \
	{                                                                                                    \
		name, IN_SURICATA, TAKES_VALUE, count_parse, help, &(const struct flow_count)                \
		{                                                                                            \
			.sides = (on), .of_bytes = (bytes)                                                   \
		}                                                                                            \
	}

const struct keyword flow_keywords[] = {
	{ "flow", IN_ALL, TAKES_VALUE, flow_parse,
	  "direction and state; stream or packet; whole or reassembled" },
	{ "flow.age", IN_SURICATA, TAKES_VALUE, age_parse, "seconds since the flow began" },
	COUNT_ROW("flow.pkts", 0, false,
		  "packets so far: `toserver`, `toclient` or `either`, then a comparison"),
	COUNT_ROW("flow.pkts_toserver", ON_TO_SERVER, false, "packets that the client has sent"),
	COUNT_ROW("flow.pkts_toclient", ON_TO_CLIENT, false, "packets that the server has sent"),
	COUNT_ROW("flow.bytes", 0, true,
		  "bytes so far: `toserver`, `toclient` or `either`, then a comparison"),
	COUNT_ROW("flow.bytes_toserver", ON_TO_SERVER, true, "bytes that the client has sent"),
	COUNT_ROW("flow.bytes_toclient", ON_TO_CLIENT, true, "bytes that the server has sent"),
	{ "stream_size", IN_ALL, TAKES_VALUE, stream_size_parse, "TCP bytes that a side has sent" },
	{ "app-layer-protocol", IN_SURICATA, TAKES_VALUE, service_parse,
	  "the protocol recognised, or `failed` or `unknown`" },
	{ 0 },
};
