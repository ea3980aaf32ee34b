/* One worker's inspection: decoded packets in, verdicts and events out. It runs on plain bytes. */
#pragma once

#include "base/trace.h"
#include "compile/compile.h"
#include "detect/activity.h"
#include "keywords/match.h"
#include "verdict/event.h"

struct engine;
struct exemptions;
struct offload_lane;

struct engine_config {
	const struct settings *settings;
	const struct ruleset *ruleset;
	struct match_shared *shared;
	struct arena *arena;
	struct counters *counters;
	struct event_sink *events;
	const struct frame_ops *frames;
	struct tracer *tracer;	   /* or NULL */
	struct offload_lane *lane; /* or NULL */
	/* Optional: where a new flow goes. Unless it is 0, the flow's packets only get it as their `place`.
	 */
	uint8_t (*place_flow)(void *user);
	void *user;
	bool is_inline;
	bool remembers_blocks;
	/* Optional: limits the time that a flow may take. A capture has no wire to keep up with. */
	uint64_t (*clock_ns)(void);
};

struct engine *engine_create(const struct engine_config *config);
void engine_destroy(struct engine *engine);

/* Inspects up to MAX_BURST packets in order, setting each one's `drop` and verdict flags. Skips non-IP ones.
 */
void engine_inspect(struct engine *engine, struct packet *packets, unsigned count);
/* Turn it off around PACKET_MIRRORED packets: their streams are reassembled as in a passive run. */
void engine_normalise(struct engine *engine, bool is_on);
/* For a packet that a stage before the engine could not take apart. Counts and logs it, and gives its fate.
 */
enum drop_reason engine_meet_limit(struct engine *engine, const struct packet *packet, enum limit limit);
/* Whether any rule, policy or setting can drop. If none can, nothing is dropped for being ambiguous. */
bool engine_can_drop(const struct engine *engine);
/* Whether a rule, log or setting asks for decoder or stream events. */
bool engine_audits(const struct engine *engine);
/* Lets time pass: call it after each burst, and when idle. */
void engine_tick(struct engine *engine, uint64_t now_us);
/* Says that no packet was waiting, so there is time to spare for expensive flows. */
void engine_rest(struct engine *engine);
/* Ends every flow, deciding what waited for that, and releases every frame. */
void engine_flush(struct engine *engine);

/* A rule set together with the scratch space that one engine needs for it. Any thread may make it. */
struct worker_rules;

struct worker_rules *worker_rules_create(const struct ruleset *ruleset);
void worker_rules_destroy(struct worker_rules *rules);
/* Between bursts: exchanges the engine's own for these. Flows, flowbits and thresholds carry on. */
void engine_swap_rules(struct engine *engine, struct worker_rules *rules);

/* Between bursts. It borrows the table, which may be NULL. */
void engine_set_exemptions(struct engine *engine, const struct exemptions *exemptions);
/* Between bursts, once the sink has been changed for other logs. */
void engine_follow_logs(struct engine *engine);
/* NULL without `remembers_blocks`. */
const struct blocks *engine_blocks(const struct engine *engine);

/* By rule. */
const struct rule_activity *engine_activity(const struct engine *engine);
struct flow_table *engine_flows(const struct engine *engine);
