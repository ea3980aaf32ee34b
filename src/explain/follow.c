/* Gathers each flow's story as the engine runs. */
#include <stdlib.h>

#include "base/heap.h"
#include "explain/story.h"
#include "verdict/threshold.h"

/* Packets that have no flow share a story with those between the same addresses. */
static struct story *story_of(const struct detector *detector)
{
	struct explanation *explanation = detector->explanation;
	const struct match *match = &detector->match;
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
static void offer(struct detector *detector, struct story *story, struct finding finding)
{
	struct finding *best = &story->best;
	if (finding.stop < best->stop || (finding.stop == best->stop && finding.score <= best->score))
		return;
	free(best->detail);
	*best = finding;
	best->moment = moment_of(&detector->match);
	size_t len;
	FILE *out = heap_stream(&best->detail, &len);
	if (finding.stop == STOP_HEADER)
		header_describe(detector, detector->explanation->rule, finding.misfits, out);
	else
		trace_rule(detector, detector->explanation->rule, out);
	fclose(out);
}

static void offer_views(struct detector *detector, struct story *story)
{
	const struct explanation *explanation = detector->explanation;
	struct trace trace = trace_rule(detector, explanation->rule, NULL);
	story->saw_trigger |= trace_has_trigger(detector, &explanation->trigger);
	offer(detector, story, (struct finding){ trace.stop, trace.score });
	detector->scratch_used = 0;
	detector->epoch++;
}

/* The packet's own bytes, and the stream from the places where the engine lets a rule begin. */
static void offer_raw(struct detector *detector, struct story *story, const struct rule *rule)
{
	const struct flow *flow = detector->match.flow;
	const struct packet *packet = detector->match.packet;
	bool is_streamed = flow && flow->ip_proto == IPPROTO_TCP && !(rule->flags & RULE_PACKET) &&
			   rule->flags & RULE_PAYLOAD && !(packet->flags & PACKET_BAD_CHECKSUM);
	if (!is_streamed || (rule->flags & (RULE_ANCHORED | RULE_STREAM_ONLY)) == RULE_ANCHORED) {
		detector->payload = (struct view){ packet_payload(packet) };
		offer_views(detector, story);
	}
	if (!is_streamed)
		return;
	detector->delivered.len = packet->payload_len;
	detector->payload = raw_view(detector, rule);
	detector->delivered.len = 0;
	offer_views(detector, story);
	if (!(rule->flags & RULE_ANCHORED)) {
		detector->payload =
			(struct view){ reach_bytes(&detector->raw_reach, detector->raw_reach.from) };
		offer_views(detector, story);
	}
}

static void note_circumstances(const struct detector *detector, struct story *story)
{
	const struct flow *flow = detector->match.flow;
	uint32_t number = moment_of(&detector->match).packet;
	story->bad_checksums += !!(detector->match.packet->flags & PACKET_BAD_CHECKSUM);
	story->uninspected += detector->limit != LIMIT_none;
	if (flow && flow->flags & FLOW_OPAQUE && !story->opaque_from)
		story->opaque_from = number;
	if (flow && flow->flags & (FLOW_PASSED | FLOW_BLOCKED)) {
		story->retired_at = number;
		story->is_blocked = flow->flags & FLOW_BLOCKED;
	}
}

void explain_packet(struct detector *detector)
{
	const struct rule *rule = detector->explanation->rule;
	const struct packet *packet = detector->match.packet;
	const struct flow *flow = detector->match.flow;
	struct story *story = story_of(detector);
	note_circumstances(detector, story);
	if (flow)
		detector_face(detector, flow_direction(flow, packet));
	fields_reset(detector, NULL);
	unsigned misfits = header_misfits(detector, rule);
	bool has_bytes = packet->payload_len && !(flow && flow->flags & FLOW_OPAQUE);
	/* Of equal misfits a later one is kept, when more is known of the flow. */
	if (misfits)
		offer(detector, story,
		      (struct finding){ STOP_HEADER, 2 * header_score(misfits) + (flow && flow->service),
					misfits });
	else if (!(rule->flags & RULE_FIELDS) && (has_bytes || !(rule->flags & RULE_PAYLOAD)))
		offer_raw(detector, story, rule);
	else if (story->best.stop < STOP_BUFFER)
		story->best.stop = STOP_BUFFER;
}

void explain_message(struct detector *detector)
{
	const struct rule *rule = detector->explanation->rule;
	const struct message_state *state = detector->message->state;
	if (!(rule->flags & RULE_FIELDS) || !rule_header_fits(detector, rule))
		return;
	for (unsigned i = 0; state && i < state->body_count; i++)
		reach_init(&detector->body_reach[i], &state->bodies[i].window,
			   (struct span){ NULL, state->bodies[i].fresh }, detector->settings->body_window);
	detector->body_end = VIEW_PAUSED;
	detector->payload = raw_view(detector, rule);
	fields_reset(detector, detector->message);
	offer_views(detector, story_of(detector));
}

/* Until its ruling comes, a match counts as one that a pass rule silenced. */
void explain_match(struct detector *detector, const struct rule *rule)
{
	if (rule != detector->explanation->rule)
		return;
	bool is_silent = rule->flags & RULE_NO_ALERT && rule->action == ACTION_ALERT;
	offer(detector, story_of(detector), (struct finding){ is_silent ? STOP_FIRED : STOP_PASS });
}

void explain_ruling(struct detector *detector, const struct rule *rule, enum threshold_result result,
		    enum action action)
{
	struct story *story = story_of(detector);
	if (rule != detector->explanation->rule) {
		if (result != THRESHOLD_BELOW && (action != ACTION_ALERT || rule->flags & RULE_BYPASS))
			story->silencer = rule;
		return;
	}
	bool fires = result == THRESHOLD_FIRE && (action != ACTION_PASS || rule->action == ACTION_PASS);
	if (!fires || action != rule->action)
		story->tuned_by = match_last_failure(detector->match.worker)->option;
	story->alerts += fires && action != ACTION_PASS && !(rule->flags & RULE_NO_ALERT);
	story->withheld += !fires;
	enum stop stop = fires ? STOP_FIRED : STOP_THRESHOLD;
	if (stop > story->best.stop) {
		story->best.stop = stop;
		story->best.moment = moment_of(&detector->match);
	}
}
