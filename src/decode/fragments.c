#include "decode/fragments.h"

bool frames_hold(struct defrag *defrag, struct held_frames *frames, const struct packet *packet)
{
	struct held_frame *held = arena_alloc(defrag->config.arena, sizeof *held);
	if (!held)
		return false;
	*held = (struct held_frame){ .frame = packet->frame, .port = packet->port };
	STAILQ_INSERT_TAIL(frames, held, link);
	defrag->frames_held++;
	return true;
}

void frames_settle(struct defrag *defrag, struct held_frames *frames, enum drop_reason drop)
{
	for (struct held_frame *held; (held = STAILQ_FIRST(frames));) {
		STAILQ_REMOVE_HEAD(frames, link);
		defrag->config.settle(defrag->config.user, held->frame, held->port, drop);
		arena_free(defrag->config.arena, held);
		defrag->frames_held--;
	}
}

/*
 * IPv4 tells datagrams apart by protocol too (RFC 791); IPv6 does not (RFC 8200 4.5). Inline, fragments that
 * go different ways must not complete one another: the receiver would get a part, and take the rest
 * uninspected.
 */
static struct fragment_key key_of(const struct defrag *defrag, const struct packet *fragment, uint64_t path)
{
	uint64_t protocol = fragment->ip_version == 4 ? 1 + fragment->ip_proto : 0;
	uint64_t port = defrag->config.is_inline ? fragment->port : 0;
	return (struct fragment_key){
		.source = packet_source(fragment),
		.destination = packet_destination(fragment),
		.path = path ^ (protocol << 8 | port),
		.id = fragment_id(fragment),
		.vlan = { fragment->vlan[0], fragment->vlan[1] },
	};
}

static size_t bucket_of(const struct defrag *defrag, const struct fragment_key *key)
{
	return hash_bytes(&defrag->hash_key, key, sizeof *key) % FRAGMENT_BUCKETS;
}

static struct reassembly *find_in(const struct defrag *defrag, size_t bucket, const struct fragment_key *key)
{
	struct reassembly *reassembly = LIST_FIRST(&defrag->buckets[bucket]);
	while (reassembly && memcmp(&reassembly->key, key, sizeof *key))
		reassembly = LIST_NEXT(reassembly, in_bucket);
	return reassembly;
}

const struct reassembly *reassembly_find(const struct defrag *defrag, const struct packet *fragment,
					 uint64_t path)
{
	struct fragment_key key = key_of(defrag, fragment, path);
	return find_in(defrag, bucket_of(defrag, &key), &key);
}

struct reassembly *reassembly_get(struct defrag *defrag, const struct packet *fragment, uint64_t path)
{
	struct fragment_key key = key_of(defrag, fragment, path);
	size_t bucket = bucket_of(defrag, &key);
	struct reassembly *reassembly = find_in(defrag, bucket, &key);
	if (reassembly || !(reassembly = arena_alloc(defrag->config.arena, sizeof *reassembly)))
		return reassembly;

	*reassembly = (struct reassembly){ .key = key, .first_us = fragment->time_us, .ttl = fragment->ttl };
	STAILQ_INIT(&reassembly->frames);
	LIST_INSERT_HEAD(&defrag->buckets[bucket], reassembly, in_bucket);
	TAILQ_INSERT_TAIL(&defrag->by_age, reassembly, by_age);
	defrag->memory += sizeof *reassembly;
	return reassembly;
}

enum fit reassembly_add(struct defrag *defrag, struct reassembly *reassembly, const struct packet *fragment)
{
	defrag->memory -= reassembly->datagram.memory;
	enum fit fit = datagram_add(&reassembly->datagram, defrag->config.arena, fragment);
	defrag->memory += reassembly->datagram.memory;
	reassembly->is_irregular |= fit != FIT_NEW || fragment->ttl != reassembly->ttl;
	return fit;
}

void reassembly_refuse(struct defrag *defrag, struct reassembly *reassembly, enum drop_reason drop)
{
	frames_settle(defrag, &reassembly->frames, drop);
	defrag->memory -= reassembly->datagram.memory;
	datagram_clear(&reassembly->datagram, defrag->config.arena);
	reassembly->refusal = drop;
}

void reassembly_remove(struct defrag *defrag, struct reassembly *reassembly, enum drop_reason drop)
{
	reassembly_refuse(defrag, reassembly, drop);
	LIST_REMOVE(reassembly, in_bucket);
	TAILQ_REMOVE(&defrag->by_age, reassembly, by_age);
	defrag->memory -= sizeof *reassembly;
	arena_free(defrag->config.arena, reassembly);
}

static void give_up_oldest(struct defrag *defrag, enum drop_reason drop, enum counter counter)
{
	struct reassembly *oldest = TAILQ_FIRST(&defrag->by_age);
	if (!oldest->refusal)
		counter_add(defrag->config.decoder->counters, counter, 1);
	reassembly_remove(defrag, oldest, drop);
}

void reassembly_make_room(struct defrag *defrag)
{
	const struct settings *settings = defrag->config.decoder->settings;
	while (!TAILQ_EMPTY(&defrag->by_age) &&
	       (defrag->memory >= settings->defrag_memory || defrag->frames_held >= settings->defrag_frames))
		give_up_oldest(defrag, DROP_fragment_no_room, COUNTER_defrag_no_room);
}

void reassembly_expire(struct defrag *defrag, uint64_t now_us)
{
	uint64_t timeout_us = defrag->config.decoder->settings->defrag_timeout_s * US_PER_S;
	while (!TAILQ_EMPTY(&defrag->by_age) && TAILQ_FIRST(&defrag->by_age)->first_us + timeout_us <= now_us)
		give_up_oldest(defrag, DROP_fragment_timeout, COUNTER_defrag_timeout);
}
