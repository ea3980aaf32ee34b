#include "pipeline/admit.h"

#include "offload/offload.h"
#include "pipeline/begin.h"
#include "pipeline/needs.h"
#include "pipeline/trial_steps.h"
#include "verdict/blocks.h"
#include "verdict/event_log.h"
#include "verdict/pace.h"

static void drop_blocked(struct engine *engine, struct packet *packet, const struct flow *flow)
{
	packet->drop = DROP_blocked_flow;
	blocks_count_drop(engine->verdict.blocks, flow ? flow_blocker_sid(flow) : 0);
	event_log_drop(engine->verdict.events, packet, flow, NULL);
}

NEVER_INLINE bool admit_flowless(struct engine *engine, struct packet *packet)
{
	const struct flow *quoted = flow_quoted(engine->flows, packet);
	if (quoted && quoted->flags & FLOW_BLOCKED) {
		drop_blocked(engine, packet, NULL);
		return false;
	}
	return !flow_tracks(packet) || !pace_flowless(&engine->verdict, packet);
}

bool admit_here(struct engine *engine, struct packet *packet, struct flow *flow)
{
	if (packet->flags & (PACKET_TUNNEL | PACKET_FRAGMENT))
		return true;
	if (!flow->rules_generation && (flow->place == PLACE_HOME || flow->place == PLACE_SHED))
		flow->place = engine->place_flow(engine->user);
	if (flow->place == PLACE_SHED && !pace_shed(&engine->verdict, packet, flow))
		flow->place = PLACE_HOME;
	packet->place = flow->place;
	return flow->place == PLACE_HOME;
}

/* The stream must still see the close, or the next connection on these ports would pass too. */
static NEVER_INLINE void follow_passed(struct engine *engine, struct packet *packet, struct flow *flow,
				       enum direction direction)
{
	begin_inspection(engine, packet, flow);
	if (flow->flags & (FLOW_OFFERED | FLOW_OFFLOADED))
		stream_catch_up(&engine->streams, &flow->stream, packet, direction);
	stream_segment(&engine->streams, &flow->stream, packet, direction);
	needs_update(engine, flow);
}

void admit_decided(struct engine *engine, struct packet *packet, struct flow *flow, enum direction direction)
{
	if (engine->trial)
		trial_follow(engine, packet, flow);
	if (engine->lane)
		offload_lane_follow(engine->lane, flow, packet, direction);
	if (flow->flags & FLOW_BLOCKED)
		drop_blocked(engine, packet, flow);
	else if (flow->ip_proto == IPPROTO_TCP && packet_is_sound(packet))
		follow_passed(engine, packet, flow, direction);
}
