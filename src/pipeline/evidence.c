#include "pipeline/evidence.h"

#include "base/heap.h"
#include "base/syntax.h"
#include "detect/buffers.h"
#include "mspm/search.h"
#include "protocol/text.h"
#include "verdict/blocks.h"

enum { MAX_EXCERPTS = 4, EXCERPT_BYTES = 96, EXCERPT_LEAD = 16, MAX_BUFFER_NAME = 64 };
enum { MAX_SIDE_BYTES = 128 * KIB };

/* Of the packet's matches, the first in the order of rules, since that one will block it. */
struct last_match {
	uint64_t packet_number;
	const struct rule *rule;
	/* For each buffer: its name and a zero, the length of the excerpt, and that. */
	uint8_t matched[MAX_EXCERPTS * (MAX_BUFFER_NAME + 2 + EXCERPT_BYTES)];
	size_t matched_len;
	enum direction direction;
	struct builder restated[2]; /* by direction; empty unless the windows have lost what the parser has */
	uint8_t room[2][MAX_RESTATED_HEAD + MAX_SIDE_BYTES];
	uint8_t scratch[MAX_SIDE_BYTES];
};

struct last_match *last_match_create(void)
{
	return heap_zalloc(1, sizeof(struct last_match));
}

/* Around the rule's first content in that buffer, or else from its start. */
static struct span excerpt_of(struct match *match, const struct rule *rule, const struct buffer *buffer)
{
	const struct literal *literal = rule->literals, *end = rule->literals + rule->literal_count;
	struct view view;
	while (literal != end && literal->buffer != buffer)
		literal++;
	for (unsigned index = 0; match->view(match, buffer, index, &view); index++) {
		const uint8_t *found =
			literal == end
				? view.bytes.data
				: search_literal(view.bytes, (struct span){ literal->bytes, literal->len },
						 literal->nocase);
		const size_t at = found ? (size_t)(found - view.bytes.data) : 0;
		if (found)
			return span_part(view.bytes,
					 view.bytes.len <= EXCERPT_BYTES ? 0 : at - min_u64(at, EXCERPT_LEAD),
					 EXCERPT_BYTES);
		if (buffer->source != SOURCE_FIELD || field_row(buffer->field)->kind != FIELD_LIST)
			break;
	}
	return (struct span){ 0 };
}

static void note_excerpts(struct last_match *last, struct match *match, const struct rule *rule)
{
	struct builder out = { last->matched };
	for (size_t i = 0; i < min_u64(rule->buffer_count, MAX_EXCERPTS); i++) {
		const struct buffer *buffer = rule->buffers[i];
		const bool is_text =
			buffer->source != SOURCE_FIELD ||
			(field_row(buffer->field)->kind <= FIELD_STREAM && field_row(buffer->field)->help);
		const struct span excerpt = is_text ? excerpt_of(match, rule, buffer) : (struct span){ 0 };
		if (!excerpt.len)
			continue;
		builder_add(&out, span_part(span_of(buffer->name), 0, MAX_BUFFER_NAME));
		builder_put(&out, 0);
		builder_put(&out, (uint8_t)excerpt.len);
		builder_add(&out, excerpt);
	}
	last->matched_len = out.len;
}

static uint64_t first_held(const struct window *window)
{
	return max_u64(window->start, window->end - min_u64(window->end, MAX_SIDE_BYTES));
}

static bool holds_turn(const struct flow *flow, enum direction direction)
{
	return first_held(&flow->stream.side[direction].window) <= flow_turn_start(flow, direction);
}

/* The decoded body that the rule reads, or else the raw bytes. */
static struct span body_of(struct engine *engine, const struct rule *rule)
{
	const struct detect *detect = &engine->detect;
	const struct window *window = engine_window(engine);
	uint64_t from =
		max_u64(first_held(window), flow_turn_start(engine->match.flow, engine->match.direction));
	for (size_t i = 0; detect->message && i < rule->buffer_count; i++) {
		const struct body *body =
			buffers_body(detect, message_rules_of(detect)->field_of[rule->buffers[i]->id]);
		if (body)
			from = first_held(window = &body->window);
	}
	return (struct span){ from < window->end
				      ? window_read(window, from, window->end, engine->last_match->scratch)
				      : NULL,
			      window->end - from };
}

void evidence_note_match(struct engine *engine, const struct rule *rule)
{
	struct last_match *last = engine->last_match;
	struct match *match = &engine->match;
	const struct flow *flow = match->flow;
	if (last->packet_number == engine->detect.packet_number && last->rule <= rule)
		return;
	last->packet_number = engine->detect.packet_number;
	last->rule = rule;
	last->direction = match->direction;
	note_excerpts(last, match, rule);
	for (unsigned direction = 0; direction < 2; direction++)
		last->restated[direction] = (struct builder){ last->room[direction] };
	if (!flow || flow->ip_proto != IPPROTO_TCP || !flow_has_parser(flow) ||
	    !protocols[flow->service]->restate)
		return;
	const struct protocol *protocol = protocols[flow->service];
	const bool has_all = !first_held(&flow->stream.side[TO_SERVER].window) &&
			     !first_held(&flow->stream.side[TO_CLIENT].window);
	const struct message *message = engine->detect.message || !protocol->open_message
						? engine->detect.message
						: protocol->open_message(flow->parser, match->direction);
	/* Where messages are interleaved, as in HTTP/2, a turn cannot be read without all before it. */
	const bool has_turns = protocol->open_message && holds_turn(flow, match->direction) &&
			       (match->direction == TO_SERVER || holds_turn(flow, TO_SERVER));
	if (message && !has_all && !has_turns)
		protocol->restate(message, body_of(engine, rule), last->restated);
}

struct held {
	const struct window *window;
	uint64_t from, to;
};

/* Which of the windows' bytes go into each part. Earlier turns are of use only if none of theirs is lost. */
static void choose_ranges(const struct flow *flow, struct evidence *evidence,
			  struct held ranges[EVIDENCE_PACKET])
{
	for (unsigned direction = 0; direction < 2; direction++) {
		const struct window *window = &flow->stream.side[direction].window;
		const uint64_t turn = max_u64(flow_turn_start(flow, direction), first_held(window));
		ranges[EARLIER_TO_SERVER + direction] =
			(struct held){ window, evidence->lacks_start ? turn : 0, turn };
		ranges[direction == evidence->direction ? OWN_TURN : OTHER_TURN] =
			(struct held){ window, turn, window->end };
	}
	/* A rule on raw bytes may match across turns. */
	if (evidence->lacks_start && !flow->service)
		ranges[EARLIER_TO_SERVER + evidence->direction].from = first_held(ranges[OWN_TURN].window);
}

static bool ends_with(const struct held *range, struct span payload)
{
	return range->to - range->from >= payload.len &&
	       (!payload.len || window_equals(range->window, range->to - payload.len, payload));
}

static uint64_t keep(struct engine *engine, const struct last_match *last)
{
	const struct packet *packet = engine->match.packet;
	const struct flow *flow = engine->match.flow;
	struct evidence evidence = { .direction = last ? last->direction : engine->match.direction,
				     .has_flow = flow };
	struct held ranges[EVIDENCE_PACKET] = { 0 };
	struct span parts[EVIDENCE_PARTS] = { [EVIDENCE_PACKET] = { packet->data + packet->l3,
								    packet->len - packet->l3 } };
	const bool is_of_stream = engine->verdict.blocker->flags & (RULE_PAYLOAD | RULE_FIELDS) &&
				  !(engine->verdict.blocker->flags & RULE_PACKET);
	evidence.is_answered = flow && flow_is_answered(flow);
	if (flow && flow->ip_proto == IPPROTO_TCP) {
		evidence.lacks_start = first_held(&flow->stream.side[TO_SERVER].window) ||
				       first_held(&flow->stream.side[TO_CLIENT].window);
		evidence.is_restated = last && last->restated[last->direction].len && is_of_stream;
		if (!is_of_stream)
			evidence.direction = engine->packet_direction;
		choose_ranges(flow, &evidence, ranges);
		if (evidence.direction == engine->packet_direction &&
		    ends_with(&ranges[OWN_TURN], packet_payload(packet)) && !evidence.is_restated)
			ranges[OWN_TURN].to -= packet->payload_len;
		else if (is_of_stream)
			parts[EVIDENCE_PACKET].len = 0;
	}
	size_t len = sizeof evidence;
	for (enum evidence_part part = 0; part < EVIDENCE_PARTS; part++) {
		if (part < EVIDENCE_PACKET && evidence.is_restated)
			parts[part] = part <= EARLIER_TO_CLIENT ? builder_span(&last->restated[part])
								: (struct span){ 0 };
		else if (part < EVIDENCE_PACKET)
			parts[part].len = ranges[part].to - ranges[part].from;
		len += evidence.lens[part] = (uint32_t)parts[part].len;
	}
	uint64_t position;
	uint8_t *at = ring_add(&engine->verdict.blocks->evidence, len, &position);
	if (!at)
		return 0;
	at = mempcpy(at, &evidence, sizeof evidence);
	for (enum evidence_part part = 0; part < EVIDENCE_PARTS; at += parts[part++].len)
		if (parts[part].len)
			memmove(at,
				parts[part].data ? parts[part].data
						 : window_read(ranges[part].window, ranges[part].from,
							       ranges[part].to, at),
				parts[part].len);
	return 1 + position;
}

void evidence_keep(struct engine *engine)
{
	const struct verdict *verdict = &engine->verdict;
	const struct last_match *last = engine->last_match;
	if (last->packet_number != engine->detect.packet_number || last->rule != verdict->blocker)
		last = NULL;
	const struct block_cause cause = {
		engine->match.packet->drop,
		verdict->blocker,
		.record = verdict->blocked.record,
		.context = verdict->blocked.context,
		.matched = { last ? last->matched : NULL, last ? last->matched_len : 0 },
	};
	struct block *block = blocks_add(verdict->blocks, engine->match.packet, engine->match.flow, &cause);
	if (block)
		block->evidence = keep(engine, last);
}
