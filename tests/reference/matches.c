/* Tries every rule on every buffer at every packet. Flowbits, thresholds and actions are actions.c's. */
#include "reference/reference.h"

/* One direction of a flow. */
struct view {
	struct reference *reference;
	unsigned index;
	enum side side;
	const struct ref_flow *flow;
	struct side_state *state;
};

/* Bytes that one packet has put in order: its own, and those that waited for it. */
struct advance {
	size_t from, to;
	unsigned count;
	const struct ref_packet *segments[MAX_PACKETS]; /* all that have some of them */
};

static struct view view_of(struct reference *reference, unsigned flow, enum side side)
{
	return (struct view){ reference, flow, side, &reference->traffic->flows[flow],
			      &reference->flows[flow].sides[side] };
}

#define EACH_RULE(rule, view)                                                                                \
	for (const struct ref_rule *(rule) = (view)->reference->rules->rules;                                \
	     (rule) < (view)->reference->rules->rules + (view)->reference->rules->count; (rule)++)

static size_t index_of(const struct view *view, const struct ref_rule *rule)
{
	return (size_t)(rule - view->reference->rules->rules);
}

static bool applies(const struct view *view, const struct ref_rule *rule, bool to_payload)
{
	return rule->from[view->side] && rule->is_udp == (view->flow->kind == UDP) &&
	       (last_buffer(rule) == PAYLOAD) == to_payload &&
	       (!rule->port || has_service(rule) || rule->port == view->flow->port) &&
	       (!rule->client || rule->client == view->flow->client);
}

static bool only_alerts(const struct ref_rule *rule)
{
	return rule->action == ALERT && !can_drop(rule);
}

static struct ref_match *add_match(const struct view *view, const struct ref_rule *rule, unsigned source,
				   enum truth truth)
{
	struct reference *reference = view->reference;
	assert_true(reference->match_count < MAX_MATCHES);
	struct ref_match *match = &reference->matches[reference->match_count++];
	*match = (struct ref_match){ rule, view->side, truth, source };
	return match;
}

static size_t window_start(size_t len, size_t window)
{
	return len > window ? len - window : 0;
}

static size_t end_of(const struct ref_packet *segment)
{
	return segment->offset + segment->len;
}

/* Raw TCP */

static bool waits_for_the_end(const struct chain *chain)
{
	for (const struct ref_option *option = chain->options; option < chain->options + chain->count;
	     option++)
		if (option->is_negated || option->endswith)
			return true;
	return false;
}

/* Whether the rule MAYBE matches, or certainly does: within the window, and on bytes of no earlier match. */
static bool raw_matches(const struct view *view, const struct ref_rule *rule, enum truth truth,
			struct search search)
{
	size_t start = window_start(search.len, view->reference->rules->stream_window);
	search.data = view->flow->sent[view->side].data;
	search.decides_unbounded = !only_alerts(rule);
	size_t matched = view->state->matched[index_of(view, rule)];
	if (truth == YES) {
		search.first = max_u64(search.first, matched);
		search.window = view->reference->rules->stream_window;
		if (rule->test)
			search.first = max_u64(search.first, view->state->flowbits_changed);
		if (is_anchored(rule) &&
		    search.origin < max_u64(search.first, window_start(search.old, search.window)))
			return false;
	} else {
		search.forgotten = max_u64(max_u64(start, matched), view->state->turn_start);
		/* A rule need not wait on once its contents leave the window. */
		if (start && !search.must_wait && (only_alerts(rule) || rule->test) &&
		    waits_for_the_end(&rule->chains[0])) {
			search.decides_unbounded = true;
			search.old = rule->test ? 0 : view->state->turn_start;
		}
		/* What a negation found in an earlier turn may have left the window. */
		if (start && search.must_wait && waits_for_the_end(&rule->chains[0]))
			search.old = 0;
	}
	return chain_matches(&rule->chains[0], rule->dialect, &search);
}

static bool stream_or_turn_matches(const struct view *view, const struct ref_rule *rule, enum truth truth,
				   struct search search)
{
	if (raw_matches(view, rule, truth, search))
		return true;
	search.origin = view->state->turn_start;
	return is_anchored(rule) && raw_matches(view, rule, truth, search);
}

static bool overlaps_another(const struct advance *advance, const struct ref_packet *segment)
{
	for (unsigned i = 0; i < advance->count; i++) {
		const struct ref_packet *other = advance->segments[i];
		if (other->offset < end_of(segment) && segment->offset < end_of(other) &&
		    (other->offset != segment->offset || other->len != segment->len))
			return true;
	}
	return segment->offset < advance->from;
}

/* Where segments overlap, either edge of either may divide them. */
static size_t next_edge(const struct advance *advance, size_t after)
{
	size_t edge = advance->to;
	for (unsigned i = 0; i < advance->count; i++) {
		const struct ref_packet *segment = advance->segments[i];
		if (end_of(segment) > after)
			edge = min_u64(edge, segment->offset > after ? segment->offset : end_of(segment));
	}
	return edge;
}

static bool may_match_between(const struct view *view, const struct ref_rule *rule,
			      const struct advance *advance, size_t from, size_t to)
{
	struct search search = { .len = to, .old = from };
	if (stream_or_turn_matches(view, rule, MAYBE, search))
		return true;
	/* Snort 3 may begin a new buffer after a match. */
	size_t matched = view->state->matched[index_of(view, rule)];
	for (search.origin = matched;
	     is_anchored(rule) && rule->dialect == SNORT3 && search.origin > view->state->turn_start;
	     search.origin--)
		if (raw_matches(view, rule, MAYBE, search))
			return true;
	for (search.origin = advance->from; is_anchored(rule) && search.origin <= from;
	     search.origin = next_edge(advance, search.origin))
		if (raw_matches(view, rule, MAYBE, search))
			return true;
	return false;
}

static bool must_match(const struct view *view, const struct ref_rule *rule, const struct advance *advance,
		       size_t first)
{
	for (unsigned i = 0; is_anchored(rule) && i < advance->count; i++) {
		const struct ref_packet *segment = advance->segments[i];
		if (!overlaps_another(advance, segment) &&
		    raw_matches(view, rule, YES,
				(struct search){ .len = end_of(segment), .origin = segment->offset }))
			return true;
	}
	struct search search = { .len = advance->to, .first = first, .old = advance->from };
	if (stream_or_turn_matches(view, rule, YES, search))
		return true;
	search.old = view->state->turn_start;
	search.first = max_u64(first, window_start(search.len, view->reference->rules->stream_window));
	return view->state->waits[index_of(view, rule)] && stream_or_turn_matches(view, rule, YES, search);
}

/* Contents that matched while their flowbit was unset may count at any time after it is set. */
static struct ref_match *add_late_match(const struct view *view, const struct ref_rule *rule, unsigned source)
{
	size_t index = index_of(view, rule);
	if (!view->state->has_waited[index] || view->state->late[index] == YES)
		return NULL;
	struct ref_match *match = add_match(view, rule, source, MAYBE);
	match->done = &view->state->late[index];
	return match;
}

static void match_stream(const struct view *view, const struct advance *advance)
{
	EACH_RULE(rule, view)
	{
		struct ref_match *match = NULL;
		if (!applies(view, rule, true))
			continue;
		size_t *matched = &view->state->matched[index_of(view, rule)], before = *matched;
		for (size_t from = advance->from, to; from < advance->to; from = to) {
			to = next_edge(advance, from);
			if (may_match_between(view, rule, advance, from, to)) {
				match = add_match(view, rule, STREAM, MAYBE);
				*matched = to;
			}
		}
		*matched = before;
		struct ref_match *late = add_late_match(view, rule, STREAM);
		if (!match && view->state->waits[index_of(view, rule)])
			match = late;
		if (match && must_match(view, rule, advance, 0)) {
			match->truth = YES;
			match->may_be_forgotten =
				(advance->count > 1 &&
				 advance->to - advance->from > view->reference->rules->stream_window) ||
				(is_anchored(rule) && only_alerts(rule));
			match->spans_turns = !must_match(view, rule, advance, view->state->turn_start);
		}
	}
}

/* A resend, or a segment that comes early, is a packet too. */
static void match_segment_alone(const struct view *view, const struct ref_packet *segment)
{
	EACH_RULE(rule, view)
	{
		if (applies(view, rule, true) && is_anchored(rule) &&
		    raw_matches(view, rule, MAYBE,
				(struct search){ .len = end_of(segment), .origin = segment->offset }))
			add_match(view, rule, SEGMENT, MAYBE);
	}
}

static void end_turn(const struct view *view, enum truth truth)
{
	struct search search = { .len = view->state->len,
				 .old = view->state->turn_start,
				 .is_complete = true,
				 .must_wait = true };
	if (!view->state->has_turn)
		return;
	view->state->has_turn = truth != YES;
	EACH_RULE(rule, view)
	{
		add_late_match(view, rule, TURN_END);
		view->state->waits[index_of(view, rule)] &= truth != YES;
		if (!applies(view, rule, true) || !stream_or_turn_matches(view, rule, MAYBE, search))
			continue;
		bool is_certain = !(rule->test && view->state->flowbits_changed >= view->state->turn_start) &&
				  stream_or_turn_matches(view, rule, YES, search);
		add_match(view, rule, TURN_END, is_certain ? truth : MAYBE);
	}
}

/* HTTP */

static bool is_one_plain_content(const struct chain *chain)
{
	const struct ref_option *option = chain->options;
	return chain->count == 1 && option->kind == CONTENT && !option->skip && !option->room &&
	       !option->endswith;
}

static size_t known_bytes(const struct content *body, size_t stream_len)
{
	size_t len = 0;
	while (len < body->len && body->needs[len] <= stream_len)
		len++;
	return len;
}

/* A rule need not wait on once its contents leave the window, which may happen at any byte. */
static bool may_stop_waiting(const struct ref_rule *rule, const struct content *body, size_t window,
			     size_t from, size_t to)
{
	const struct chain *chain = &rule->chains[rule->chain_count - 1];
	for (size_t len = max_u64(from, window); len <= to && waits_for_the_end(chain); len++)
		if (chain_matches(chain, rule->dialect,
				  &(struct search){ body->data, len, .forgotten = len - window,
						    .decides_unbounded = true }))
			return true;
	return false;
}

static enum truth body_matches(const struct view *view, const struct ref_rule *rule,
			       const struct ref_message *message, size_t from)
{
	const struct chain *chain = &rule->chains[rule->chain_count - 1];
	const struct content *body = &message->buffers[chain->buffer];
	size_t have = view->state->len, len = known_bytes(body, have),
	       window = view->reference->rules->body_window;
	struct search may = { body->data, len, .forgotten = window_start(len, window),
			      .is_complete = view->state->is_closed || have >= message->last_data };
	struct search must = { body->data, len, .window = window,
			       .is_complete = have >= message->end ||
					      view->reference->flows[view->index].has_ended ||
					      view->state->is_closed };
	/* Contents that waited for a flowbit must still be in the window. */
	must.first = rule->test ? window_start(known_bytes(body, from), window) : 0;
	if (!chain_matches(chain, rule->dialect, &may))
		return may_stop_waiting(rule, body, window, known_bytes(body, from), len) ? MAYBE : NO;
	bool is_due = must.is_complete || !only_alerts(rule) || rule->write || is_one_plain_content(chain);
	return is_due && chain_matches(chain, rule->dialect, &must) ? YES : MAYBE;
}

static bool matches_whole(const struct chain *chain, const struct ref_rule *rule,
			  const struct content *buffer)
{
	return chain_matches(chain, rule->dialect,
			     &(struct search){ buffer->data, buffer->len, .is_complete = true });
}

static enum truth message_matches(const struct view *view, const struct ref_rule *rule,
				  const struct ref_message *message, size_t from)
{
	bool has_head = view->state->len >= message->head_end;
	for (const struct chain *chain = rule->chains; chain < rule->chains + rule->chain_count; chain++) {
		const struct content *buffer = &message->buffers[chain->buffer];
		if (!buffer->data || (part_of(chain->buffer) != START_LINE && !has_head))
			return NO;
		if (is_body(chain->buffer))
			return body_matches(view, rule, message, from);
		if (!matches_whole(chain, rule, buffer))
			return NO;
	}
	/* A status line may wait for its head, and a flowbit that is set later need not reach back. */
	bool is_request_line = view->side == CLIENT && from < message->line_end;
	return is_request_line || (has_head && from < message->head_end) ? YES : MAYBE;
}

static void add_message_match(const struct view *view, const struct ref_rule *rule, unsigned message,
			      enum truth truth)
{
	const struct ref_message *item = &view->reference->messages[view->index][view->side].items[message];
	const struct content *buffer = &item->buffers[last_buffer(rule)];
	enum truth *done = &view->state->done[message][index_of(view, rule)];
	if (!truth || *done == YES)
		return;
	struct ref_match *match = add_match(view, rule, MESSAGE, truth);
	match->may_be_forgotten = is_body(last_buffer(rule)) &&
				  known_bytes(buffer, view->state->len) > view->reference->rules->body_window;
	match->message = message;
	match->done = done;
}

/* Those whose start lines are whole, and that had not ended within the first `from` bytes. */
static void match_messages(const struct view *view, size_t from)
{
	const struct messages *messages = &view->reference->messages[view->index][view->side];
	for (unsigned i = 0; i < messages->count && messages->items[i].line_end <= view->state->len; i++) {
		if (messages->items[i].end <= from)
			continue;
		EACH_RULE(rule, view)
		{
			if (applies(view, rule, false))
				add_message_match(view, rule, i,
						  message_matches(view, rule, &messages->items[i], from));
		}
	}
}

/* Packets */

static void match_datagram(const struct view *view, const struct ref_packet *packet)
{
	struct search search = { view->flow->sent[view->side].data + packet->offset, packet->len,
				 .is_complete = true };
	EACH_RULE(rule, view)
	{
		if (applies(view, rule, true) && chain_matches(&rule->chains[0], rule->dialect, &search))
			add_match(view, rule, STREAM, YES);
	}
}

static void reassemble(const struct view *view, const struct ref_packet *packet, struct advance *advance)
{
	advance->from = advance->to = view->state->len;
	advance->count = 0;
	for (const struct ref_packet *other = view->reference->traffic->packets; other <= packet; other++)
		if (other->kind == DATA && other->flow == packet->flow && other->side == packet->side &&
		    end_of(other) > advance->from)
			advance->segments[advance->count++] = other;
	for (size_t before = SIZE_MAX; before != advance->to;) {
		before = advance->to;
		for (unsigned i = 0; i < advance->count; i++)
			if (advance->segments[i]->offset <= advance->to)
				advance->to = max_u64(advance->to, end_of(advance->segments[i]));
	}
	for (unsigned i = advance->count; i--;)
		if (advance->segments[i]->offset > advance->to)
			advance->segments[i] = advance->segments[--advance->count];
}

static void close_side(const struct view *view, enum truth truth)
{
	bool was_closed = view->state->is_closed;
	view->state->is_closed = true;
	for (unsigned i = 0; !view->state->has_turn && i < view->reference->rules->count; i++)
		add_late_match(view, &view->reference->rules->rules[i], TURN_END);
	end_turn(view, truth);
	if (!was_closed)
		match_messages(view, view->state->len);
	view->state->is_closed = was_closed || truth == YES;
}

void matches_at_packet(struct reference *reference, const struct ref_packet *packet)
{
	static struct advance advance;
	struct view view = view_of(reference, packet->flow, packet->side);
	struct view other = view_of(reference, packet->flow, !packet->side);
	reference->match_count = 0;
	if (view.flow->kind == UDP) {
		match_datagram(&view, packet);
	} else if (packet->kind == FIN) {
		close_side(&view, YES);
	} else if (packet->kind == DATA) {
		reassemble(&view, packet, &advance);
		end_turn(&other, advance.to > advance.from ? YES : MAYBE);
		if (packet->offset != advance.from)
			match_segment_alone(&view, packet);
		if (advance.to == advance.from)
			return;
		if (!view.state->has_turn)
			view.state->turn_start = advance.from;
		view.state->has_turn = true;
		view.state->len = advance.to;
		match_stream(&view, &advance);
		match_messages(&view, advance.from);
	}
}

static bool may_match_part_of_head(const struct ref_rule *rule, const struct ref_message *message)
{
	for (const struct chain *chain = rule->chains; chain < rule->chains + rule->chain_count; chain++) {
		const struct content *buffer = &message->buffers[chain->buffer];
		if (is_body(chain->buffer) ||
		    !(waits_for_the_end(chain) || matches_whole(chain, rule, buffer)))
			return false;
	}
	return true;
}

/* A head that is cut short is inspected as far as it goes. */
static void allow_for_a_cut_head(const struct view *view)
{
	const struct messages *messages = &view->reference->messages[view->index][view->side];
	for (unsigned i = 0; i < messages->count; i++) {
		if (view->state->len <= (i ? messages->items[i - 1].end : 0) ||
		    view->state->len >= messages->items[i].head_end)
			continue;
		EACH_RULE(rule, view)
		{
			if (applies(view, rule, false) && may_match_part_of_head(rule, &messages->items[i]))
				add_message_match(view, rule, i, MAYBE);
		}
	}
}

void matches_at_end(struct reference *reference, unsigned flow, enum truth truth)
{
	reference->match_count = 0;
	for (enum side side = CLIENT; side < SIDES; side++) {
		struct view view = view_of(reference, flow, side);
		close_side(&view, truth);
		allow_for_a_cut_head(&view);
	}
}
