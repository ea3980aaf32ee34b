/* The stages of one engine, side by side. Only pipeline/ sees them all. */
#pragma once

#include "decode/events.h"
#include "detect/detect.h"
#include "verdict/verdict.h"

enum { COUNTED_EVENTS = 3 };

struct packet_audit {
	struct packet_events events;
	uint64_t counts[COUNTED_EVENTS]; /* of reassembly's counters, before the packet */
	bool is_of_stream;
};

struct engine {
	struct match match;	   /* the packet, flow and direction under inspection */
	struct flowvars *flowvars; /* the flow's, borrowed for the packet */
	const struct ruleset *ruleset;
	const struct settings *settings;
	struct counters *counters;
	struct arena *arena;
	struct tracer *tracer;
	struct offload_lane *lane;
	struct trial *trial; /* or NULL */
	uint8_t (*place_flow)(void *user);
	void *user;
	bool is_inline;
	bool has_two_ports;   /* as far as it has seen; a capture has one */
	uint8_t needs_of_all; /* what every flow needs */
	uint8_t audits;	      /* AUDIT_ bits */
	uint32_t audit_epoch;

	/* Of the packet. */
	enum direction packet_direction;
	bool fields_only; /* it can come to no `rules` node of the policy graph */
	bool has_seen_payload, is_unverified;
	uint8_t reversed_service; /* found by a probe, and waiting for the flow to be turned round */

	struct flow_table *flows;
	struct stream_context streams;
	struct stream_sink stream_sink;
	uint8_t *stream_scratch; /* MAX_CHUNK */
	struct parse parse;
	struct detect_sink detect_sink;
	struct detect detect;
	struct verdict verdict;
	struct prefilter prefilter;
	struct packet_audit audit;
	struct last_match *last_match; /* NULL unless blocks are remembered */
};

static inline struct window *engine_window(const struct engine *engine)
{
	return &engine->match.flow->stream.side[engine->match.direction].window;
}

static inline void engine_set_fields_only(struct engine *engine, bool fields_only)
{
	engine->fields_only = fields_only;
	engine->parse.wanted = fields_only ? engine->ruleset->wanted_but_bodies : engine->ruleset->wanted;
}
