/*
 * Rules on raw TCP streams.
 *
 * A stream has no start or end of its own, so `depth`, `offset` and `^` need one. The peers use the start of
 * a packet or of a reassembled chunk. weir tries the packet, the start of the stream, and the start of the
 * sender's turn: its first byte since the other side last spoke. A turn's end is the buffer's end for
 * negations.
 */
#include "detect/raw.h"

#include "detect/arrears.h"
#include "mspm/search.h"

enum { MAX_STARTS = 2 };

static uint64_t turn_start(const struct detector *detector)
{
	const struct flow *flow = detector->match.flow;
	uint64_t end = flow->stream.side[detector->match.direction].window.end;
	return end - min_u64(end, flow->turn_len[detector->match.direction]);
}

static uint64_t window_of(const struct detector *detector, const struct rule *rule)
{
	return rule_window(rule, detector->settings->stream_window);
}

/* A flow's window is as long as its longest rule needs, and the others see only their own share of it. */
static uint64_t oldest_for(const struct detector *detector, const struct rule *rule)
{
	const struct reach *reach = &detector->raw_reach;
	return max_u64(reach->from,
		       reach->fresh_from - min_u64(reach->fresh_from, window_of(detector, rule)));
}

static struct view view_from(struct detector *detector, const struct rule *rule, uint64_t start,
			     enum view_end end)
{
	uint64_t from = max_u64(start, oldest_for(detector, rule));
	return (struct view){ reach_bytes(&detector->raw_reach, from), from - start, end };
}

static uint64_t marked_at(const struct detector *detector, const struct rule *rule)
{
	const struct detect_flow *state = detector->match.flow->detect;
	for (size_t i = 0; state && rule->may_read && i < COUNT_OF(state->markings); i++)
		if (state->markings[i].signs & rule->may_read)
			return state->markings[i].at[detector->match.direction];
	return 0;
}

/* Where the rule's buffer may start, the latest place first. */
static unsigned starts_for(const struct detector *detector, const struct watch *watch,
			   const struct rule *rule, uint64_t starts[MAX_STARTS])
{
	uint64_t floor = max_u64(watch->floor, marked_at(detector, rule));
	uint64_t turn = turn_start(detector), oldest = max_u64(oldest_for(detector, rule), floor);
	unsigned count = 0;
	if (rule->flags & RULE_ANCHORED) {
		if (turn >= floor)
			starts[count++] = turn;
		else if (rule->dialect == DIALECT_SNORT3 && watch->floor > turn)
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

static bool wakes(struct detector *detector, const struct watch *watch, const struct rule *rule)
{
	switch (watch->wait) {
	case WAIT_TRIGGER:
		return watch->triggered;
	case WAIT_LITERAL:
		return reach_has_fresh(&detector->raw_reach, &rule->literals[watch->literal]);
	case WAIT_ANY_LITERAL:
		for (size_t i = 0; i < rule->literal_count && !watch->triggered; i++)
			if (rule->literals[i].buffer->transforms ||
			    (!literal_is_quiet(detector->ruleset, watch->rule, i) &&
			     reach_has_fresh(&detector->raw_reach, &rule->literals[i])))
				return true;
		return watch->triggered;
	default:
		return true;
	}
}

static bool fired(const struct detector *detector, struct watch *watch, const struct rule *rule)
{
	watch->wait = WAIT_TRIGGER;
	watch->floor = detector->raw_reach.window->end;
	watch->expiry = watch->floor + window_of(detector, rule);
	return true;
}

/* Tries each start, and leaves in the watch what could still change the result. */
static bool judge_stream(struct detector *detector, struct watch *watch, const struct rule *rule,
			 enum view_end end)
{
	uint64_t starts[MAX_STARTS];
	unsigned count = starts_for(detector, watch, rule, starts);
	enum wait wait = WAIT_NOTHING;
	for (unsigned i = 0; i < count; i++) {
		uint16_t missing;
		detector->payload = view_from(detector, rule, starts[i], end);
		detector->scratch_used = 0;
		if (!has_literals(detector, rule, &detector->payload, &missing)) {
			if (view_is_past(&detector->payload, &rule->literals[missing]) || wait > WAIT_LITERAL)
				continue;
			wait = wait && missing != watch->literal ? WAIT_ANY_LITERAL : WAIT_LITERAL;
			watch->literal = missing;
			continue;
		}
		enum outcome outcome =
			rule_lacks_bit(detector, rule) ? OUTCOME_STATE : rule_try(detector, rule, true);
		if (outcome == OUTCOME_MATCH)
			return fired(detector, watch, rule);
		/* A pattern that backtracks in vain on half of its match may take the whole at once. */
		if (outcome == OUTCOME_LIMIT)
			outcome = OUTCOME_MORE;
		/* `app-layer-protocol` has no answer yet. */
		if (outcome == OUTCOME_NO &&
		    flow_is_unprobed(detector->match.flow, detector->match.direction))
			outcome = OUTCOME_MORE;
		wait = max_u64(wait, outcome == OUTCOME_STATE  ? WAIT_STATE
				     : outcome == OUTCOME_MORE ? WAIT_BYTES
							       : WAIT_ANY_LITERAL);
	}
	watch->wait = wait ? wait : WAIT_TRIGGER;
	return wait || watch->floor;
}

/* Snort 3 shows a raw rule the head of an HTTP message only by port. By service, it sees from the body on. */
static bool skip_http_head(struct detector *detector, struct watch *watch, const struct rule *rule)
{
	uint64_t turn = turn_start(detector);
	if (rule->dialect != DIALECT_SNORT3 ||
	    !(detector->ruleset->http_services & BIT(detector->match.flow->service)) ||
	    turn < detector->raw_reach.from || rule_ends_fit(detector, rule, true))
		return false;
	struct span bytes = reach_bytes(&detector->raw_reach, turn);
	const uint8_t *blank_line = search_literal(bytes, SPAN("\n\r\n"), false);
	watch->floor = max_u64(watch->floor,
			       turn + (blank_line ? (size_t)(blank_line - bytes.data) + 3 : bytes.len));
	return true;
}

/* A match of a Snort 3 rule lies within one record, where the protocol says so. An undecided one stays. */
static void skip_earlier_records(struct detector *detector, struct watch *watch)
{
	uint64_t before = detector->raw_reach.window->end - detector->delivered.len;
	if (watch->wait < WAIT_BYTES || watch->wait == WAIT_TRIGGER)
		watch->floor =
			max_u64(watch->floor, before - min_u64(before, service_record_progress(detector)));
}

static bool step_stream(struct detector *detector, struct watch *watch, const struct rule *rule)
{
	const struct packet *packet = detector->match.packet;
	bool is_payload = packet && detector->delivered.data == packet->data + packet->payload &&
			  detector->delivered.len == packet->payload_len;
	if (is_packet_rule(rule) && !(rule->flags & RULE_FIELDS)) {
		if (is_payload)
			packet_matches(detector, rule);
		return false;
	}
	uint64_t end = detector->raw_reach.window->end;
	if (watch->triggered)
		watch->expiry = end + window_of(detector, rule);
	if (rule->flags & RULE_FIELDS) {
		if (watch->triggered)
			raw_await(detector);
		watch->wait = WAIT_FIELDS;
		return watch->triggered || end - detector->delivered.len < watch->expiry;
	}
	if (watch->triggered && skip_http_head(detector, watch, rule))
		is_payload = false;
	if (rule->dialect == DIALECT_SNORT3)
		skip_earlier_records(detector, watch);
	if (is_payload && watch->triggered && is_anchored_on_packets(rule) && watch->floor < end &&
	    packet_matches(detector, rule))
		return fired(detector, watch, rule);

	/* A verdict cannot wait for the turn's end, since by then the receiver has the bytes. */
	bool expires = end >= watch->expiry;
	enum view_end view_end = rule_is_verdict(detector, rule) || expires ? VIEW_PAUSED : VIEW_OPEN;
	return (!wakes(detector, watch, rule) || judge_stream(detector, watch, rule, view_end)) &&
	       (!expires || watch->floor == end);
}

static bool step_turn_end(struct detector *detector, struct watch *watch, const struct rule *rule)
{
	if (watch->wait == WAIT_FIELDS)
		return false;
	enum wait wait = watch->wait;
	if (wait != WAIT_BYTES && wait != WAIT_STATE)
		return true;
	bool keep = judge_stream(detector, watch, rule, VIEW_COMPLETE);
	/* The end was only the turn's: what any byte could have satisfied, a later turn still can. */
	if (watch->wait == WAIT_ANY_LITERAL)
		watch->wait = wait;
	return keep;
}

static NEVER_INLINE void step_watches(struct detector *detector, struct watches *list, struct span fresh,
				      watch_step_fn *step)
{
	struct flow *flow = detector->match.flow;
	enum direction direction = detector->match.direction;
	fields_reset(detector, NULL);
	const struct window *window = &flow->stream.side[direction].window;
	reach_init(&detector->raw_reach, window, fresh, detector->settings->stream_window + window->span);
	uint32_t kept = watches_step(detector, list, step);
	if ((kept || list) && detector_flow_state(detector))
		watches_keep(detector, &flow->detect->watches[direction], kept);
}

static ALWAYS_INLINE void run_watches(struct detector *detector, struct span fresh, watch_step_fn *step)
{
	const struct detect_flow *state = detector->match.flow->detect;
	struct watches *list = state ? state->watches[detector->match.direction] : NULL;
	if (list || detector->candidate_count)
		step_watches(detector, list, fresh, step);
}

/* An anchored literal may straddle segments at the start of the turn or of the stream. */
static NEVER_INLINE void collect_split_pins(struct detector *detector, const struct group *const *groups,
					    unsigned count, uint64_t start)
{
	const struct window *window = &detector->match.flow->stream.side[detector->match.direction].window;
	if (start < window->start)
		return;
	uint8_t scratch[MAX_ANCHORED_OFFSET];
	size_t len = min_u64(window->end - start, MAX_ANCHORED_OFFSET);
	for (unsigned i = 0; i < count; i++)
		if (anchored_next_end(groups[i]->payload.anchored,
				      window->end - detector->delivered.len - start) <= len)
			candidates_from_pins(
				detector, &groups[i]->payload,
				(struct span){ window_read(window, start, start + len, scratch), len });
}

/* The first group's hits are kept, since a body may share its matcher. */
static ALWAYS_INLINE void collect_stream(struct detector *detector, const struct group *const *groups,
					 unsigned count, struct span bytes)
{
	const struct window *window = &detector->match.flow->stream.side[detector->match.direction].window;
	uint8_t scratch[MAX_PATTERN];
	struct span seam = seam_of(window, bytes.len, scratch);

	for (unsigned i = 0; i < count; i++) {
		const struct filter *filter = &groups[i]->payload;
		if (!i)
			detector->delivered_matcher = filter->floating;
		candidates_from_scan_after(detector, filter, seam, bytes,
					   i ? &detector->hits : &detector->delivered_hits);
		candidates_from_guards(detector, &filter->always);
		candidates_from_pins(detector, filter, bytes);
	}
	uint64_t before = window->end - bytes.len, turn = turn_start(detector);
	if (UNLIKELY(turn < before && before - turn < MAX_ANCHORED_OFFSET))
		collect_split_pins(detector, groups, count, turn);
	if (UNLIKELY(turn && before < MAX_ANCHORED_OFFSET))
		collect_split_pins(detector, groups, count, 0);
}

void raw_stream(struct detector *detector, struct span bytes)
{
	if (UNLIKELY(detector->fields_only || !effort_allows(detector, EFFORT_SMALL)))
		return;
	const struct group *groups[MAX_GROUPS];
	const struct packet *packet = detector->match.packet;
	bool is_payload =
		packet && bytes.data == packet->data + packet->payload && bytes.len == packet->payload_len;
	detector->reached |= REACHED_SCANNED;
	detector->delivered = bytes;
	unsigned count = groups_of(detector, PART_PACKET | PART_PAYLOAD, groups);
	counter_add(detector->counters, COUNTER_detect_raw_bytes, bytes.len);
	bool with_headers = is_payload && !detector->headers_judged;
	detector->payload_judged |= is_payload;
	if (with_headers)
		collect_packet_rules(detector, groups, count);
	collect_stream(detector, groups, count, bytes);
	collect_gated(detector, groups, count, with_headers, true);
	run_watches(detector, bytes, step_stream);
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

NEVER_INLINE void raw_fit_spans(struct detector *detector)
{
	const struct ruleset *ruleset = detector->ruleset;
	struct flow *flow = detector->match.flow;
	for (unsigned direction = 0; direction < 2; direction++) {
		struct window *window = &flow->stream.side[direction].window;
		window->span = 0;
		for (size_t i = 0; window->end >= detector->settings->stream_window &&
				   i < ruleset->long_rule_count && !window->span;
		     i++)
			if (rule_may_meet(ruleset->long_rules[i], flow, direction))
				window->span = ruleset->long_rules[i]->span;
	}
}

void raw_turn_end(struct detector *detector)
{
	run_watches(detector, (struct span){ 0 }, step_turn_end);
}

void raw_note_flowvars(struct detector *detector, uint64_t signs)
{
	struct flow *flow = detector->match.flow;
	struct detect_flow *state = flow ? detector_flow_state(detector) : NULL;
	if (!state)
		return;
	arrears_stop(flow);
	state->flowvar_changes++;
	struct marking *markings = state->markings, latest = { signs };
	for (unsigned direction = 0; direction < 2; direction++) {
		uint64_t end = flow->stream.side[direction].window.end;
		latest.at[direction] =
			end -
			(flow->last_speaker == 1 + direction ? min_u64(end, flow->turn_len[direction]) : 0);
	}
	if (memcmp(latest.at, markings->at, sizeof latest.at) == 0) {
		markings->signs |= signs;
		return;
	}
	markings[1].signs |= markings[2].signs; /* the two oldest become one */
	memmove(markings + 1, markings, 2 * sizeof *markings);
	markings[0] = latest;
}

void raw_await(struct detector *detector)
{
	struct detect_flow *state = detector->ip_proto == IPPROTO_TCP ? detector_flow_state(detector) : NULL;
	if (state)
		state->awaits_raw[detector->match.direction] = true;
}

struct view raw_view(struct detector *detector, const struct rule *rule)
{
	const struct flow *flow = detector->match.flow;
	if (flow->ip_proto != IPPROTO_TCP)
		return (struct view){ detector->delivered };
	const struct window *window = &flow->stream.side[detector->match.direction].window;
	reach_init(&detector->raw_reach, window,
		   (struct span){ NULL, min_u64(detector->delivered.len, window->end) },
		   detector->settings->stream_window + window->span);
	return view_from(detector, rule, turn_start(detector), VIEW_COMPLETE);
}
