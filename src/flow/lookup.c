/* From a packet to its flow, which is opened if need be. The hash is keyed, and the same in both directions.
 */
#include <netinet/in.h>

#include "flow/table_parts.h"

enum { LOOKUPS_LOG2 = 7, COLD_AFTER = 2 };

/* An address and a port in one word, which for IPv4 is exact. */
static ALWAYS_INLINE uint64_t endpoint_word(const struct hash_key *key, unsigned ip_version,
					    address_t address, uint16_t port)
{
	if (ip_version == 4)
		return (uint64_t)(uint32_t)address << 16 | port;
	return hash_fold((uint64_t)address ^ key->word[0], (uint64_t)(address >> 64) ^ key->word[1]) ^ port;
}

/* `kind` has at most 16 bits, and goes where an IPv4 endpoint has none. */
static ALWAYS_INLINE uint64_t hash_ends(const struct hash_key *key, unsigned ip_version,
					const struct packet *packet, uint64_t kind)
{
	uint64_t source = endpoint_word(key, ip_version, packet_source(packet), packet->source_port);
	uint64_t destination =
		endpoint_word(key, ip_version, packet_destination(packet), packet->destination_port);
	return hash_fold(min_u64(source, destination) ^ kind << 48 ^ key->word[2],
			 max_u64(source, destination) ^ key->word[3]);
}

ALWAYS_INLINE uint32_t flow_hash(const struct flow_table *table, const struct packet *packet)
{
	const struct hash_key *key = &table->key;
	uint64_t kind = packet->ip_proto;
	if (UNLIKELY(!packet->source_port))
		kind |= (uint64_t)flow_shared_subkey(packet) << 8;
	uint64_t hash = LIKELY(packet->ip_version == 4) ? hash_ends(key, 4, packet, kind)
							: hash_ends(key, 6, packet, kind);
	if (UNLIKELY(table->by_vlan) && packet->vlan[0] | packet->vlan[1])
		hash = hash_fold(hash ^ key->word[4],
				 (packet->vlan[0] | (uint64_t)packet->vlan[1] << 16) ^ key->word[5]);
	prefetch(bucket_at(&table->index, (uint32_t)hash));
	return (uint32_t)hash;
}

ALWAYS_INLINE struct flow *flow_prefetch(const struct flow_table *table, uint32_t hash)
{
	const struct bucket *bucket = bucket_at(&table->index, hash);
	unsigned slots = slots_signed(bucket, signature_of(hash));
	if (!slots)
		return NULL;
	struct flow *flow = flow_at(table, bucket->entry[__builtin_ctz(slots)]);
	prefetch_all(flow, sizeof *flow);
	return flow;
}

ALWAYS_INLINE bool flow_warm(const struct flow_table *table, struct flow *flow)
{
	const uint8_t now = (uint8_t)(table->lookups >> LOOKUPS_LOG2);
	if ((uint8_t)(now - flow->last_lookup) <= COLD_AFTER)
		return false;
	flow->last_lookup = now;
	return true;
}

static inline uint64_t swapped(uint64_t halves)
{
	return halves << 32 | halves >> 32;
}

/* Whether the ends are the flow's, one way or the other. Ways alternate at random, so no branch picks one. */
static ALWAYS_INLINE bool has_ends_v4(const struct flow *flow, const struct packet *packet,
				      enum direction *direction)
{
	enum { ADDRESSES_AT = 12 };
	uint64_t addresses = load_be64(packet->data + packet->l3 + ADDRESSES_AT);
	uint64_t ports = (uint64_t)packet->source_port << 32 | packet->destination_port;
	uint64_t own_addresses =
		(uint64_t)flow->address[TO_SERVER] << 32 | (uint32_t)flow->address[TO_CLIENT];
	uint64_t own_ports = (uint64_t)flow->port[TO_SERVER] << 32 | flow->port[TO_CLIENT];
	uint64_t forth = (addresses ^ own_addresses) | (ports ^ own_ports);
	uint64_t back = (addresses ^ swapped(own_addresses)) | (ports ^ swapped(own_ports));
	*direction = forth != 0;
	return !min_u64(forth, back);
}

static bool is_sent_by(const struct flow *flow, const struct packet *packet, enum direction direction)
{
	return flow->port[direction] == packet->source_port &&
	       flow->port[!direction] == packet->destination_port &&
	       flow->address[direction] == packet_source(packet) &&
	       flow->address[!direction] == packet_destination(packet);
}

enum direction flow_direction(const struct flow *flow, const struct packet *packet)
{
	return is_sent_by(flow, packet, TO_SERVER) ? TO_SERVER : TO_CLIENT;
}

static ALWAYS_INLINE bool belongs_to(const struct flow_table *table, const struct flow *flow,
				     const struct packet *packet, enum direction *direction)
{
	if (UNLIKELY(flow->ip_version != packet->ip_version || flow->ip_proto != packet->ip_proto ||
		     flow->is_mirrored != !!(packet->flags & PACKET_MIRRORED)))
		return false;
	if (UNLIKELY(!packet->source_port) && packet->ip_proto != IPPROTO_TCP &&
	    !flow_has_subkey(flow, packet))
		return false;
	if (UNLIKELY(table->by_vlan) &&
	    (flow->vlan[0] != packet->vlan[0] || flow->vlan[1] != packet->vlan[1]))
		return false;
	if (LIKELY(packet->ip_version == 4))
		return has_ends_v4(flow, packet, direction);
	*direction = flow_direction(flow, packet);
	return *direction == TO_SERVER || is_sent_by(flow, packet, TO_CLIENT);
}

static struct flow *find(const struct flow_table *table, const struct packet *packet, uint32_t hash,
			 enum direction *direction)
{
	for (uint32_t probes = 0; probes <= table->index.mask; probes++) {
		const struct bucket *bucket = bucket_at(&table->index, hash + probes);
		for (unsigned slots = slots_signed(bucket, signature_of(hash)); slots; slots &= slots - 1) {
			struct flow *flow = flow_at(table, bucket->entry[__builtin_ctz(slots)]);
			if (belongs_to(table, flow, packet, direction))
				return flow;
		}
		if (!bucket->spilled)
			break;
	}
	return NULL;
}

static enum direction start_flow(const struct flow_table *table, struct flow *flow,
				 const struct packet *packet, uint32_t hash)
{
	enum direction direction = flow_init(flow, packet, hash);
	if (table->guard && flow->ip_proto == IPPROTO_TCP)
		flow->barred = barred_get(&table->barred, flow);
	return direction;
}

static struct flow *open_flow(struct flow_table *table, const struct packet *packet, uint32_t hash,
			      enum direction *direction)
{
	const uint32_t entry = table_take_entry(table, packet);
	if (!entry) {
		COUNT(table->counters, flow_no_room);
		return NULL;
	}
	COUNT(table->counters, flow_opened);
	*direction = start_flow(table, flow_at(table, entry), packet, hash);
	table_index(table, entry);
	return flow_at(table, entry);
}

static bool is_reopened(struct flow *flow, const struct packet *packet, enum direction direction)
{
	if (!(packet->tcp_flags & TCP_SYN) || packet->ip_proto != IPPROTO_TCP ||
	    packet->flags & PACKET_BAD_CHECKSUM)
		return false;
	/* Nothing that would prove a blocked connection dead was forwarded. So its senders stay barred in the
	 * new flow, until the SYN is answered. */
	return flow->flags & FLOW_BLOCKED ? stream_may_be_reopened(&flow->stream, packet, direction)
					  : stream_reopened(&flow->stream, packet, direction);
}

/* Ends a flow, and starts the packet's in the same entry. */
static enum direction renew(struct flow_table *table, struct flow *flow, const struct packet *packet,
			    enum counter why)
{
	counter_add(table->counters, why, 1);
	COUNT(table->counters, flow_opened);
	if (why == COUNTER_flow_expired || flow->flags & FLOW_BLOCKED)
		table_bar(table, flow);
	table->on_end(table->user, flow);
	return start_flow(table, flow, packet, flow->hash);
}

static NEVER_INLINE struct flow *find_or_open(struct flow_table *table, const struct packet *packet,
					      uint32_t hash, enum direction *direction)
{
	struct flow *flow = find(table, packet, hash, direction);
	if (!flow)
		return open_flow(table, packet, hash, direction);
	if (!is_recent(flow, packet->time_us))
		table->silence_ended_at = table->lookups + 1;
	if (table_has_expired(table, flow, packet->time_us))
		*direction = renew(table, flow, packet, COUNTER_flow_expired);
	else if (is_reopened(flow, packet, *direction))
		*direction = renew(table, flow, packet, COUNTER_flow_reused);
	return flow;
}

bool flow_table_was_silent(const struct flow_table *table)
{
	return table->lookups == table->silence_ended_at;
}

static NEVER_INLINE void add_to_history(struct flow_table *table, const struct flow *flow,
					const struct packet *packet, enum direction direction)
{
	struct flow_history *history = &table->histories[flow_index(table, flow)];
	if (flow->packets[direction] == 1)
		flow_history_begin(history, packet, direction, !flow->packets[!direction]);
	flow_history_add(history, packet, direction);
}

ALWAYS_INLINE struct flow *flow_get(struct flow_table *table, const struct packet *packet, uint32_t hash,
				    struct flow *guess, enum direction *direction)
{
	struct flow *flow = guess;
	enum direction way = TO_SERVER;
	if (UNLIKELY(!flow || !belongs_to(table, flow, packet, &way) || packet->tcp_flags & TCP_SYN ||
		     !is_recent(flow, packet->time_us))) {
		enum direction found = TO_SERVER;
		flow = find_or_open(table, packet, hash, &found);
		if (!flow)
			return NULL;
		way = found;
	}
	flow->last_lookup = (uint8_t)(++table->lookups >> LOOKUPS_LOG2);
	flow->last_us = max_u64(flow->last_us, packet->time_us);
	if (UNLIKELY(!++flow->packets[way]))
		flow->packets[way] = UINT32_MAX;
	flow->bytes[way] += packet->len - packet->l2 + packet->payload_lost;
	if (UNLIKELY(table->histories))
		add_to_history(table, flow, packet, way);
	*direction = way;
	return flow;
}

const struct flow *flow_quoted(const struct flow_table *table, const struct packet *packet)
{
	struct packet quoted;
	enum direction direction;
	return flow_read_quote(packet, &quoted) ? find(table, &quoted, flow_hash(table, &quoted), &direction)
						: NULL;
}
