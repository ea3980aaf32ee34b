/* From one packet's matches to alerts and a verdict: flowbits, pass rules, thresholds and drops. */
#include "reference/reference.h"

enum { MAX_LOGGED_ALERTS = 256 };

#define EACH_MATCH(match, reference)                                                                         \
	for (struct ref_match * (match) = (reference)->matches;                                              \
	     (match) < (reference)->matches + (reference)->match_count; (match)++)

static enum truth negate(enum truth truth)
{
	return YES - truth;
}

static size_t index_of(const struct reference *reference, const struct ref_match *match)
{
	return (size_t)(match->rule - reference->rules->rules);
}

static enum part last_part(const struct ref_rule *rule)
{
	return (enum part)max_u64(part_of(rule->chains[0].buffer), part_of(last_buffer(rule)));
}

/* Of two matches in one packet, the docs order only those of one stream, or of one side's messages. */
static enum order {
	EARLIER,
	TOGETHER,
	LATER,
	UNORDERED
} order_of(const struct ref_match *a, const struct ref_match *b)
{
	if (a->source != b->source || a->side != b->side)
		return UNORDERED;
	if (a->message != b->message)
		return a->message < b->message ? EARLIER : LATER;
	enum part first = last_part(a->rule), second = last_part(b->rule);
	if (first == BODY && second == BODY && last_buffer(a->rule) != last_buffer(b->rule))
		return UNORDERED;
	return first == second ? TOGETHER : first < second ? EARLIER : UNORDERED;
}

/* What the bit is when `reader` tests it, or after the packet if that is NULL. */
static enum truth flowbit(struct reference *reference, const struct flow_state *flow, unsigned bit,
			  const struct ref_match *reader)
{
	enum truth wrote[] = { [SET] = NO, [UNSET] = NO };
	EACH_MATCH(writer, reference)
	{
		if (!writer->rule->write || writer->rule->written_bit != bit)
			continue;
		enum order order = reader ? order_of(writer, reader) : EARLIER;
		/* A head that comes in one packet is inspected at once, and its drop and pass rules first. */
		if (reader && order == EARLIER && writer->message == reader->message &&
		    last_part(reader->rule) == HEADER_LINES && reader->rule->action != ALERT)
			order = TOGETHER;
		/* A passive run keeps Suricata's order, in which drop and pass rules come first. */
		bool is_seen =
			order == EARLIER || (order == TOGETHER && !reader->may_be_forgotten &&
					     writer->rule->write == SET && reader->rule->test == ISSET &&
					     (reference->is_inline || reader->rule->action == ALERT));
		if (order != LATER)
			wrote[writer->rule->write] = either(wrote[writer->rule->write],
							    both(writer->truth, is_seen ? YES : MAYBE));
	}
	if (wrote[SET] && wrote[UNSET])
		return MAYBE;
	return both(either(flow->flowbits[bit], wrote[SET]), negate(wrote[UNSET]));
}

static bool writes_flowbits(const struct reference *reference)
{
	for (unsigned i = 0; i < reference->match_count; i++)
		if (reference->matches[i].rule->write)
			return true;
	return false;
}

static void note_waiting(struct side_state *side, size_t rule, const struct ref_match *match,
			 enum truth is_set)
{
	if (is_set == YES) {
		side->waits[rule] = false;
	} else if (!match->done) {
		side->waits[rule] = match->source != TURN_END;
		side->has_waited[rule] = true;
		side->late[rule] = NO;
	}
}

/* A rule writes only a later bit than it tests, so one round settles them all. */
static void test_flowbits(struct reference *reference, struct flow_state *flow)
{
	for (unsigned bit = 0; bit < FLOWBITS; bit++) {
		EACH_MATCH(match, reference)
		{
			if (!match->rule->test || match->rule->tested_bit != bit)
				continue;
			enum truth is_set = flowbit(reference, flow, bit, match);
			if (match->source != MESSAGE && match->rule->test == ISSET)
				note_waiting(&flow->sides[match->side], index_of(reference, match), match,
					     is_set);
			/* A change to any flowbit may hide earlier turns from a rule that tests one. */
			if (match->spans_turns && writes_flowbits(reference))
				match->truth = MAYBE;
			match->truth =
				both(match->truth, match->rule->test == ISSET ? is_set : negate(is_set));
		}
	}
}

/* As in Suricata, a passive run applies the verdict of a Suricata rule when the bytes are acknowledged. */
static bool waits_for_ack(const struct reference *reference, const struct ref_rule *rule)
{
	return !reference->is_inline && rule->dialect == SURICATA && !rule->is_udp;
}

/* A pass rule silences what comes with or after it, and may silence the whole packet. */
static void apply_passes(struct reference *reference)
{
	EACH_MATCH(pass, reference)
	{
		if (pass->rule->action != PASS || !pass->truth)
			continue;
		EACH_MATCH(match, reference)
		{
			bool is_silenced = pass->truth == YES && order_of(pass, match) <= TOGETHER &&
					   !match->rule->write &&
					   (!waits_for_ack(reference, pass->rule) ||
					    (match->rule->dialect == SURICATA && !is_anchored(match->rule)));
			if (match->rule->action != PASS)
				match->truth = both(match->truth, is_silenced ? NO : MAYBE);
		}
	}
}

/* Once a flow is blocked, the rest of the packet need not be inspected. */
static void doubt_what_follows_a_drop(struct reference *reference)
{
	EACH_MATCH(drop, reference)
	{
		if (!can_drop(drop->rule) || !drop->truth || drop->rule->is_udp ||
		    (!reference->is_inline && drop->rule->dialect != SURICATA))
			continue;
		EACH_MATCH(match, reference)
		{
			enum order order = order_of(drop, match);
			if (order == EARLIER || order == UNORDERED)
				match->truth = both(match->truth, MAYBE);
		}
	}
}

/* The server's address is 0, and a client's its number. */
static unsigned address_of(const struct ref_flow *flow, enum side side)
{
	return side == CLIENT ? flow->client : 0;
}

static struct rate *rate_of(struct reference *reference, unsigned index, const struct ref_match *match)
{
	const struct ref_flow *flow = &reference->traffic->flows[index];
	const unsigned keys[] = { [BY_SRC] = address_of(flow, match->side),
				  [BY_DST] = address_of(flow, !match->side),
				  [BY_BOTH] = flow->client,
				  [BY_RULE] = 0,
				  [BY_FLOW] = index };
	return &reference->rates[index_of(reference, match)][keys[match->rule->filter.track]];
}

static bool is_suppressed(const struct ref_flow *flow, const struct ref_match *match)
{
	const struct ref_filter *filter = &match->rule->filter;
	return !filter->client ||
	       (filter->track != BY_DST && address_of(flow, match->side) == filter->client) ||
	       (filter->track != BY_SRC && address_of(flow, !match->side) == filter->client);
}

struct effect {
	enum truth alerts, drops;
};

static struct effect effect_of_nth(const struct ref_rule *rule, unsigned nth, enum truth has_new_action)
{
	unsigned count = rule->filter.count;
	bool alerts = true, acts = true;
	switch (rule->filter.kind) {
	case LIMIT:
		alerts = nth <= count;
		break;
	case EVERY:
		alerts = nth % count == 0;
		acts = alerts || rule->dialect != SURICATA;
		break;
	case BOTH:
		alerts = nth == count;
		acts = nth >= count || rule->dialect != SURICATA;
		break;
	case DETECTION_FILTER:
		alerts = acts = nth > count;
		break;
	default:
		has_new_action = nth > count ? YES : has_new_action;
		return (struct effect){ YES, rule->action == DROP ? negate(has_new_action) : has_new_action };
	}
	return (struct effect){ alerts ? YES : NO, acts && rule->action == DROP ? YES : NO };
}

/* Counts the match, and returns what it does whichever number it may have. */
static struct effect count_match(struct rate *rate, const struct ref_match *match, bool is_new)
{
	rate->matches.max += is_new;
	struct effect effect = effect_of_nth(match->rule, rate->matches.max, rate->has_new_action);
	for (unsigned nth = rate->matches.min + 1; nth < rate->matches.max; nth++) {
		struct effect other = effect_of_nth(match->rule, nth, rate->has_new_action);
		effect.alerts = effect.alerts == other.alerts ? other.alerts : MAYBE;
		effect.drops = effect.drops == other.drops ? other.drops : MAYBE;
	}
	rate->matches.min += match->truth == YES;
	if (rate->matches.max > match->rule->filter.count)
		rate->has_new_action = either(rate->has_new_action,
					      rate->matches.min > match->rule->filter.count ? YES : MAYBE);
	return effect;
}

/* `is_new` unless the same match may have been acted on at an earlier packet. */
static struct effect effect_of(struct reference *reference, unsigned index, const struct ref_match *match,
			       bool is_new)
{
	const struct ref_rule *rule = match->rule;
	struct effect effect = { rule->action != PASS && !rule->noalert ? YES : NO,
				 rule->action == DROP ? YES : NO };
	enum truth truth = match->truth;
	if (rule->filter.kind == SUPPRESS) {
		effect.alerts = is_suppressed(&reference->traffic->flows[index], match) ? NO : YES;
	} else if (rule->filter.kind) {
		effect = count_match(rate_of(reference, index, match), match, is_new);
		truth = both(truth, is_new ? YES : MAYBE);
	}
	return (struct effect){ both(effect.alerts, truth), both(effect.drops, truth) };
}

static bool is_counted(const struct ref_rule *rule)
{
	return rule->filter.kind && rule->filter.kind != SUPPRESS;
}

static void exempt(const struct reference *reference, struct flow_state *flow, const struct ref_match *match,
		   enum truth truth)
{
	struct side_state *side = &flow->sides[match->side];
	bool waits = waits_for_ack(reference, match->rule);
	if (waits && truth && side->exempts != YES) {
		side->exempts = truth;
		side->exempts_at = side->len;
	}
	flow->is_exempt = either(flow->is_exempt, both(truth, waits ? MAYBE : YES));
}

/* Adds to the flow's alerts, and returns whether the packet is dropped. */
static enum truth apply_effects(struct reference *reference, unsigned index)
{
	struct flow_state *flow = &reference->flows[index];
	unsigned certain[MAX_RULES] = { 0 }, possible = 0;
	enum truth drops = NO;
	EACH_MATCH(match, reference)
	{
		if (!match->truth)
			continue;
		size_t rule = index_of(reference, match);
		bool is_new = !match->done || !*match->done;
		struct effect effect = effect_of(reference, index, match, is_new);
		/* Flows end in any order, so any of their last matches may be the one that a threshold logs.
		 */
		if (flow->has_ended && is_counted(match->rule))
			effect.alerts = MAYBE;
		if (match->done)
			*match->done = match->truth;
		if (match->source != MESSAGE)
			flow->sides[match->side].matched[rule] = flow->sides[match->side].len;
		flow->alerts[rule].max += effect.alerts && (is_new || is_counted(match->rule));
		certain[rule] += effect.alerts == YES;
		possible += effect.alerts != NO;
		drops = either(drops, effect.drops);
		for (struct side_state *side = flow->sides; match->rule->write && side < flow->sides + SIDES;
		     side++)
			side->flowbits_changed = side->has_turn ? side->turn_start : side->len;
		flow->has_passed |= match->rule->action == PASS && match->truth == YES;
		if (!match->rule->is_udp && match->rule->action == PASS)
			exempt(reference, flow, match, match->truth);
		else if (waits_for_ack(reference, match->rule))
			exempt(reference, flow, match, effect.drops);
	}
	for (unsigned rule = 0; rule < reference->rules->count && possible <= MAX_LOGGED_ALERTS; rule++)
		flow->alerts[rule].min += certain[rule];
	return drops;
}

/* No match is more certain than `ceiling`. */
static enum truth act(struct reference *reference, unsigned index, enum truth ceiling)
{
	struct flow_state *flow = &reference->flows[index];
	EACH_MATCH(match, reference)
	{
		match->truth = both(both(match->truth, ceiling), negate(flow->is_exempt));
	}
	test_flowbits(reference, flow);
	apply_passes(reference);
	for (unsigned bit = 0; bit < FLOWBITS; bit++)
		flow->flowbits[bit] = flowbit(reference, flow, bit, NULL);
	if (flow->is_blocked || flow->has_ended || !reference->is_inline)
		doubt_what_follows_a_drop(reference);
	return apply_effects(reference, index);
}

/* What was undecided may be decided when inspection stops. */
static enum truth allow_for_an_early_end(struct reference *reference, unsigned index)
{
	matches_at_end(reference, index, MAYBE);
	return act(reference, index, MAYBE);
}

static void pause_traffic(struct reference *reference, const struct ref_packet *pause)
{
	for (const struct ref_packet *packet = reference->traffic->packets; packet < pause; packet++) {
		struct flow_state *flow = &reference->flows[packet->flow];
		if (flow->has_ended || flow->is_blocked)
			continue;
		flow->has_ended = true;
		matches_at_end(reference, packet->flow, YES);
		act(reference, packet->flow, YES);
	}
	for (unsigned rule = 0; rule < reference->rules->count; rule++) {
		const struct ref_filter *filter = &reference->rules->rules[rule].filter;
		for (struct rate *rate = reference->rates[rule]; rate < reference->rates[rule] + MAX_FLOWS;
		     rate++) {
			if (filter->seconds < PAUSE_SECONDS)
				rate->matches = (struct range){ 0, 0 };
			if (filter->timeout < PAUSE_SECONDS)
				rate->has_new_action = NO;
		}
	}
}

void reference_start(struct reference *reference, const struct ref_rules *rules,
		     const struct traffic *traffic, struct messages messages[MAX_FLOWS][SIDES],
		     bool is_inline)
{
	reference->rules = rules;
	reference->traffic = traffic;
	reference->messages = messages;
	reference->is_inline = is_inline;
	memset(reference->flows, 0, traffic->flow_count * sizeof *reference->flows);
	memset(reference->rates, 0, sizeof reference->rates);
}

enum truth reference_step(struct reference *reference, const struct ref_packet *packet, bool is_withheld)
{
	if (packet->kind == PAUSE) {
		pause_traffic(reference, packet);
		return NO;
	}
	struct flow_state *flow = &reference->flows[packet->flow];
	if (flow->is_blocked)
		return YES;
	flow->is_blocked = is_withheld && reference->traffic->flows[packet->flow].kind != UDP;
	matches_at_packet(reference, packet);
	enum truth drops = act(reference, packet->flow, YES);
	struct side_state *other = &flow->sides[!packet->side];
	if (flow->is_blocked)
		allow_for_an_early_end(reference, packet->flow);
	if (other->exempts)
		drops = either(drops, allow_for_an_early_end(reference, packet->flow));
	if (packet->acked >= other->exempts_at) {
		flow->is_exempt = either(flow->is_exempt, other->exempts);
		other->exempts = NO;
	}
	return drops;
}
