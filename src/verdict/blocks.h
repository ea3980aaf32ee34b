/* One worker's memory of the flows that it has lately blocked or paced, for `weirctl why`. */
#pragma once

#include "base/ring.h"
#include "flow/flow.h"
#include "keywords/rule.h"

enum block_part { BLOCK_RECORD, BLOCK_CONTEXT, BLOCK_MATCHED, BLOCK_RULE, BLOCK_MESSAGE, BLOCK_PARTS };

/* It refers to no rule, so it outlasts a reload. Its parts follow it. */
struct block {
	address_t address[2];
	uint64_t time_us, flow_id;
	uint64_t evidence; /* 1 + its position, or 0 */
	uint32_t gid, sid, rev;
	uint32_t lens[BLOCK_PARTS];
	uint16_t port[2], node;
	uint8_t ip_version, ip_proto, service, reason, limit;
};

/* In the order in which they are replayed. The last is the packet, from its IP header. */
enum evidence_part {
	EARLIER_TO_SERVER,
	EARLIER_TO_CLIENT,
	OTHER_TURN,
	OWN_TURN,
	EVIDENCE_PACKET,
	EVIDENCE_PARTS
};

/* What was held of a flow as a rule blocked it. Its parts follow it. */
struct evidence {
	uint32_t lens[EVIDENCE_PARTS];
	uint8_t direction; /* of OWN_TURN and the packet */
	bool has_flow, is_answered;
	bool lacks_start; /* of the connection */
	bool is_restated; /* a message is as its parser holds it, and not as it was sent */
};

struct block_cause {
	enum drop_reason reason;
	const struct rule *rule; /* or NULL */
	uint8_t limit;
	uint16_t node;
	struct span record, context, matched;
};

enum { MAX_COUNTED_SIDS = 200, REPEATS = 1024 };

struct blocks {
	struct byte_ring summaries, evidence;
	uint64_t repeats[REPEATS]; /* by hash: a flow, its cause and roughly when */
	/* Dropped packets, for the first sids to drop any. The last entry has all the others. */
	struct sid_drops {
		uint32_t sid;
		uint64_t packets;
	} by_sid[MAX_COUNTED_SIDS + 1];
};

struct blocks *blocks_create(size_t bytes);
void blocks_destroy(struct blocks *blocks);

/* `blocks` and `flow` may be NULL. Returns NULL if it keeps nothing, as for the same cause moments ago. */
struct block *blocks_add(struct blocks *blocks, const struct packet *packet, const struct flow *flow,
			 const struct block_cause *cause);
struct sid_drops *sid_drops_for(struct sid_drops table[MAX_COUNTED_SIDS + 1], uint32_t sid);
void blocks_count_drop(struct blocks *blocks, uint32_t sid);

struct span block_part(const struct block *block, enum block_part part);
struct span evidence_part(const struct evidence *evidence, enum evidence_part part);
