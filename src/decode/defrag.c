/*
 * Inspects a frame layer by layer: into each tunnel, and from each last fragment into its datagram.
 *
 * The frames that a layer's bytes came in travel down with it. A layer that is an incomplete datagram keeps
 * them, and a complete one adds its own. Whatever has not been kept at the end shares one verdict, so no
 * frame leaves before every byte in it has been inspected.
 *
 * No receiver acts on a mirrored packet, so from an ERSPAN header inwards nothing is held or changed, and
 * only a rule or a policy drops.
 */
#include "decode/defrag.h"

#include <stdlib.h>

#include "base/heap.h"
#include "decode/events.h"
#include "decode/fragments.h"

struct descent {
	struct defrag *defrag;
	struct held_frames frames;    /* those that came before the frame being inspected */
	struct reassembly *waits_for; /* the incomplete datagram that the descent ended in */
	uint64_t path;
	unsigned depth;
	bool is_mirrored;
};

static enum drop_reason inspect_layer(struct descent *descent, struct packet *packet);

static enum drop_reason first_of(enum drop_reason a, enum drop_reason b)
{
	return a ? a : b;
}

static bool normalises(const struct descent *descent)
{
	return descent->defrag->config.is_inline && !descent->defrag->lets_by && !descent->is_mirrored;
}

static enum drop_reason unless_mirrored(const struct descent *descent, enum drop_reason drop)
{
	return descent->is_mirrored ? DROP_none : drop;
}

/* A passive run notes what it would have dropped, and looks on. */
static bool stops(const struct descent *descent, enum drop_reason drop)
{
	return drop && descent->defrag->config.is_inline && !descent->defrag->lets_by;
}

static enum drop_reason meet_limit(const struct descent *descent, const struct packet *packet,
				   enum limit limit)
{
	const struct defrag_config *config = &descent->defrag->config;
	return unless_mirrored(descent, config->meet_limit(config->user, packet, limit));
}

static enum drop_reason inspect_tunnel(struct descent *descent, struct packet *outer)
{
	struct defrag *defrag = descent->defrag;
	struct packet inner;
	bool has_ip = decode_inner(defrag->config.decoder, outer, &inner);
	descent->is_mirrored = inner.flags & PACKET_MIRRORED;
	if (!has_ip)
		return inner.flags & PACKET_MALFORMED ? meet_limit(descent, outer, LIMIT_malformed)
						      : DROP_none;
	address_t way[] = { packet_source(outer), packet_destination(outer), descent->path, outer->ip_proto,
			    descent->is_mirrored };
	descent->path = hash_bytes(&defrag->hash_key, way, sizeof way);
	enum drop_reason drop = inspect_layer(descent, &inner);
	outer->flags |= inner.flags & PACKET_REWRITTEN;
	return drop;
}

static enum drop_reason inspect_rebuilt(struct descent *descent, struct packet *rebuilt)
{
	const struct decoder *decoder = descent->defrag->config.decoder;
	COUNT(decoder->counters, defrag_rebuilt);
	decode_packet(decoder, rebuilt);
	if (!rebuilt->ip_version)
		return unless_mirrored(descent, DROP_fragment_conflict);
	enum drop_reason drop = inspect_layer(descent, rebuilt);
	return first_of(drop, rebuilt->flags & PACKET_REWRITTEN ? DROP_fragment_rewrite : DROP_none);
}

/*
 * A receiver may have discarded some fragments of an irregular datagram and kept the rest, which a second
 * datagram with the same identification could then complete differently. So that one is refused.
 */
static void retire(struct descent *descent, struct reassembly *reassembly)
{
	STAILQ_CONCAT(&reassembly->frames, &descent->frames);
	STAILQ_CONCAT(&descent->frames, &reassembly->frames);
	if (reassembly->is_irregular && normalises(descent))
		reassembly_refuse(descent->defrag, reassembly, DROP_fragment_conflict);
	else
		reassembly_remove(descent->defrag, reassembly, DROP_none);
}

/* Rebuilds the datagram as a frame that starts with its own IP header's link header, if it has one. */
static enum drop_reason inspect_datagram(struct descent *descent, struct reassembly *reassembly,
					 const struct packet *last)
{
	const struct defrag_config *config = &descent->defrag->config;
	uint8_t *bytes = arena_alloc(config->arena, datagram_len(&reassembly->datagram));
	size_t len = bytes ? datagram_write(&reassembly->datagram, bytes) : 0;
	size_t tunnel_len = last->flags & PACKET_INNER ? reassembly->datagram.l3 : 0;
	retire(descent, reassembly);
	if (!len) {
		counter_add(config->decoder->counters,
			    bytes ? COUNTER_defrag_malformed : COUNTER_defrag_no_room, 1);
		arena_free(config->arena, bytes);
		return unless_mirrored(descent, bytes ? DROP_fragment_conflict : DROP_fragment_no_room);
	}
	struct packet rebuilt = {
		.data = bytes + tunnel_len,
		.time_us = last->time_us,
		.len = len - tunnel_len,
		.flags = PACKET_REBUILT | (last->flags & (PACKET_INNER | PACKET_MIRRORED)),
		.link = last->link,
		.port = last->port,
		.pair = last->pair,
	};
	if (last->flags & PACKET_INNER) {
		rebuilt.link = LINK_RAW;
		memcpy(rebuilt.vlan, last->vlan, sizeof rebuilt.vlan);
	}
	enum drop_reason drop = inspect_rebuilt(descent, &rebuilt);
	arena_free(config->arena, bytes);
	return drop;
}

static enum drop_reason count_fit(const struct descent *descent, enum fit fit)
{
	static const struct {
		enum counter counter;
		enum drop_reason drop;
	} outcomes[] = {
		[FIT_OVERLAP] = { COUNTER_defrag_overlap, DROP_none },
		[FIT_CONFLICT] = { COUNTER_defrag_conflict, DROP_fragment_conflict },
		[FIT_MALFORMED] = { COUNTER_defrag_malformed, DROP_fragment_conflict },
		[FIT_NO_ROOM] = { COUNTER_defrag_no_room, DROP_fragment_no_room },
	};
	if (fit != FIT_NEW)
		counter_add(descent->defrag->config.decoder->counters, outcomes[fit].counter, 1);
	return unless_mirrored(descent, outcomes[fit].drop);
}

static enum drop_reason inspect_fragment(struct descent *descent, const struct packet *fragment)
{
	struct defrag *defrag = descent->defrag;
	COUNT(defrag->config.decoder->counters, defrag_fragments);
	if (fragment->payload_lost)
		return meet_limit(descent, fragment, LIMIT_cut);
	reassembly_make_room(defrag);
	struct reassembly *reassembly = reassembly_get(defrag, fragment, descent->path);
	if (!reassembly)
		return count_fit(descent, FIT_NO_ROOM);
	if (reassembly->refusal)
		return reassembly->refusal;

	enum fit fit = reassembly_add(defrag, reassembly, fragment);
	enum drop_reason drop = first_of(fragment->drop, count_fit(descent, fit));
	if (stops(descent, drop) || fit == FIT_NO_ROOM) {
		reassembly_refuse(defrag, reassembly, drop);
		return drop;
	}
	if (datagram_complete(&reassembly->datagram))
		return first_of(drop, inspect_datagram(descent, reassembly, fragment));
	descent->waits_for = descent->is_mirrored ? NULL : reassembly;
	return drop;
}

static enum drop_reason inspect_contents(struct descent *descent, struct packet *packet)
{
	const struct decoder *decoder = descent->defrag->config.decoder;
	if (!defrag_wants(packet))
		return DROP_none;
	if (descent->depth++ == decoder->settings->decode_depth)
		return meet_limit(descent, packet, LIMIT_decode_depth);
	if (packet->flags & PACKET_FRAGMENT)
		return inspect_fragment(descent, packet);
	return stops(descent, packet->drop) ? DROP_none : inspect_tunnel(descent, packet);
}

static enum packet_event event_of(const struct descent *descent, const struct packet *packet)
{
	if (defrag_wants(packet) && descent->depth == descent->defrag->config.decoder->settings->decode_depth)
		return PACKET_EVENT_too_many_layers;
	const struct reassembly *reassembly =
		packet->flags & PACKET_FRAGMENT ? reassembly_find(descent->defrag, packet, descent->path)
						: NULL;
	if (!reassembly || !datagram_overlaps(&reassembly->datagram, packet))
		return PACKET_EVENT_none;
	return packet->ip_version == 4 ? PACKET_EVENT_ipv4_frag_overlap : PACKET_EVENT_ipv6_frag_overlap;
}

static enum drop_reason inspect_layer(struct descent *descent, struct packet *packet)
{
	const struct defrag_config *config = &descent->defrag->config;
	if (descent->defrag->audits)
		packet->event = event_of(descent, packet);
	config->inspect(config->user, packet);
	enum drop_reason drop = first_of(packet->drop, inspect_contents(descent, packet));
	if (!config->is_inline || packet->flags & PACKET_MIRRORED)
		packet->flags &= ~PACKET_REWRITTEN;
	if (packet->flags & PACKET_REWRITTEN)
		checksum_mend(packet);
	return drop;
}

bool defrag_inspect(struct defrag *defrag, struct packet *packet)
{
	defrag_expire(defrag, packet->time_us);
	struct descent descent = { .defrag = defrag, .frames = STAILQ_HEAD_INITIALIZER(descent.frames) };
	packet->drop = inspect_layer(&descent, packet);
	packet->flags &= ~PACKET_REWRITTEN;

	if (descent.waits_for && defrag->config.is_inline && !defrag->lets_by) {
		if (!packet->drop && frames_hold(defrag, &descent.frames, packet)) {
			STAILQ_CONCAT(&descent.waits_for->frames, &descent.frames);
			return true;
		}
		packet->drop = first_of(packet->drop, DROP_fragment_no_room);
		reassembly_refuse(defrag, descent.waits_for, packet->drop);
	}
	frames_settle(defrag, &descent.frames, packet->drop);
	return false;
}

void defrag_let_by(struct defrag *defrag, bool lets_by)
{
	defrag->lets_by = lets_by;
}

struct defrag *defrag_create(const struct defrag_config *config)
{
	struct defrag *defrag = heap_zalloc(1, sizeof *defrag);
	defrag->config = *config;
	hash_key_init(&defrag->hash_key);
	TAILQ_INIT(&defrag->by_age);
	return defrag;
}

void defrag_destroy(struct defrag *defrag)
{
	free(defrag);
}

void defrag_expire(struct defrag *defrag, uint64_t now_us)
{
	reassembly_expire(defrag, now_us);
}

void defrag_flush(struct defrag *defrag)
{
	reassembly_expire(defrag, UINT64_MAX);
}

void defrag_audit(struct defrag *defrag, bool is_on)
{
	defrag->audits = is_on;
}
