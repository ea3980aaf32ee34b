/*
 * The SmartNIC shim. A card only repeats verdicts that software has reached and goes on enforcing, so a rule
 * that is late, refused or lost changes no frame's fate.
 *
 *     engine --> lane --> control thread --> rte_flow        (one lane for each worker)
 */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "flow/flow.h"

enum { OFFLOAD_AUTO, OFFLOAD_NONE, OFFLOAD_RTE_FLOW, OFFLOAD_PIGASUS };
enum { FORWARD_AUTO, FORWARD_NONE, FORWARD_HAIRPIN, FORWARD_PORT, FORWARD_SWITCH };

/* Frames that one worker can keep waiting for the card to give up a rule. */
enum { MAX_OFFLOAD_DELAYED = 256 };

/* Headers that a card can match. Arrays have the source first; what is zero matches anything. */
struct offload_match {
	address_t address[2], address_mask[2];
	uint16_t port[2], port_mask[2]; /* need `ip_proto` */
	uint16_t vlan[2];		/* a flow's, outer first; 0 for no tag */
	uint8_t ip_version;		/* always 4 or 6 */
	uint8_t ip_proto;		/* TCP or UDP */
};

enum { MAX_OFFLOAD_FILTERS = 64 };

/* What a card is to do besides repeating the verdicts of flows. */
struct offload_plan {
	const struct header_lists *drops[MAX_OFFLOAD_FILTERS]; /* borrowed for the call */
	size_t drop_count;
	bool may_bypass; /* whether a flow that a rule has passed needs no further look */
};

/* A worker's end. Only that worker may call these, and none of them waits but the last. */

struct offload_lane;

/* For each packet of a blocked or passed flow, before its stream sees it. */
void offload_lane_follow(struct offload_lane *lane, struct flow *flow, const struct packet *packet,
			 enum direction direction);
/* Whether the operator lets this encrypted flow go uninspected, and the card can forward it. */
bool offload_lane_passes_encrypted(const struct offload_lane *lane, const struct flow *flow);
/* A FLOW_OFFERED flow is leaving the table. Adds what the card has counted so far. */
void offload_lane_forget(struct offload_lane *lane, struct flow *flow);
/* For each inspected packet. Decides what offload_lane_holds() says of the frames that carry it. */
void offload_lane_note_verdict(struct offload_lane *lane, const struct packet *packet);
/* Whether those frames must wait until the card has stopped forwarding their connection. */
bool offload_lane_holds(const struct offload_lane *lane);
/* Takes such a frame, unless too many wait. */
bool offload_lane_delay(struct offload_lane *lane, void *frame);

typedef void offload_release_fn(void *user, void *frame);

/* Takes in the control thread's answers, and gives back the frames that need wait no longer. */
void offload_lane_poll(struct offload_lane *lane, offload_release_fn *release, void *user);
/* Takes every flow back from the card and offers no more. Returns once no frame waits. */
void offload_lane_finish(struct offload_lane *lane, offload_release_fn *release, void *user);

struct port;
struct port_config;
struct rule_list;

/* The Pigasus card, as a passive port. */

#define PIGASUS_PORT_NAME "pigasus"

struct port *pigasus_open(const struct port_config *config, const struct rule_list *rules,
			  struct error *error);
