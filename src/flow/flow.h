/* The per-worker flow table. Only its worker may call it. */
#pragma once

#include "stream/stream.h"

enum flow_flag {
	FLOW_BLOCKED = 1 << 0,	 /* a drop rule fired; outlives FIN and RST */
	FLOW_PASSED = 1 << 1,	 /* a pass rule fired, or `bypass`: no more inspection */
	FLOW_ENCRYPTED = 1 << 2, /* encrypted; payloads are skipped */
	FLOW_ALERTED = 1 << 3,
	FLOW_PROBED = 1 << 4,	 /* `service` is settled, even if as none */
	FLOW_DECIDED = 1 << 5,	 /* blocked or passed, and its inspection state is gone */
	FLOW_OFFERED = 1 << 6,	 /* a card may have it now, so silence does not end it */
	FLOW_OFFLOADED = 1 << 7, /* a card has had it */
};

struct flow_storage;

struct flow {
	address_t address[2]; /* of the sender, by enum direction: the client's first */
	uint16_t port[2];
	uint16_t vlan[2];
	uint8_t ip_version, ip_proto;
	uint8_t service; /* index into the protocol table; 0 for none */
	uint8_t flags;
	uint32_t hash;
	uint64_t first_us, last_us;
	uint64_t bytes[2];
	uint32_t packets[2];

	/* The engine's; zero in a new flow. */
	union {
		void *parser;
		uint32_t unparsed[2]; /* until there is a service: bytes that its parser will have to catch up
					 on */
	};
	struct flow_storage *storage;
	union {
		/* TCP: bytes in each side's latest turn, a run that the other side did not interrupt. */
		uint32_t turn_len[2];
		struct {
			uint32_t subkey;      /* part of the key: the client's ICMP type, or ESP's SPI */
			uint32_t blocker_sid; /* once it is FLOW_DECIDED; 0 unless a rule has blocked it */
		};
	};
	uint16_t rule_group[2];
	uint16_t rules_generation;
	uint8_t rule_parts[2];	  /* which parts its groups of rules have, by direction */
	uint8_t last_speaker : 2; /* 1 + the direction that last sent payload */
	uint8_t barred : 2;	  /* senders, as ON_ bits, whose payload may belong to a connection that is
				     forgotten */
	uint8_t coverage : 3;	  /* enum coverage_depth */
	bool has_readings : 1;	  /* its bytes can be read in another way too */
	uint8_t deferred, max_deferred; /* of that direction's bytes, which the parser has yet to see */
	bool defers_to_line_end : 1;
	uint8_t probed : 2;	       /* directions, as ON_ bits, whose first bytes fit no protocol */
	uint8_t addresses_checked : 2; /* directions that the address-only rules have seen */
	uint8_t service_checked : 2;   /* the same for rules that test only the service */
	bool is_mirrored : 1;	       /* part of the key */
	uint8_t place : 7;	       /* from `place_flow`; 0 is this worker */
	bool had_first_message : 1;    /* pass rules have seen the client's */

	uint8_t needs[2];    /* enum need, by direction */
	uint8_t last_lookup; /* the table's count of them, roughly */
	struct stream stream;
};

static_assert(sizeof(struct flow) <= 256, "an idle flow stays within four cache lines");

static inline bool flow_is_answered(const struct flow *flow)
{
	return flow->packets[TO_SERVER] && flow->packets[TO_CLIENT];
}

static inline bool flow_is_unprobed(const struct flow *flow, enum direction direction)
{
	return !(flow->flags & FLOW_PROBED) && !(flow->probed & 1U << direction);
}

static inline uint32_t flow_blocker_sid(const struct flow *flow)
{
	return flow->flags & FLOW_DECIDED ? flow->blocker_sid : 0;
}

static inline bool flow_has_parser(const struct flow *flow)
{
	return flow->service && !(flow->flags & FLOW_DECIDED);
}

static inline void flow_note_turn(struct flow *flow, enum direction direction, uint64_t len)
{
	if (flow->last_speaker != 1 + direction) {
		flow->last_speaker = 1 + direction;
		flow->turn_len[direction] = 0;
	}
	flow->turn_len[direction] = (uint32_t)min_u64(flow->turn_len[direction] + len, UINT32_MAX);
}

/* The stream offset at which the direction's latest turn began. */
static inline uint64_t flow_turn_start(const struct flow *flow, enum direction direction)
{
	uint64_t end = flow->stream.side[direction].window.end;
	return end - min_u64(end, flow->turn_len[direction]);
}

/* What rules want of a body may have changed, so its next bytes go to the parser at once. */
static inline void flow_stop_deferring(struct flow *flow)
{
	flow->max_deferred = flow->deferred;
}

struct flow_table;

/* Called for every flow that leaves the table, by expiry, eviction, reuse of its ports or a flush. */
typedef void flow_end_fn(void *user, struct flow *flow);

struct flow_table *flow_table_create(const struct settings *settings, struct counters *counters,
				     flow_end_fn *on_end, void *user);

/* Inline, forgetting a flow can let the rest of a match by. Both get the table's `user`. */
struct flow_guard {
	/* Whether an established TCP flow stays past its timeout. Asked again every few seconds. */
	bool (*keeps_idle)(void *user, struct flow *flow);
	/* Which senders, as ON_ bits, become `barred` in the next flow on the ports of one that is ending. */
	unsigned (*bars)(void *user, struct flow *flow);
};

void flow_table_guard(struct flow_table *table, const struct flow_guard *guard);
/* While pressed, or nearly full, the table ends flows that have been idle for two minutes. */
void flow_table_press(struct flow_table *table, bool is_pressed);
/* The connection on its ports has proved to be new, or to have lost nothing. */
void flow_unbar(struct flow_table *table, struct flow *flow);
/* Whether the packet that was last looked up ended a second's silence in its flow. */
bool flow_table_was_silent(const struct flow_table *table);
/* About what a full table takes for each flow. */
size_t flow_table_bytes_a_flow(void);
void flow_table_destroy(struct flow_table *table);

bool flow_tracks_other(const struct packet *packet);

/* Whether the packet belongs to a flow at all. */
static inline bool flow_tracks(const struct packet *packet)
{
	return LIKELY((packet->flags & (PACKET_TRANSPORT | PACKET_FRAGMENT)) == PACKET_TRANSPORT &&
		      packet->source_port) ||
	       flow_tracks_other(packet);
}

/* A burst is looked up in three sweeps, so that its cache misses overlap. This one prefetches the bucket. */
uint32_t flow_hash(const struct flow_table *table, const struct packet *packet);
/* This one returns the flow that the hash most likely stands for, and prefetches that. */
struct flow *flow_prefetch(const struct flow_table *table, uint32_t hash);
/* True, once, if so many packets have come since the flow's last that its state will have left the cache. */
bool flow_warm(const struct flow_table *table, struct flow *flow);
/* Finds or opens the packet's flow, and counts the packet on it. NULL if there is no room. `guess` is NULL,
 * or what flow_prefetch() gave at any time before. */
struct flow *flow_get(struct flow_table *table, const struct packet *packet, uint32_t hash,
		      struct flow *guess, enum direction *direction);

enum direction flow_direction(const struct flow *flow, const struct packet *packet);
/* From 1 to `flow.capacity`, for tables that are kept beside this one. */
uint32_t flow_index(const struct flow_table *table, const struct flow *flow);
/* The TCP or UDP flow whose packet an ICMPv4 Destination Unreachable quotes, if it is in the table. */
const struct flow *flow_quoted(const struct flow_table *table, const struct packet *packet);

/* How well the ports alone tell which end is the server. */
enum port_evidence { PORTS_SAY_NOTHING, PORTS_SUGGEST, PORTS_SETTLE };

enum port_evidence flow_port_evidence(uint16_t client_port, uint16_t server_port);

/* Swaps client and server of a flow with no service, with all that `struct flow` keeps by direction, but for
 * `rule_group`. */
void flow_reverse(struct flow *flow);

/* Its stream has finished, so in a full table it gives way before any other. */
void flow_note_finished(struct flow_table *table, const struct flow *flow);
/* Ends some idle flows, with work bounded by `budget` entries. */
void flow_table_expire(struct flow_table *table, uint64_t now_us, unsigned budget);
void flow_table_flush(struct flow_table *table);

/* From now on it keeps a flow_history (flow/history.h) for each flow. False if there is no memory for that.
 */
bool flow_table_keep_history(struct flow_table *table);
/* NULL if it keeps none, or the flow is not one of its own. */
struct flow_history *flow_history(const struct flow_table *table, const struct flow *flow);
/* Whether flow_table_flush() is ending its flows. */
bool flow_table_is_flushing(const struct flow_table *table);

/* Flows in the table now. */
size_t flow_table_count(const struct flow_table *table);

#define FLOW_CURSOR_END UINT32_MAX
/* Looks at `most` entries past the cursor, which starts at 0, and copies those that hold a flow. */
size_t flow_table_copy(const struct flow_table *table, uint32_t *cursor, struct flow *copies, size_t most);
typedef bool flow_select_fn(void *user, const struct flow *flow);
/* Each moves the cursor likewise, and acts on the flows that are selected. */
typedef void flow_sweep_fn(struct flow_table *table, uint32_t *cursor, size_t most, flow_select_fn *selects,
			   void *user);
/* They meet the rules afresh, as after a reload. */
flow_sweep_fn flow_table_reconsider;
/* They end, and their connections may go on as flows that are met in the middle. */
flow_sweep_fn flow_table_forget;
/* The next flow past such a cursor, or NULL. */
const struct flow *flow_table_next(const struct flow_table *table, uint32_t *cursor);

/* In the sense of `flow:established`. */
bool flow_established(const struct flow *flow);
/* The same for each event of a flow; below 2^53, so that JSON readers keep it whole. */
uint64_t flow_id(const struct flow *flow);
