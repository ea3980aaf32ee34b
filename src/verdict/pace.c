#include "verdict/pace.h"

#include "verdict/event_log.h"
#include "verdict/limit.h"

/* Of 256. Below the first, new flows wait; below the second, a growing share of the others does too. */
enum { WHOLE = 256, ROOM_SCARCE = 48, ROOM_CRITICAL = 24 };
/* A SYN is sent again after 1, 3 and 7 seconds. */
enum { SHED_WAIT_US = 900000, MEMORY_WAIT_US = 6000000 };
/* What a flow may have in flight while memory is scarce. */
enum { MODEST_FLIGHT = 64 * 1024 };

void pace_observe(struct verdict *verdict, struct flow_table *flows, const struct store *store)
{
	verdict->pacing.room = (uint16_t)min_u64(arena_room(verdict->arena, WHOLE), store_room(store, WHOLE));
	verdict->pacing.is_on = verdict->pacing.room < ROOM_SCARCE || verdict->pacing.waiting ||
				(verdict->effort.clock_ns && !verdict->effort.reserve_ns);
	flow_table_press(flows,
			 verdict->pacing.room < ROOM_SCARCE && limit_guards(verdict, NULL, COVERS_PAYLOAD));
}

bool pace_is_near(const struct verdict *verdict)
{
	return verdict->pacing.room < 2 * ROOM_SCARCE;
}

static bool pace(struct verdict *verdict, enum limit limit, struct packet *packet, const struct flow *flow)
{
	packet->drop = DROP_paced;
	limit_log(verdict, limit, LIMIT_PACED, packet, flow);
	event_log_drop(verdict->events, packet, flow, NULL);
	return true;
}

static bool is_over_effort(const struct verdict *verdict, const struct packet *packet,
			   const struct flow *flow)
{
	return verdict->effort.clock_ns && !verdict->effort.reserve_ns && packet->payload_len &&
	       flow->storage && packet->time_us < flow->storage->costly_until_us;
}

/* The same flows go on each time, so that they finish and give their memory back. */
static bool must_wait_for_memory(const struct verdict *verdict, const struct packet *packet,
				 const struct flow *flow, enum direction direction)
{
	const struct stream_side *side = &flow->stream.side[direction];
	if (verdict->pacing.room >= ROOM_SCARCE || !packet->payload_len || flow->flags & FLOW_ENCRYPTED)
		return false;
	if (flow->hash % (ROOM_CRITICAL * ROOM_CRITICAL * ROOM_CRITICAL) >
	    (uint32_t)verdict->pacing.room * verdict->pacing.room * verdict->pacing.room)
		return true;
	return side->window.end - side->window.start > MODEST_FLIGHT &&
	       stream_in_flight(&flow->stream, direction) > MODEST_FLIGHT;
}

static bool pace_for_memory(struct verdict *verdict, struct packet *packet, struct flow *flow,
			    enum direction direction)
{
	uint64_t *until_us =
		flow_storage_get(flow, verdict->arena) ? &flow->storage->paced_until_us[direction] : NULL;
	if (until_us && !*until_us) {
		*until_us = packet->time_us + MEMORY_WAIT_US;
		verdict->pacing.waiting++;
	}
	return (!until_us || packet->time_us < *until_us) && pace(verdict, LIMIT_memory, packet, flow);
}

/* What follows a paced segment would only take memory behind the hole, where no rule can see it. */
static bool pace_follower(struct verdict *verdict, struct packet *packet, struct flow *flow,
			  enum direction direction)
{
	uint64_t *until_us = flow->storage ? &flow->storage->paced_until_us[direction] : NULL;
	if (!until_us || !*until_us || !packet->payload_len)
		return false;
	if (stream_leaves_hole(&flow->stream, packet, direction))
		return pace(verdict, LIMIT_memory, packet, flow);
	*until_us = 0;
	verdict->pacing.waiting--;
	return false;
}

bool pace_packet(struct verdict *verdict, struct packet *packet, struct flow *flow, enum direction direction)
{
	if (is_over_effort(verdict, packet, flow) && limit_guards(verdict, flow, COVERS_HEADERS))
		return pace(verdict, LIMIT_effort, packet, flow);
	if (flow->ip_proto != IPPROTO_TCP)
		return false;
	if ((packet->tcp_flags & (TCP_SYN | TCP_ACK)) == TCP_SYN)
		return verdict->pacing.room < ROOM_SCARCE &&
		       packet->time_us < flow->first_us + MEMORY_WAIT_US &&
		       limit_guards(verdict, flow, COVERS_PAYLOAD) &&
		       pace(verdict, LIMIT_memory, packet, flow);
	return (must_wait_for_memory(verdict, packet, flow, direction) &&
		limit_guards(verdict, flow, COVERS_PAYLOAD) &&
		pace_for_memory(verdict, packet, flow, direction)) ||
	       pace_follower(verdict, packet, flow, direction);
}

bool pace_flowless(struct verdict *verdict, struct packet *packet)
{
	struct flow flow = { .address = { packet_source(packet), packet_destination(packet) },
			     .port = { packet->source_port, packet->destination_port },
			     .ip_proto = packet->ip_proto,
			     .is_mirrored = packet->flags & PACKET_MIRRORED };
	return limit_guards(verdict, &flow, COVERS_HEADERS) &&
	       pace(verdict, LIMIT_flow_capacity, packet, NULL);
}

bool pace_shed(struct verdict *verdict, struct packet *packet, struct flow *flow)
{
	bool is_guarded = limit_guards(verdict, flow, COVERS_HEADERS);
	/* Other protocols may never try again, or try on new ports. */
	if (is_guarded && (flow->ip_proto != IPPROTO_TCP || packet->time_us >= flow->first_us + SHED_WAIT_US))
		return false;
	COUNT(verdict->counters, shed);
	if (is_guarded)
		return pace(verdict, LIMIT_overload, packet, flow);
	bool blocks = limit_blocks(verdict, packet, false);
	limit_log(verdict, LIMIT_overload, blocks ? LIMIT_BLOCKED : LIMIT_PASSED, packet, flow);
	packet->drop = blocks ? DROP_uninspected : DROP_none;
	return true;
}
