/*
 * One worker's inspection state. Bytes go through the cascade in three steps:
 *
 *   candidates.c      filters name rules whose trigger is present, and the header test thins them out
 *   packet.c, raw.c,  the rule's other literals must be present; only then are its options evaluated
 *   message_watch.c
 *   alerts.c          matches wait for the end of the packet, where pass rules and thresholds have their say
 *
 * A candidate that cannot be decided yet becomes a watch (watch.c). It remembers what it waits for, so later
 * segments cost a search of the new bytes for one literal, not another pass over the window.
 */
#pragma once

#include "detect/effort.h"
#include "detect/profile.h"
#include "detect/ruleset.h"
#include "pipeline/passes.h"
#include "verdict/description.h"
#include "verdict/event_log.h"

enum {
	MAX_DELIVERY = 256 * 1024,
	BODY_SLACK = 16 * 1024, /* kept beyond the window, for rules whose turn is put off */

	MAX_ALERTS = 256, /* that one packet logs */
	ALERT_KINDS = 4,  /* of one rule: by direction, and by whether they hold for the flow */
	CACHED_INDEXES = 8,
	SCRATCH_BYTES = 32 << 20,
};

enum wait {
	WAIT_NOTHING,	  /* a new candidate */
	WAIT_FIELDS,	  /* for its message, or another field of it */
	WAIT_LITERAL,	  /* for one literal */
	WAIT_ANY_LITERAL, /* its options failed; a further occurrence may satisfy them */
	WAIT_BYTES,
	WAIT_STATE,
	WAIT_TRIGGER, /* it has fired; only bytes from `floor` on can make it fire again */
	WAIT_NEVER,   /* not for this body */
};

struct watch {
	uint32_t rule;
	uint8_t wait;
	uint8_t body : 7;   /* 1 + the index of the one body that it reads, once known */
	bool triggered : 1; /* by the bytes now being inspected */
	uint16_t literal;
	uint64_t expiry; /* the stream offset at which its trigger leaves the window */
	uint64_t floor;	 /* raw: where it last fired. Body: where its options last ran */
};

/* A watch as it was before its step, and where in `kept` it went. */
struct retry {
	struct watch watch;
	uint32_t place;
};

struct watches {
	uint16_t count, generation;
	struct watch items[]; /* by rule */
};

/* What a flow has only while it needs it. */
struct detect_flow {
	struct watches *watches[2];
	struct flowvars *flowvars;
	uint32_t flowvar_changes;
	bool in_proxy_header;	   /* or in bytes that may yet be one */
	uint64_t proxy_header_end; /* in the client's stream */
	/* The latest first. A rule that tests these flowbits looks no further back in the raw streams. */
	struct marking {
		uint64_t signs, at[2];
	} markings[3];
	uint64_t effort_ns, costly_until_us;
	uint64_t paced_until_us[2]; /* 0 unless a segment was paced for memory, and is still missing */
	struct readings *readings;
	struct flow_logged logged; /* of a flow that was kept past its timeout */
	uint64_t tag_until_us;
	uint32_t tag_rule, tag_packets;
	uint8_t unacknowledged[2]; /* flow flags that hold once the other side answers this one's bytes */
	bool awaits_raw[2];	   /* a rule on the open message's fields may match on further raw bytes */
};

struct body {
	struct window window;
	uint8_t field;
	bool open, complete;
	uint8_t raw_run; /* how many of its last bytes, up to MAX_PATTERN, lie together in the raw stream */
	uint32_t fresh;	 /* bytes at the end that no watch has seen */
	uint64_t raw_shift; /* their offset there, less their offset here */
};

struct message_state {
	struct watches *watches;
	uint32_t flowvar_changes; /* as of the last run of its watches */
	uint8_t body_count;	  /* each keeps its field; only these and the first are initialised */
	struct body bodies[MESSAGE_STREAMS];
};

/* The bytes of a window that rules may see, gathered at most once. */
struct reach {
	const struct window *window;
	uint64_t from, fresh_from;
	const uint8_t *fresh_end; /* of those bytes where they arrived, or NULL to read them in the window */
	uint8_t *scratch;
	const uint8_t *gathered; /* from `gathered_from` to the end, or NULL */
	uint64_t gathered_from;
};

/* A rule's match, or past MAX_ALERTS all of its further ones that are alike. */
struct alert {
	const struct rule *rule;
	const struct transaction *description; /* NULL past MAX_ALERTS */
	uint32_t matches, events;
	uint8_t direction;
	bool holds_for_flow, is_judged;
	uint8_t ruling;
};

/* In which of readings.h's ways the flow under inspection is read. */
enum reading_mode {
	READING_REAL,
	READING_EQUAL,	 /* as likely as the real one, so every rule is tried */
	READING_GUESSED, /* only the rules that bear on a verdict are tried */
	READING_AGAIN,	 /* the real one, for verdicts that test what rules on fields have just set */
	READING_PAST,	 /* over bytes that were inspected before, so a match does nothing */
};

struct cached_view {
	uint64_t epoch;
	struct span bytes;
	bool present;
};

enum reached { REACHED_SCANNED = 1, REACHED_PATTERN = 2, REACHED_HEADER = 4, REACHED_OPTIONS = 8 };

struct detector {
	const struct ruleset *ruleset;
	const struct rule *rules;
	const struct settings *settings;
	struct counters *counters;
	struct arena *arena;
	struct flow_table *flows;
	struct store *store;
	struct event_sink *events;
	struct profile *profile;
	struct offload_lane *lane;
	struct graph_hooks *graph; /* NULL without a policy */
	struct effort effort;
	struct explanation *explanation; /* NULL without --explain */
	bool is_inline;
	bool has_two_ports;	   /* as far as it has seen; a capture has one */
	bool is_pressed;	   /* for time or memory, so some packets may be paced */
	uint16_t room;		   /* for verdict/pace.c */
	uint32_t paced_for_memory; /* directions of flows with a `paced_until_us` */
	bool fields_only;	   /* no `rules` node is in this packet's reach */

	/* The packet, flow and direction under inspection. */
	struct match match;
	struct flowvars *flowvars; /* the flow's, borrowed for the packet */
	uint16_t source_port, destination_port;
	uint8_t ip_proto;
	enum direction packet_direction;
	uint8_t unusual_parts; /* the rule set's, if the packet has unusual flags */
	uint8_t reached;
	uint8_t limit; /* enum limit: one that the packet has met */
	bool limit_blocks;
	bool headers_judged, payload_judged; /* by the rules that speak of the packet */
	bool packet_stray, is_unverified;
	uint8_t reading_mode;
	struct flow *real_flow; /* while `match.flow` is a reading of it */
	uint64_t packet_number;
	bool service_is_news;	  /* this is the first packet of its direction since probing ended */
	uint8_t reversed_service; /* found by a probe, and waiting for the flow to be turned round */

	/* What raw rules last saw; its hits serve again for body bytes within it. */
	struct span delivered;
	void *delivered_frame;
	const struct mspm *delivered_matcher;

	uint32_t *candidates;
	uint32_t candidate_count;
	uint64_t *candidate_bits;
	uint64_t may_write; /* of the candidates together */
	struct watch *kept;
	struct retry *retries;
	uint64_t written; /* `may_write` of the rules that the packet has matched */
	struct rule_activity *activity;

	/* What the view callback offers. */
	struct view payload;
	enum view_end body_end; /* how a body that is still open is offered */
	struct message *message;
	const uint8_t *fresh_body; /* where those of its body that has any arrived */
	struct reach raw_reach, body_reach[MESSAGE_STREAMS];
	struct cached_view *views; /* by index, then by buffer, so that the usual ones lie together */
	uint64_t epoch;
	uint8_t *scratch;
	size_t scratch_used;
	uint8_t *service_scratch;

	struct parse parse;
	struct stream_context streams;
	struct stream_sink sink;

	struct alert *alerts; /* in rule order */
	struct descriptions *descriptions;
	unsigned alert_count, alerts_logged;
	const struct rule *blocker; /* the first that dropped the packet */

	struct hits delivered_hits, hits;
};

struct engine {
	struct detector detector;

	uint8_t (*place_flow)(void *user);
	void *user;
};

/* The flow table's `on_end`; `user` is the detector. */
flow_end_fn engine_end_flow;

extern const struct flow_guard idle_guard;

static inline unsigned detector_stance(const struct detector *detector, const struct rule *rule)
{
	return LIKELY(!detector->graph) ? STANCE_IN_REACH
					: detector->graph->stance(detector->graph, rule->node);
}

/* Call it before each piece of work that traffic can make dear, and skip the work if it says no. */
static inline bool effort_allows(struct detector *detector, enum effort_step step)
{
	struct effort *effort = &detector->effort;
	if (!effort->clock_ns)
		return true;
	return !effort->is_refused && ((effort->steps += step) < EFFORT_LARGE || effort_check(detector));
}

/* Whether a match decides the packet's fate, by the rule's action or by its node's edges, and so cannot wait.
 */
static inline bool rule_is_verdict(const struct detector *detector, const struct rule *rule)
{
	return rule->action != ACTION_ALERT || rule->flags & RULE_RATE_FILTERED ||
	       detector_stance(detector, rule) & STANCE_STEERS;
}

static inline bool flow_is_unprobed(const struct flow *flow, enum direction direction)
{
	return !(flow->flags & FLOW_PROBED) && !(flow->probed & 1U << direction);
}

/* For packets with usual flags. So for most flows, once the rules that run once a direction have run. */
static inline bool flow_has_no_header_rules(const struct flow *flow, enum direction direction)
{
	return !(flow->rule_parts[direction] & PART_PACKET * EVERY_GROUP) &&
	       flow->addresses_judged & 1U << direction &&
	       (flow->service_judged & 1U << direction || flow_is_unprobed(flow, direction));
}

/* Turns to one direction of the current flow. */
static inline void detector_face(struct detector *detector, enum direction direction)
{
	const struct flow *flow = detector->match.flow;
	detector->match.direction = direction;
	detector->match.source = flow->address[direction];
	detector->match.destination = flow->address[!direction];
	detector->source_port = flow->port[direction];
	detector->destination_port = flow->port[!direction];
}

/* The same once it has faced either, which mostly is that one. */
static inline void detector_keep_facing(struct detector *detector, enum direction direction)
{
	if (UNLIKELY(detector->match.direction != direction))
		detector_face(detector, direction);
}

/* Works out what depends only on the flow's ports, its service and the rule set. */
void detector_group_flow(struct detector *detector);
/* Makes the flow's detect_flow if need be; NULL, and counted, without room. */
struct detect_flow *detector_flow_state(struct detector *detector);

/* Decides whatever still waits in the current flow, and ends its parser. */
void detector_finish_flow(struct detector *detector);
void detector_free_flow_state(struct detector *detector);

/* segment.c */

/* Gives the packet to its stream, which stream_take_routine() would not. */
void segment_take(struct detector *detector, enum direction direction);
/* Whether the current flow's ambiguous segments are dropped. */
bool segment_is_guarded(struct detector *detector);

/* prefetch.c */

/* A burst's flows, and what is to be asked for while it is inspected. */
struct lookahead {
	/* Each packet's flow_hash() and flow_prefetch(), or 0 and NULL if it has no flow. */
	uint32_t hashes[MAX_BURST];
	struct flow *flows[MAX_BURST];
};

void lookahead_start(struct lookahead *ahead, const struct detector *detector, const struct packet *packets,
		     unsigned count);

/* candidates.c */

bool rule_header_fits(const struct detector *detector, const struct rule *rule);
bool rule_ends_fit(const struct detector *detector, const struct rule *rule, bool test_ports);
/* False if no rule can fit these addresses, so that the other direction has none to find. */
bool candidates_from_addresses(struct detector *detector);
/* Rules with fields whose trigger the raw stream has shown in this turn. */
void candidates_from_raw(struct detector *detector);
void candidates_from_guards(struct detector *detector, const struct guards *guards);
/* Call it last, for as long as gating_goes_on(): a candidate opens the gates of the flowbits that it may set.
 */
void candidates_from_gates(struct detector *detector, const struct guards *gated);

struct gating {
	bool has_begun;
	uint64_t may_write;
};

static inline bool gating_goes_on(const struct detector *detector, struct gating *gating)
{
	bool goes_on = detector->may_write != gating->may_write || (detector->flowvars && !gating->has_begun);
	*gating = (struct gating){ true, detector->may_write };
	return goes_on;
}

void candidates_from_pins(struct detector *detector, const struct filter *filter, struct span bytes);

/* The part [from, to) of some scanned bytes that belongs to a buffer. */
struct scanned {
	const uint8_t *bytes;
	size_t from, to;
	bool is_whole; /* the buffer has no more on either side */
};

void candidates_from_hits(struct detector *detector, const struct filter *filter, const struct hits *hits,
			  const struct scanned *scanned);
/* The first is for a whole buffer, and the second for the next bytes of a stream. */
void candidates_from_scan(struct detector *detector, const struct filter *filter, struct span bytes);
void candidates_from_scan_after(struct detector *detector, const struct filter *filter, struct span before,
				struct span bytes, struct hits *hits);
/* The last bytes that a window has before its `fresh` ones, for patterns that span the two. */
static inline struct span seam_of(const struct window *window, size_t fresh, uint8_t scratch[MAX_PATTERN])
{
	return window_before(window, fresh, MAX_PATTERN, scratch);
}

/* Puts them in rule order and ends the collection; returns how many there are. */
uint32_t candidates_take(struct detector *detector);

/* watch.c */

/* Decides what it can, and returns whether the watch is to be kept. */
typedef bool watch_step_fn(struct detector *detector, struct watch *watch, const struct rule *rule);

/* Steps through the candidates and the list's watches, in rule order. Returns how many are in `kept`. With no
 * candidates, the first `sleepers` may be kept unstepped. */
uint32_t watches_step_after(struct detector *detector, struct watches *list, uint32_t sleepers,
			    watch_step_fn *step);

static inline uint32_t watches_step(struct detector *detector, struct watches *list, watch_step_fn *step)
{
	return watches_step_after(detector, list, 0, step);
}

/* Replaces the list by those kept. */
void watches_keep(struct detector *detector, struct watches **list, uint32_t count);

/* `fresh` are the window's last bytes, as they arrived. Their `data` may be NULL. */
void reach_init(struct reach *reach, const struct window *window, struct span fresh, uint64_t depth);
struct span reach_bytes(struct reach *reach, uint64_t from);
/* Whether the fresh bytes complete an occurrence. */
bool reach_has_fresh(struct reach *reach, const struct literal *literal);
/* For a literal with a `last`: the bytes where it may lie, without gathering the rest. */
struct view reach_early(const struct reach *reach, const struct literal *literal);
/* Whether `view` holds the literal where it may lie. */
bool view_has(const struct view *view, const struct literal *literal);
/* Whether no further byte can bring the literal. */
bool view_is_past(const struct view *view, const struct literal *literal);
/* Evaluates the options, and on a match applies them and queues the alert. */
enum outcome rule_try(struct detector *detector, const struct rule *rule, bool holds_for_flow);
bool rule_lacks_bit(const struct detector *detector, const struct rule *rule);

/* succession.c */

/* Gives the detector what a rule set needs, and frees what it had. `ruleset` may be NULL. */
void detector_fit(struct detector *detector, const struct ruleset *ruleset);
void detector_refit(struct detector *detector, struct fitting *fitting);
/* Renumbers the watches of an earlier rule set, and ends those whose rule has changed. */
void watches_inherit(const struct detector *detector, struct watches *list);

/* packet.c */

void raw_replace(struct detector *detector);
/* Judges the packet by the rules that need no payload. */
void raw_headers(struct detector *detector);
/*
 * A passive run judges a packet's headers before it knows their service. This gives a rule such as `pass
 * http` its turn before the stream's rules have theirs, and `alert http` its turn if the flow ends with no
 * further packet.
 */
void raw_service(struct detector *detector, enum direction direction);
/* Judges the packet alone. `streamed`: its payload has been or will be judged as part of the stream. */
void raw_packet(struct detector *detector, bool streamed);
/* The same for a UDP flow's packet that has a payload. */
void raw_datagram(struct detector *detector);

/* raw.c */

/* Judges the newest bytes of the current direction's window, and the packet too if they are its payload. */
void raw_stream(struct detector *detector, struct span bytes);
/* Makes the flow's windows as long as the rules that may meet it state. */
void raw_fit_spans(struct detector *detector);
/* The sender has finished for now: decides what waited for more. */
void raw_turn_end(struct detector *detector);
/* The flow's variables have changed, which must not reach back into turns that are over. */
void raw_note_flowvars(struct detector *detector, uint64_t signs);
/* A rule with fields is to be tried on the next raw bytes, even if they bring no field. */
void raw_await(struct detector *detector);
/* The raw bytes that a rule with fields sees. */
struct view raw_view(struct detector *detector, const struct rule *rule);

/* message_watch.c */

static inline const struct service_plan *plan_of(const struct detector *detector)
{
	return &detector->ruleset->plans[detector->message->service];
}

/* Makes the message's state if need be; NULL, and counted, without room. */
struct message_state *message_state_of(struct detector *detector, struct message *message);
void message_run_watches(struct detector *detector, struct message *message);

/* fields.c */

bool fields_view(struct match *match, const struct buffer *buffer, unsigned index, struct view *view);
/* The same for a field of this message that is no stream. */
bool fields_whole(struct detector *detector, const struct buffer *buffer, unsigned field, unsigned index,
		  struct span *bytes);
/* Forgets cached values and scratch space. */
void fields_reset(struct detector *detector, struct message *message);
struct body *fields_body(const struct detector *detector, int field);

/* service.c */

extern const struct stream_sink service_sink;

void service_segment(struct detector *detector);
void service_datagram(struct detector *detector);
/* Delivers the current direction's last `len` bytes again. Those that are forgotten are a gap to the parser.
 */
struct span service_recall(struct detector *detector, size_t len);
/* Parses what that gave, and ends its delivery. */
void service_parse(struct detector *detector, struct span bytes);
/* Turns the flow round, if a probe has asked for that. */
void service_settle_direction(struct detector *detector);
/* Delivers what waits behind holes. */
void service_flush(struct detector *detector);
void service_finish(struct detector *detector);
/* The protocol's `record_progress`, before the bytes being delivered; UINT64_MAX if it has none. */
uint64_t service_record_progress(struct detector *detector);

/* alerts.c */

/* Whether the rule has matched in this direction, at this packet. */
bool alerts_have(const struct detector *detector, const struct rule *rule);
void alerts_add(struct detector *detector, const struct rule *rule, bool holds_for_flow);
/* Counts the match against its thresholds and applies its action, unless an earlier pass rule holds. */
unsigned alert_judge(struct detector *detector, struct alert *alert, bool is_passed);
void alert_block(struct detector *detector, const struct alert *alert, enum action action);
void alert_raise(struct detector *detector, const struct alert *alert);
void alerts_clear(struct detector *detector);
/* Logs the queued matches and applies their actions. */
void alerts_settle(struct detector *detector);
void alerts_log_tagged(struct detector *detector);

/* nodes.c */

unsigned nodes_settle(struct detector *detector, unsigned node);
void nodes_conclude(struct detector *detector, bool is_dropped);
/* For matches that no packet carries through the graph, since their flow is ending. */
void nodes_settle_late(struct detector *detector);
