#include "pipeline/trial.h"
#include "port/spread.h"
#include "worker/worker.h"

/* Asking a NIC for its backlog walks the descriptors, so it is asked only now and then. */
enum { FRAMES_BETWEEN_QUERIES = 4 * MAX_BURST };
/* A frame leaves with its burst, so bursts are short until a worker lags: long ones are cheaper. */
enum { BURST_SHORT = 8, BEHIND_AFTER = 64 * MAX_BURST };
static_assert(BURST_SHORT % 8 == 0, "vector drivers receive in eights");

static uint32_t innermost_hash(const struct worker *worker, struct packet packet)
{
	struct packet inner;
	for (uint64_t depth = 0; depth < worker->settings->decode_depth; depth++) {
		if (!(packet.flags & PACKET_TUNNEL) || !decode_inner(&worker->recoder, &packet, &inner))
			break;
		packet = inner;
	}
	return spread_hash(&packet);
}

/* Who sees all frames between these hosts, in order. */
static unsigned owner_of_hosts(const struct worker *worker, const struct packet *packet)
{
	const bool by_inner = worker->settings->worker_spread == SPREAD_INNER;
	if (worker->spreads_by_ports && worker->team->has_one_receiver)
		return 0;
	return spread_worker(by_inner ? innermost_hash(worker, *packet) : spread_hash(packet),
			     (unsigned)worker->settings->worker_count);
}

unsigned balance_owner_of_flow(const struct worker *worker, const struct packet *packet)
{
	return worker->spreads_by_ports && !spread_keeps(packet)
		       ? spread_ports_worker(spread_ports_hash(packet),
					     (unsigned)worker->settings->worker_count)
		       : owner_of_hosts(worker, packet);
}

unsigned balance_owner(const struct worker *worker, const struct packet *packet, bool *is_placed)
{
	*is_placed = !worker->spreads_by_ports;
	if (!packet->ip_version)
		return worker->index;
	const unsigned owner = owner_of_hosts(worker, packet);
	/* Ports in a tunnel or a fragment come to light only as it is inspected. */
	if (*is_placed || owner != worker->index || defrag_wants(packet))
		return owner;
	*is_placed = true;
	return balance_owner_of_flow(worker, packet);
}

unsigned balance_burst(const struct worker *worker, unsigned index)
{
	return worker->taken_in_a_row[index] < BEHIND_AFTER ? BURST_SHORT : MAX_BURST;
}

void balance_note_burst(struct worker *worker, unsigned index, unsigned count)
{
	if (count < balance_burst(worker, index)) {
		worker->taken_in_a_row[index] = worker->port_depth[index] = 0;
		return;
	}
	const uint64_t taken = worker->taken_in_a_row[index] += count;
	if ((taken - count) % FRAMES_BETWEEN_QUERIES)
		return;
	struct port *port = worker->team->config.ports[index];
	int depth = port->ops->backlog ? port->ops->backlog(port, worker->index) : -1;
	/* Where the driver cannot tell, the frames taken since the queue was last empty stand in. */
	worker->port_depth[index] =
		depth >= 0 ? (unsigned)depth
			   : (unsigned)min_u64(taken * PERCENT / worker->settings->port_descriptors, PERCENT);
}

static unsigned ring_depth(const struct team *team, unsigned from, unsigned to)
{
	const struct rte_ring *ring = team_ring(team, from, to);
	return rte_ring_count(ring) * PERCENT / rte_ring_get_capacity(ring);
}

void balance_observe(struct worker *worker)
{
	unsigned depth = 0;
	for (unsigned i = 0; i < worker->team->config.port_count; i++)
		depth = RTE_MAX(depth, worker->port_depth[i]);
	for (unsigned from = 0; from < worker->settings->worker_count; from++)
		if (from != worker->index)
			depth = RTE_MAX(depth, ring_depth(worker->team, from, worker->index));
	overload_observe(&worker->overload, worker->settings, depth);
	if (2 * depth >= worker->settings->overflow_first)
		engine_shed_trial(worker->engine, port_clock_us());
}

/* The least busy overflow worker, or PLACE_HOME if all are past the first threshold themselves. */
static uint8_t find_room(const struct worker *worker)
{
	uint8_t place = PLACE_HOME;
	unsigned least = (unsigned)worker->settings->overflow_first;
	for (unsigned to = (unsigned)worker->settings->worker_count; to < worker->team->size; to++) {
		unsigned depth = ring_depth(worker->team, worker->index, to);
		if (depth < least) {
			least = depth;
			place = (uint8_t)to;
		}
	}
	return place;
}

uint8_t balance_place_flow(void *user)
{
	struct worker *worker = user;
	if (!overload_gives_away(&worker->overload, worker->settings))
		return PLACE_HOME;
	uint8_t place = find_room(worker);
	if (place == PLACE_HOME)
		return worker->overload.level == OVERLOAD_ALL ? PLACE_SHED : PLACE_HOME;
	COUNT(&worker->counters, diverted_flows);
	return place;
}
