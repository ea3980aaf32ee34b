/*
 * A stream has no start or end of its own, so `depth`, `offset` and `^` need one. The peers use the start of
 * a packet or of a reassembled chunk. weir tries the packet, the start of the stream, and the start of the
 * sender's turn: its first byte since the other side last spoke. A turn's end is the buffer's end for
 * negations.
 */
#include "detect/stream.h"

#include "detect/buffers.h"
#include "detect/evaluate.h"
#include "detect/packet.h"
#include "detect/pending.h"
#include "mspm/search.h"
#include "prefilter/header.h"

enum { MAX_STARTS = 2 };

static uint64_t window_of(const struct detect *detect, const struct rule *rule)
{
	return rule_window(rule, detect->settings->stream_window);
}

/* A flow's window is as long as its longest rule needs, and the others see only their own share of it. */
static uint64_t oldest_for(const struct detect *detect, const struct rule *rule)
{
	const struct lookback *lookback = &detect->raw;
	return max_u64(lookback->from,
		       lookback->fresh_from - min_u64(lookback->fresh_from, window_of(detect, rule)));
}

static struct view view_from(struct detect *detect, const struct rule *rule, uint64_t start,
			     enum view_end end)
{
	uint64_t from = max_u64(start, oldest_for(detect, rule));
	return (struct view){ lookback_bytes(&detect->raw, from), from - start, end };
}

static uint64_t flowbit_changed_at(const struct detect *detect, const struct rule *rule)
{
	const struct flowbit_history *history = rule->may_read ? detect_history(detect) : NULL;
	for (size_t i = 0; history && i < COUNT_OF(history->changes); i++)
		if (history->changes[i].signs & rule->may_read)
			return history->changes[i].at[detect->match->direction];
	return 0;
}

/* Where the rule's buffer may start, the latest place first. */
static unsigned starts_for(const struct detect *detect, const struct pending *pending,
			   const struct rule *rule, uint64_t starts[MAX_STARTS])
{
	uint64_t floor = max_u64(pending->floor, flowbit_changed_at(detect, rule));
	uint64_t turn = flow_turn_start(detect->match->flow, detect->match->direction),
		 oldest = max_u64(oldest_for(detect, rule), floor);
	unsigned count = 0;
	if (rule->flags & RULE_ANCHORED) {
		if (turn >= floor)
			starts[count++] = turn;
		else if (rule->dialect == DIALECT_SNORT3 && pending->floor > turn)
			starts[count++] = floor;
		if (turn && !oldest)
			starts[count++] = 0;
		return count;
	}
	if (rule->flags & RULE_END_SENSITIVE && turn > oldest)
		starts[count++] = turn;
	starts[count++] = oldest;
	return count;
}

static bool wakes(struct detect *detect, struct pending *pending, const struct rule *rule)
{
	switch (pending->wait) {
	case WAIT_FAST_PATTERN:
		return pending->is_candidate;
	case WAIT_LITERAL:
		return lookback_has_fresh(&detect->raw, &rule->literals[pending->literal]);
	case WAIT_LENGTH:
		if (pending->lacking <= detect->chunk.len)
			return true;
		pending->lacking -= detect->chunk.len;
		__attribute__((fallthrough));
	case WAIT_ANY_LITERAL:
		for (size_t i = 0; i < rule->literal_count && !pending->is_candidate; i++)
			if (rule->literals[i].buffer->transforms ||
			    (!literal_is_quiet(detect->ruleset, pending->rule, i) &&
			     lookback_has_fresh(&detect->raw, &rule->literals[i])))
				return true;
		return pending->is_candidate;
	default:
		return true;
	}
}

static bool fired(const struct detect *detect, struct pending *pending, const struct rule *rule)
{
	pending->wait = WAIT_FAST_PATTERN;
	pending->floor = detect->raw.window->end;
	pending->expiry = pending->floor + window_of(detect, rule);
	return true;
}

static enum wait wait_after(const struct detect *detect, enum outcome outcome)
{
	if (outcome == OUTCOME_STATE)
		return WAIT_STATE;
	/* A pattern that backtracks in vain on half of its match may take the whole at once. And until the
	 * flow is probed, `app-layer-protocol` has no answer. */
	if (outcome == OUTCOME_LIMIT || flow_is_unprobed(detect->match->flow, detect->match->direction))
		return WAIT_BYTES;
	if (outcome == OUTCOME_NO)
		return WAIT_ANY_LITERAL;
	return match_bytes_lacking(detect->match->worker) && !detect->ruleset->unfiltered ? WAIT_LENGTH
											  : WAIT_BYTES;
}

/* Tries each start, and leaves in `pending` what could still change the result. */
static bool evaluate_stream(struct detect *detect, struct pending *pending, const struct rule *rule,
			    enum view_end end)
{
	uint64_t starts[MAX_STARTS];
	unsigned count = starts_for(detect, pending, rule, starts);
	enum wait wait = WAIT_NOTHING;
	for (unsigned i = 0; i < count; i++) {
		uint16_t missing;
		detect->payload = view_from(detect, rule, starts[i], end);
		detect->values_used = 0;
		if (!payload_has_literals(detect, rule, &missing)) {
			if (view_is_past(&detect->payload, &rule->literals[missing]) || wait > WAIT_LITERAL)
				continue;
			wait = wait && missing != pending->literal ? WAIT_ANY_LITERAL : WAIT_LITERAL;
			pending->literal = missing;
			continue;
		}
		enum outcome outcome =
			rule_lacks_flowbit(detect, rule) ? OUTCOME_STATE : rule_evaluate(detect, rule, true);
		if (outcome == OUTCOME_MATCH)
			return fired(detect, pending, rule);
		const enum wait next = wait_after(detect, outcome);
		if (next == WAIT_LENGTH)
			pending->lacking =
				(uint16_t)min_u64(match_bytes_lacking(detect->match->worker),
						  wait == WAIT_LENGTH ? pending->lacking : UINT16_MAX);
		wait = max_u64(wait, next);
	}
	pending->wait = wait ? wait : WAIT_FAST_PATTERN;
	return wait || pending->floor;
}

/* Snort 3 shows a raw rule the head of an HTTP message only by port. By service, it sees from the body on. */
static bool skip_http_head(struct detect *detect, struct pending *pending, const struct rule *rule)
{
	uint64_t turn = flow_turn_start(detect->match->flow, detect->match->direction);
	if (rule->dialect != DIALECT_SNORT3 ||
	    !(detect->ruleset->http_services & BIT(detect->match->flow->service)) ||
	    turn < detect->raw.from || header_ends_fit(detect->match, rule, true))
		return false;
	struct span bytes = lookback_bytes(&detect->raw, turn);
	const uint8_t *blank_line = search_literal(bytes, SPAN("\n\r\n"), false);
	pending->floor = max_u64(pending->floor,
				 turn + (blank_line ? (size_t)(blank_line - bytes.data) + 3 : bytes.len));
	return true;
}

/* The protocol's `record_progress`, before the chunk; UINT64_MAX if it has none. */
static uint64_t record_progress(const struct match *match)
{
	const struct flow *flow = match->flow;
	if (!flow_has_parser(flow) || !protocols[flow->service]->record_progress)
		return UINT64_MAX;
	return protocols[flow->service]->record_progress(flow->parser, match->direction);
}

/* A match of a Snort 3 rule lies within one record, where the protocol says so. An undecided one stays. */
static void skip_earlier_records(struct detect *detect, struct pending *pending)
{
	uint64_t before = detect->raw.window->end - detect->chunk.len;
	if (pending->wait < WAIT_LENGTH || pending->wait == WAIT_FAST_PATTERN)
		pending->floor =
			max_u64(pending->floor, before - min_u64(before, record_progress(detect->match)));
}

static bool step_stream(struct detect *detect, struct pending *pending, const struct rule *rule)
{
	bool is_payload = packet_has_payload_at(detect->match->packet, detect->chunk);
	if (is_packet_rule(rule) && !(rule->flags & RULE_FIELDS)) {
		if (is_payload)
			packet_matches(detect, rule);
		return false;
	}
	uint64_t end = detect->raw.window->end;
	if (pending->is_candidate)
		pending->expiry = end + window_of(detect, rule);
	if (rule->flags & RULE_FIELDS) {
		if (pending->is_candidate)
			stream_await(detect);
		pending->wait = WAIT_FIELDS;
		return pending->is_candidate || end - detect->chunk.len < pending->expiry;
	}
	if (pending->is_candidate && skip_http_head(detect, pending, rule))
		is_payload = false;
	if (rule->dialect == DIALECT_SNORT3)
		skip_earlier_records(detect, pending);
	if (is_payload && pending->is_candidate && is_anchored_on_packets(rule) && pending->floor < end &&
	    packet_matches(detect, rule))
		return fired(detect, pending, rule);

	/* A verdict cannot wait for the turn's end, since by then the receiver has the bytes. */
	bool expires = end >= pending->expiry;
	enum view_end view_end = rule_is_decisive(detect, rule) || expires ? VIEW_PAUSED : VIEW_OPEN;
	return (!wakes(detect, pending, rule) || evaluate_stream(detect, pending, rule, view_end)) &&
	       (!expires || pending->floor == end);
}

static bool step_turn_end(struct detect *detect, struct pending *pending, const struct rule *rule)
{
	if (pending->wait == WAIT_FIELDS)
		return false;
	enum wait wait = pending->wait;
	if (wait != WAIT_BYTES && wait != WAIT_STATE)
		return true;
	bool keep = evaluate_stream(detect, pending, rule, VIEW_COMPLETE);
	/* The end was only the turn's: what any byte could have satisfied, a later turn still can. */
	if (pending->wait == WAIT_ANY_LITERAL)
		pending->wait = wait;
	return keep;
}

static NEVER_INLINE void step_pending(struct detect *detect, struct pending_list *list, struct span fresh,
				      pending_step_fn *step)
{
	struct flow *flow = detect->match->flow;
	enum direction direction = detect->match->direction;
	buffers_reset(detect, NULL);
	const struct window *window = &flow->stream.side[direction].window;
	lookback_init(&detect->raw, window, fresh, detect->settings->stream_window + window->span);
	uint32_t kept = pending_step_all(detect, list, 0, step);
	if ((kept || list) && detect_storage(detect))
		pending_keep(detect, &flow->storage->pending[direction], kept);
}

static ALWAYS_INLINE void run_pending(struct detect *detect, struct span fresh, pending_step_fn *step)
{
	const struct flow_storage *storage = detect->match->flow->storage;
	struct pending_list *list = storage ? storage->pending[detect->match->direction] : NULL;
	if (list || detect->prefilter->count)
		step_pending(detect, list, fresh, step);
}

ALWAYS_INLINE void detect_stream(struct detect *detect)
{
	run_pending(detect, detect->chunk, step_stream);
}

static bool rule_may_meet(const struct rule *rule, const struct flow *flow, enum direction direction)
{
	bool by_service = rule->services & BIT(flow->service);
	if (rule_needs_service(rule) && !by_service)
		return false;
	if (by_service && !rule_needs_service(rule))
		return true;
	for (unsigned swapped = 0; swapped <= !!(rule->flags & RULE_EITHER_WAY); swapped++)
		if (port_set_has(rule->source_ports, flow->port[direction ^ swapped]) &&
		    port_set_has(rule->destination_ports, flow->port[!direction ^ swapped]))
			return rule->directions & 1U << direction;
	return false;
}

NEVER_INLINE void detect_fit_windows(struct detect *detect)
{
	const struct ruleset *ruleset = detect->ruleset;
	struct flow *flow = detect->match->flow;
	for (unsigned direction = 0; direction < 2; direction++) {
		struct window *window = &flow->stream.side[direction].window;
		window->span = 0;
		for (size_t i = 0; window->end >= detect->settings->stream_window &&
				   i < ruleset->long_rule_count && !window->span;
		     i++)
			if (rule_may_meet(ruleset->long_rules[i], flow, direction))
				window->span = ruleset->long_rules[i]->span;
	}
}

void detect_turn_end(struct detect *detect)
{
	run_pending(detect, (struct span){ 0 }, step_turn_end);
}

void stream_await(struct detect *detect)
{
	struct flow_storage *storage = detect->match->ip_proto == IPPROTO_TCP ? detect_storage(detect) : NULL;
	if (storage)
		storage->awaits_raw[detect->match->direction] = true;
}

struct view stream_view(struct detect *detect, const struct rule *rule)
{
	const struct flow *flow = detect->match->flow;
	if (flow->ip_proto != IPPROTO_TCP)
		return (struct view){ detect->chunk };
	const struct window *window = &flow->stream.side[detect->match->direction].window;
	lookback_init(&detect->raw, window, (struct span){ NULL, min_u64(detect->chunk.len, window->end) },
		      detect->settings->stream_window + window->span);
	return view_from(detect, rule, flow_turn_start(detect->match->flow, detect->match->direction),
			 VIEW_COMPLETE);
}
