/*
 * Gathers each flow's story as the engine runs. Whether a rule matched, and what came of that, is the
 * engine's own word. Why it did not match is found by trying its options again on the same bytes, which
 * changes no state. This allocates, so it is for captures alone.
 */
#include <stdlib.h>

#include "base/heap.h"
#include "detect/buffers.h"
#include "detect/stream.h"
#include "explain/story.h"
#include "pipeline/stages.h"
#include "prefilter/header.h"
#include "verdict/threshold.h"

/* Packets that have no flow share a story with those between the same addresses. */
static struct story *story_of(struct explanation *explanation)
{
	struct detect *detect = explanation->detect;
	const struct match *match = detect->match;
	const struct flow *flow = match->flow;
	const address_t key[] = { flow ? (uintptr_t)flow : match->source,
				  flow ? flow->first_us : match->destination,
				  flow ? flow->hash : match->packet->ip_proto };
	void **slot =
		dictionary_slot(&explanation->by_flow, (struct span){ (const uint8_t *)key, sizeof key });
	struct story *story = *slot;
	if (!story) {
		explanation->stories =
			heap_grow(explanation->stories, explanation->story_count, sizeof(struct story *));
		*slot = story = explanation->stories[explanation->story_count++] =
			heap_zalloc(1, sizeof *story);
		story->number = explanation->story_count;
		story->best.score = INT64_MIN;
	}
	/* A flow may be turned round, and learns its service late. */
	story->address[0] = flow ? flow->address[0] : match->source;
	story->address[1] = flow ? flow->address[1] : match->destination;
	story->port[0] = flow ? flow->port[0] : 0;
	story->port[1] = flow ? flow->port[1] : 0;
	story->ip_version = flow ? flow->ip_version : match->packet->ip_version;
	story->ip_proto = flow ? flow->ip_proto : match->packet->ip_proto;
	story->service = flow ? flow->service : 0;
	return story;
}

static struct moment moment_of(const struct match *match)
{
	bool is_numbered = match->flow && match->packet;
	return (struct moment){ match->time_us,
				is_numbered
					? match->flow->packets[TO_SERVER] + match->flow->packets[TO_CLIENT]
					: 0,
				match->direction };
}

/* If the finding is the best so far, keeps it and writes its detail. */
static void offer(struct explanation *explanation, struct story *story, struct finding finding)
{
	struct detect *detect = explanation->detect;
	struct finding *best = &story->best;
	if (finding.stop < best->stop || (finding.stop == best->stop && finding.score <= best->score))
		return;
	free(best->detail);
	*best = finding;
	best->moment = moment_of(detect->match);
	size_t len;
	FILE *out = heap_stream(&best->detail, &len);
	if (finding.stop == STOP_HEADER)
		header_describe(detect, explanation->rule, finding.misfits, out);
	else
		try_rule(detect, explanation->rule, finding.stop >= STOP_PASS, out);
	fclose(out);
}

static void offer_views(struct explanation *explanation, struct story *story)
{
	struct detect *detect = explanation->detect;
	struct attempt result = try_rule(detect, explanation->rule, false, NULL);
	story->saw_fast_pattern |= buffers_have_fast_pattern(detect, &explanation->fast_pattern);
	offer(explanation, story, (struct finding){ result.stop, result.score });
	detect->values_used = 0;
	detect->epoch++;
}

/* The packet's own bytes, and the stream from the places where the engine lets a rule begin. */
static void offer_raw(struct explanation *explanation, struct story *story, const struct rule *rule)
{
	struct detect *detect = explanation->detect;
	const struct flow *flow = detect->match->flow;
	const struct packet *packet = detect->match->packet;
	bool is_streamed = flow && flow->ip_proto == IPPROTO_TCP && !(rule->flags & RULE_PACKET) &&
			   rule->flags & RULE_PAYLOAD && !(packet->flags & PACKET_BAD_CHECKSUM);
	if (!is_streamed || (rule->flags & (RULE_ANCHORED | RULE_STREAM_ONLY)) == RULE_ANCHORED) {
		detect->payload = (struct view){ packet_payload(packet) };
		offer_views(explanation, story);
	}
	if (!is_streamed)
		return;
	detect->chunk.len = packet->payload_len;
	detect->payload = stream_view(detect, rule);
	detect->chunk.len = 0;
	offer_views(explanation, story);
	if (!(rule->flags & RULE_ANCHORED)) {
		detect->payload = (struct view){ lookback_bytes(&detect->raw, detect->raw.from) };
		offer_views(explanation, story);
	}
}

static void note_circumstances(struct explanation *explanation, struct story *story)
{
	struct detect *detect = explanation->detect;
	const struct flow *flow = detect->match->flow;
	uint32_t number = moment_of(detect->match).packet;
	story->bad_checksums += !!(detect->match->packet->flags & PACKET_BAD_CHECKSUM);
	story->uninspected += explanation->verdict->limit != LIMIT_none;
	if (flow && flow->flags & FLOW_ENCRYPTED && !story->encrypted_from)
		story->encrypted_from = number;
	if (flow && flow->flags & (FLOW_PASSED | FLOW_BLOCKED)) {
		story->retired_at = number;
		story->is_blocked = flow->flags & FLOW_BLOCKED;
	}
}

static void see_packet(struct explanation *explanation)
{
	struct detect *detect = explanation->detect;
	const struct rule *rule = explanation->rule;
	const struct packet *packet = detect->match->packet;
	const struct flow *flow = detect->match->flow;
	struct story *story = story_of(explanation);
	note_circumstances(explanation, story);
	if (flow)
		match_set_direction(detect->match, flow_direction(flow, packet));
	buffers_reset(detect, NULL);
	unsigned misfits = header_misfits(detect, rule);
	bool has_bytes = packet->payload_len && !(flow && flow->flags & FLOW_ENCRYPTED);
	/* Of equal misfits a later one is kept, when more is known of the flow. */
	if (misfits)
		offer(explanation, story,
		      (struct finding){ STOP_HEADER, 2 * header_score(misfits) + (flow && flow->service),
					misfits });
	else if (!(rule->flags & RULE_FIELDS) && (has_bytes || !(rule->flags & RULE_PAYLOAD)))
		offer_raw(explanation, story, rule);
	else if (story->best.stop < STOP_BUFFER)
		story->best.stop = STOP_BUFFER;
}

static void see_message(struct explanation *explanation)
{
	struct detect *detect = explanation->detect;
	const struct rule *rule = explanation->rule;
	const struct message_state *state = detect->message->state;
	if (!(rule->flags & RULE_FIELDS) || !header_fits(detect->prefilter, rule))
		return;
	for (unsigned i = 0; state && i < state->body_count; i++)
		lookback_init(&detect->bodies[i], &state->bodies[i].window,
			      (struct span){ NULL, state->bodies[i].fresh }, detect->settings->body_window);
	detect->body_end = VIEW_PAUSED;
	detect->payload = stream_view(detect, rule);
	buffers_reset(detect, detect->message);
	offer_views(explanation, story_of(explanation));
}

/* Until it has been through its thresholds, a match counts as one that a pass rule silenced. */
static void see_match(struct explanation *explanation, const struct rule *rule)
{
	if (rule != explanation->rule)
		return;
	bool is_silent = rule->flags & RULE_NO_ALERT && rule->action == ACTION_ALERT;
	offer(explanation, story_of(explanation), (struct finding){ is_silent ? STOP_FIRED : STOP_PASS });
}

static void see_threshold(struct explanation *explanation, const struct rule *rule,
			  enum threshold_result result, enum action action)
{
	struct detect *detect = explanation->detect;
	struct story *story = story_of(explanation);
	if (rule != explanation->rule) {
		if (result != THRESHOLD_BELOW && (action != ACTION_ALERT || rule->flags & RULE_BYPASS))
			story->silencer = rule;
		return;
	}
	bool fires = result == THRESHOLD_FIRE && (action != ACTION_PASS || rule->action == ACTION_PASS);
	if (!fires || action != rule->action)
		story->tuned_by = match_last_failure(detect->match->worker)->option;
	story->alerts += fires && action != ACTION_PASS && !(rule->flags & RULE_NO_ALERT);
	story->withheld += !fires;
	enum stop stop = fires ? STOP_FIRED : STOP_THRESHOLD;
	if (stop > story->best.stop) {
		story->best.stop = stop;
		story->best.moment = moment_of(detect->match);
	}
}

static void see(struct tracer *tracer, const struct trace_event *event)
{
	struct explanation *explanation = CONTAINER_OF(tracer, struct explanation, tracer);
	if (event->point == TRACE_PACKET)
		see_packet(explanation);
	else if (event->point == TRACE_MESSAGE)
		see_message(explanation);
	else if (event->point == TRACE_MATCH)
		see_match(explanation, event->rule);
	else if (event->point == TRACE_THRESHOLD)
		see_threshold(explanation, event->rule, event->value, event->action);
}

struct tracer *explanation_tracer(struct explanation *explanation)
{
	explanation->tracer = (struct tracer){ see, .wants_every_packet = true };
	return &explanation->tracer;
}

void explanation_attach(struct explanation *explanation, struct engine *engine)
{
	explanation->detect = &engine->detect;
	explanation->verdict = &engine->verdict;
}
