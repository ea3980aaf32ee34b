#include "verdict/blocks.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/heap.h"

enum { MAX_RULE_BYTES = 4 * KIB, MAX_MESSAGE_BYTES = 256, MAX_KEPT_RECORD = 16 * KIB, REPEAT_US = 10000000 };

struct blocks *blocks_create(size_t bytes)
{
	struct blocks *blocks = heap_zalloc(1, sizeof *blocks);
	const uint64_t half = bytes / 2 / RING_ALIGNMENT * RING_ALIGNMENT;
	blocks->summaries = (struct byte_ring){ heap_zalloc(half + 1, 1), half };
	blocks->evidence = (struct byte_ring){ heap_zalloc(half + 1, 1), half };
	return blocks;
}

void blocks_destroy(struct blocks *blocks)
{
	if (!blocks)
		return;
	free(blocks->summaries.bytes);
	free(blocks->evidence.bytes);
	free(blocks);
}

static bool is_repeat(struct blocks *blocks, const struct block *block)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
	const uint64_t words[] = { block->flow_id,
				   (uint64_t)block->address[0],
				   (uint64_t)block->address[1],
				   block->sid,
				   (uint64_t)block->node << 16 | block->limit << 8 | block->reason,
				   block->time_us / REPEAT_US };
	uint64_t hash = 0;
	for (size_t i = 0; i < COUNT_OF(words); i++)
		hash = hash_fold(hash ^ words[i], golden_ratio);
	const bool is_known = blocks->repeats[hash % REPEATS] == hash;
	blocks->repeats[hash % REPEATS] = hash;
	return is_known;
}

static struct span text_of(const char *text, size_t most)
{
	return (struct span){ (const uint8_t *)text, text ? strnlen(text, most) : 0 };
}

static struct span unless_long(struct span record)
{
	return record.len > MAX_KEPT_RECORD ? (struct span){ 0 } : record;
}

struct block *blocks_add(struct blocks *blocks, const struct packet *packet, const struct flow *flow,
			 const struct block_cause *cause)
{
	if (!blocks || !blocks->summaries.size || !packet->ip_version)
		return NULL;
	const struct rule *rule = cause->rule ? cause->rule : &(const struct rule){ 0 };
	struct block block = {
		.address = { flow ? flow->address[0] : packet_source(packet),
			     flow ? flow->address[1] : packet_destination(packet) },
		.port = { flow ? flow->port[0] : packet->source_port,
			  flow ? flow->port[1] : packet->destination_port },
		.time_us = packet->time_us,
		.flow_id = flow ? flow_id(flow) : 0,
		.gid = rule->gid,
		.sid = rule->sid,
		.rev = rule->rev,
		.node = cause->rule ? rule->node : cause->node,
		.ip_version = packet->ip_version,
		.ip_proto = packet->ip_proto,
		.service = flow ? flow->service : 0,
		.reason = cause->reason,
		.limit = cause->limit,
	};
	if (is_repeat(blocks, &block))
		return NULL;
	const struct span parts[BLOCK_PARTS] = { unless_long(cause->record), unless_long(cause->context),
						 cause->matched, text_of(rule->text, MAX_RULE_BYTES),
						 text_of(rule->message, MAX_MESSAGE_BYTES) };
	size_t len = sizeof block;
	for (enum block_part part = 0; part < BLOCK_PARTS; part++)
		len += block.lens[part] = (uint32_t)parts[part].len;
	struct block *kept = ring_add(&blocks->summaries, len, &(uint64_t){ 0 });
	if (!kept)
		return NULL;
	uint8_t *at = mempcpy(kept, &block, sizeof block);
	for (enum block_part part = 0; part < BLOCK_PARTS; part++)
		at = parts[part].len ? mempcpy(at, parts[part].data, parts[part].len) : at;
	return kept;
}

struct sid_drops *sid_drops_for(struct sid_drops table[MAX_COUNTED_SIDS + 1], uint32_t sid)
{
	for (struct sid_drops *entry = table; sid && entry < table + MAX_COUNTED_SIDS; entry++)
		if (!entry->sid || entry->sid == sid) {
			entry->sid = sid;
			return entry;
		}
	return &table[MAX_COUNTED_SIDS];
}

void blocks_count_drop(struct blocks *blocks, uint32_t sid)
{
	if (blocks && sid)
		sid_drops_for(blocks->by_sid, sid)->packets++;
}

static struct span part_of(const void *first, const uint32_t *lens, unsigned part)
{
	const uint8_t *at = first;
	for (unsigned i = 0; i < part; i++)
		at += lens[i];
	return (struct span){ at, lens[part] };
}

struct span block_part(const struct block *block, enum block_part part)
{
	return part_of(block + 1, block->lens, part);
}

struct span evidence_part(const struct evidence *evidence, enum evidence_part part)
{
	return part_of(evidence + 1, evidence->lens, part);
}
