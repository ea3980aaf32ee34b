/*
 * A worker's side of offloading.
 *
 * A bypass rule matches no SYN, FIN or RST. Such a segment recalls the rule, and is not forwarded until the
 * card has given it up. So neither end can see a connection close or open while the card still forwards on
 * its ports, however slow the control thread is.
 */
#include "offload/lane.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/heap.h"
#include "decode/decode.h"

enum { VLAN_TAG_BYTES = 4, TEREDO_PORT = 3544, FINISH_NAP_US = 200 };
enum { CONTROL_FLAGS = TCP_SYN | TCP_FIN | TCP_RST };
/* An offer, its recall, and a recall of the ticket's last use that crossed with its return. */
enum { MESSAGES_A_TICKET = 3 };
/* Connections that share a slot delay each other's SYN, FIN and RST for a moment. */
enum { RECALL_SLOTS = 4096 };

/* One producer and one consumer. */
struct queue {
	struct lane_message *messages;
	size_t mask;
	_Atomic size_t written;
	char apart[CACHE_LINE];
	size_t read;
};

struct offload_lane {
	const struct settings *settings;
	struct queue requests, returns;
	atomic_uint abilities, port_count;
	_Atomic uint64_t recalls_confirmed;

	struct ticket *tickets, *freed;
	size_t capacity, touched, out;
	struct ticket **by_flow; /* chains, by the flow's hash */
	size_t by_flow_mask;
	bool is_finished;

	/* Recalls are numbered from 1, and confirmed in order. */
	uint64_t recalls_sent, recalls_seen;
	uint64_t last_recall[RECALL_SLOTS];
	struct hash_key key;
	bool holds;
	struct {
		void *frame;
		uint64_t recall;
	} delayed[MAX_OFFLOAD_DELAYED];
	unsigned delayed_first, delayed_count;

	struct counters counters;
};

static size_t mask_for(size_t count)
{
	size_t size = 1;
	while (size < count)
		size *= 2;
	return size - 1;
}

static void queue_init(struct queue *queue, size_t count)
{
	queue->mask = mask_for(count);
	queue->messages = heap_zalloc(queue->mask + 1, sizeof *queue->messages);
}

static void queue_push(struct queue *queue, struct lane_message message)
{
	size_t written = atomic_load_explicit(&queue->written, memory_order_relaxed);
	queue->messages[written & queue->mask] = message;
	atomic_store_explicit(&queue->written, written + 1, memory_order_release);
}

static bool queue_pop(struct queue *queue, struct lane_message *message)
{
	if (queue->read == atomic_load_explicit(&queue->written, memory_order_acquire))
		return false;
	*message = queue->messages[queue->read++ & queue->mask];
	return true;
}

struct offload_lane *lane_create(const struct settings *settings)
{
	struct offload_lane *lane = heap_zalloc(1, sizeof *lane);
	lane->settings = settings;
	lane->capacity = settings->offload_flows + settings->offload_queue;
	lane->tickets = heap_zalloc(lane->capacity, sizeof *lane->tickets);
	lane->by_flow_mask = mask_for(lane->capacity);
	lane->by_flow = heap_zalloc(lane->by_flow_mask + 1, sizeof *lane->by_flow);
	queue_init(&lane->requests, MESSAGES_A_TICKET * lane->capacity);
	queue_init(&lane->returns, lane->capacity);
	hash_key_init(&lane->key);
	return lane;
}

void lane_destroy(struct offload_lane *lane)
{
	free(lane->requests.messages);
	free(lane->returns.messages);
	free(lane->by_flow);
	free(lane->tickets);
	free(lane);
}

const struct counters *lane_counters(const struct offload_lane *lane)
{
	return &lane->counters;
}

void lane_allow(struct offload_lane *lane, unsigned abilities, unsigned port_count)
{
	lane->port_count = port_count;
	lane->abilities = abilities;
}

bool lane_receive(struct offload_lane *lane, struct lane_message *message)
{
	return queue_pop(&lane->requests, message);
}

void lane_confirm_recall(struct offload_lane *lane)
{
	lane->recalls_confirmed++;
}

void lane_return(struct ticket *ticket)
{
	queue_push(&ticket->lane->returns, (struct lane_message){ ticket });
}

/* The same for both directions, and for every VLAN. */
static uint64_t *recall_slot(struct offload_lane *lane, address_t addresses, unsigned ports)
{
	uint64_t folded = (uint64_t)addresses ^ (uint64_t)(addresses >> 64);
	uint64_t hash = hash_fold(folded ^ lane->key.word[0], ports ^ lane->key.word[1]);
	return &lane->last_recall[hash % RECALL_SLOTS];
}

static void recall(struct offload_lane *lane, struct ticket *ticket)
{
	if (ticket->is_recalled)
		return;
	const struct offload_match *match = &ticket->match;
	ticket->is_recalled = true;
	lane->recalls_sent++;
	if (ticket->verdict == CARD_BYPASS && match->ip_proto == IPPROTO_TCP)
		*recall_slot(lane, match->address[0] + match->address[1], match->port[0] + match->port[1]) =
			lane->recalls_sent;
	queue_push(&lane->requests, (struct lane_message){ ticket, .is_recall = true });
}

/* The link to the ticket of a FLOW_OFFERED flow. */
static struct ticket **ticket_link(struct offload_lane *lane, const struct flow *flow)
{
	struct ticket **link = &lane->by_flow[flow->hash & lane->by_flow_mask];
	while ((*link)->flow != flow)
		link = &(*link)->next;
	return link;
}

static struct ticket *detach(struct offload_lane *lane, struct flow *flow)
{
	struct ticket **link = ticket_link(lane, flow), *ticket = *link;
	*link = ticket->next;
	ticket->flow = NULL;
	flow->flags &= ~FLOW_OFFERED;
	for (unsigned direction = 0; direction < 2; direction++) {
		uint64_t packets = flow->packets[direction] + ticket->packets[direction];
		flow->packets[direction] = (uint32_t)min_u64(packets, UINT32_MAX);
		flow->bytes[direction] += ticket->bytes[direction];
		flow->flags |= ticket->packets[direction] ? FLOW_OFFLOADED : 0;
	}
	return ticket;
}

/* What such a flow carries is inspected even if the flow itself has been passed. */
static bool may_carry_tunnel(const struct settings *settings, const struct flow *flow)
{
	for (unsigned end = 0; end < 2 && flow->ip_proto == IPPROTO_UDP; end++)
		if (flow->port[end] == settings->decode_vxlan_port ||
		    flow->port[end] == settings->decode_geneve_port || flow->port[end] == TEREDO_PORT)
			return true;
	return false;
}

static bool card_can_take(const struct offload_lane *lane, const struct flow *flow, enum card_verdict verdict)
{
	bool is_tcp = flow->ip_proto == IPPROTO_TCP;
	unsigned needed = (flow->ip_version == 6 ? CARD_IPV6 : 0) | (flow->vlan[0] ? CARD_VLAN : 0);
	if (verdict == CARD_DROP)
		needed |= CARD_DROPS;
	else if (is_tcp ? stream_closed(&flow->stream) : may_carry_tunnel(lane->settings, flow))
		return false;
	else
		needed |= CARD_BYPASSES | (is_tcp ? CARD_TCP_FLAGS : 0);
	return (is_tcp || flow->ip_proto == IPPROTO_UDP) && !(needed & ~lane->abilities) &&
	       !lane->is_finished;
}

/* Whether a rule made from this packet's addresses and tags would match its frame. */
static bool is_plain(const struct packet *packet)
{
	const unsigned unusual = PACKET_REBUILT | PACKET_TUNNEL | PACKET_INNER | PACKET_BAD_CHECKSUM;
	unsigned tags = packet->vlan[0] ? 1 + !!packet->vlan[1] : 0;
	return (packet->flags & (PACKET_TRANSPORT | unusual)) == PACKET_TRANSPORT &&
	       packet->link == LINK_ETHERNET && packet->l3 == ETHER_HDR_LEN + tags * VLAN_TAG_BYTES;
}

static struct ticket *ticket_take(struct offload_lane *lane)
{
	struct ticket *ticket = lane->freed;
	if (ticket)
		lane->freed = ticket->next;
	else if (lane->touched < lane->capacity)
		ticket = &lane->tickets[lane->touched++];
	return ticket;
}

static uint64_t weight_of(const struct flow *flow)
{
	return flow->bytes[TO_SERVER] + flow->bytes[TO_CLIENT];
}

static void offer(struct offload_lane *lane, struct flow *flow, const struct packet *packet,
		  enum direction direction, enum card_verdict verdict)
{
	struct ticket *ticket = ticket_take(lane);
	if (!ticket) {
		COUNT(&lane->counters, offload_no_room);
		return;
	}
	ticket->match = (struct offload_match){ .ip_version = flow->ip_version, .ip_proto = flow->ip_proto };
	for (unsigned end = 0; end < 2; end++) {
		ticket->match.address[end] = flow->address[end];
		ticket->match.address_mask[end] = ~(address_t)0;
		ticket->match.port[end] = flow->port[end];
		ticket->match.port_mask[end] = UINT16_MAX;
		ticket->match.vlan[end] = packet->vlan[end];
		ticket->packets[end] = ticket->bytes[end] = 0;
	}
	ticket->way_in[direction] = packet_port_index(packet);
	/* If the answers take another pair, software goes on judging them. */
	ticket->way_in[!direction] = ticket->way_in[direction] ^ (lane->port_count > 1);
	ticket->verdict = verdict;
	ticket->lane = lane;
	ticket->weight = weight_of(flow);
	ticket->active_us = 0;
	ticket->flow = flow;
	ticket->is_recalled = false;

	struct ticket **chain = &lane->by_flow[flow->hash & lane->by_flow_mask];
	ticket->next = *chain;
	*chain = ticket;
	flow->flags |= FLOW_OFFERED;
	lane->out++;
	queue_push(&lane->requests, (struct lane_message){ ticket });
}

static bool is_control(const struct packet *packet)
{
	return packet->ip_proto == IPPROTO_TCP && packet->tcp_flags & CONTROL_FLAGS;
}

void offload_lane_follow(struct offload_lane *lane, struct flow *flow, const struct packet *packet,
			 enum direction direction)
{
	enum card_verdict verdict = flow->flags & FLOW_BLOCKED ? CARD_DROP : CARD_BYPASS;
	bool needs_software = verdict == CARD_BYPASS && (is_control(packet) || packet->flags & PACKET_TUNNEL);
	if (flow->flags & FLOW_OFFERED) {
		struct ticket *ticket = *ticket_link(lane, flow);
		atomic_store_explicit(&ticket->weight, weight_of(flow), memory_order_relaxed);
		if (needs_software)
			recall(lane, ticket);
		return;
	}
	/* Short flows are not worth two rules, and one that was refused asks again as often as it sends. */
	uint64_t packets = (uint64_t)flow->packets[TO_SERVER] + flow->packets[TO_CLIENT];
	if (!needs_software && packets % lane->settings->offload_after == 0 && is_plain(packet) &&
	    card_can_take(lane, flow, verdict))
		offer(lane, flow, packet, direction, verdict);
}

bool offload_lane_passes_encrypted(const struct offload_lane *lane, const struct flow *flow)
{
	return lane->settings->offload_encrypted && card_can_take(lane, flow, CARD_BYPASS);
}

void offload_lane_forget(struct offload_lane *lane, struct flow *flow)
{
	recall(lane, detach(lane, flow));
}

void offload_lane_note_verdict(struct offload_lane *lane, const struct packet *packet)
{
	lane->holds = lane->recalls_seen != lane->recalls_sent && is_control(packet) &&
		      *recall_slot(lane, packet_source(packet) + packet_destination(packet),
				   packet->source_port + packet->destination_port) > lane->recalls_seen;
}

bool offload_lane_holds(const struct offload_lane *lane)
{
	return lane->holds;
}

bool offload_lane_delay(struct offload_lane *lane, void *frame)
{
	if (lane->delayed_count == MAX_OFFLOAD_DELAYED)
		return false;
	unsigned last = (lane->delayed_first + lane->delayed_count++) % MAX_OFFLOAD_DELAYED;
	lane->delayed[last].frame = frame;
	lane->delayed[last].recall = lane->recalls_sent;
	COUNT(&lane->counters, offload_delayed);
	return true;
}

static void take_back(struct offload_lane *lane, struct ticket *ticket)
{
	struct flow *flow = ticket->flow;
	if (flow) {
		detach(lane, flow);
		flow->last_us = max_u64(flow->last_us, ticket->active_us);
		flow->flags |= ticket->active_us ? FLOW_OFFLOADED : 0;
	}
	ticket->next = lane->freed;
	lane->freed = ticket;
	lane->out--;
}

void offload_lane_poll(struct offload_lane *lane, offload_release_fn *release, void *user)
{
	lane->recalls_seen = lane->recalls_confirmed;
	for (struct lane_message message; queue_pop(&lane->returns, &message);)
		take_back(lane, message.ticket);
	while (lane->delayed_count && lane->delayed[lane->delayed_first].recall <= lane->recalls_seen) {
		release(user, lane->delayed[lane->delayed_first].frame);
		lane->delayed_first = (lane->delayed_first + 1) % MAX_OFFLOAD_DELAYED;
		lane->delayed_count--;
	}
}

void offload_lane_finish(struct offload_lane *lane, offload_release_fn *release, void *user)
{
	lane->is_finished = true;
	for (size_t i = 0; i < lane->touched; i++)
		if (lane->tickets[i].flow)
			recall(lane, &lane->tickets[i]);
	while (lane->out || lane->recalls_seen != lane->recalls_sent) {
		usleep(FINISH_NAP_US);
		offload_lane_poll(lane, release, user);
	}
}
