/*
 * The policy graph, after Mobius: a packet takes one pass through each node on its way to `out` or `drop`.
 * docs/policy.md describes it for its users.
 */
#pragma once

#include "pipeline/engine.h"
#include "rules/header_lists.h"
#include "rules/load.h"

enum { MAX_POLICY_NODES = UINT16_MAX };

/*
 * A graph never changes, and is shared by all workers. An edit makes another, which shares the nodes that it
 * leaves alone. Only one thread may make and destroy graphs.
 */
struct policy;

/* Reads the `policy` section of a YAML file's text. Dangling ids and cycles are errors. */
struct policy *policy_parse(const char *path, struct span text, struct error *error);
void policy_destroy(struct policy *policy);
/* Reports each node that no packet can reach, and returns how many there are. */
size_t policy_report_unreachable(const struct policy *policy, rule_report_fn *report, void *user);

/* Each gives the edited graph, or NULL. An entry is YAML, as in the file; a NULL one removes. */
struct policy *policy_set_initial(const struct policy *policy, size_t index, const char *entry,
				  struct error *error);
struct policy *policy_set_node(const struct policy *policy, const char *entry, struct error *error);
struct policy *policy_remove_node(const struct policy *policy, unsigned id, struct error *error);
/* Reads the nodes' files of lists and keys again. Gives NULL if none has changed, and else a line for each in
 * `report`. */
bool policy_reread_lists(const struct policy *policy, struct policy **reread, FILE *report,
			 struct error *error);
/* Whether it has a `token` node that signs. */
bool policy_signs(const struct policy *policy);
/* Whether a rule set that was loaded for one graph serves the other. */
bool policy_same_rules(const struct policy *a, const struct policy *b);

/* Finds rule files for the nodes. */
struct rule_finder {
	/* A relative `name` may be taken from `folder`. NULL stands for the rules that the run itself names.
	 */
	bool (*load)(struct rule_finder *finder, struct rule_loader *loader, const char *folder,
		     const char *name, struct error *error);
};

bool policy_load_rules(const struct policy *policy, struct rule_loader *loader, struct rule_finder *finder,
		       struct error *error);

/* What one node has done. Any thread may read a worker's. */
struct node_counts {
	uint64_t passes, matches, drops;
};

/* As a `policy` section. `node_counts`, by id, go into comments, and may be NULL. */
void policy_print(const struct policy *policy, const struct node_counts *node_counts, FILE *out);
/* One line for each node that a packet has passed. */
void policy_print_node_counts(const struct policy *policy, const struct node_counts *node_counts, FILE *out);
/* For Graphviz. */
void policy_print_graph(const struct policy *policy, FILE *out);

/* The list filters that drop a packet before any other node sees it, whichever way it would go. */
size_t policy_leading_drops(const struct policy *policy, const struct header_lists **drops, size_t most);

/* One worker's way through a graph, and its recirculation ring. Only that worker may call it. */
struct walker;

struct walker_config {
	const struct policy *policy;
	const struct settings *settings;
	struct engine *engine;
	struct counters *counters;
	struct event_sink *events;
	bool is_inline;
	/* Gives back a submitted packet with its verdict. It must not call the walker. */
	void (*done)(void *user, void *frame, struct packet *packet);
	/* Optional: told of each pass. */
	void (*trace)(void *user, void *frame, unsigned node, bool matched);
	void *user;
	unsigned index; /* of the worker */
	/* Optional: lengthens or shortens the packet's frame at its front. False if that cannot be done. */
	bool (*resize)(struct packet *packet, int by);
};

/* The engine is the walker's to drive until walker_destroy(), which ends its flows. */
struct walker *walker_create(const struct walker_config *config);
void walker_destroy(struct walker *walker);

/*
 * Gives up to MAX_BURST packets their first pass. Their bytes must last until `done`, which comes in order
 * within each flow. While the ring is full, it works on the ring before it takes the next packet.
 */
void walker_submit(struct walker *walker, const struct packet *packets, void *const *frames, unsigned count);
/* Works on the ring, in the time that a turn with this many arrivals leaves. Returns the passes made. */
unsigned walker_recirculate(struct walker *walker, unsigned arrivals);
void walker_drain(struct walker *walker);
/* Drains the ring, and takes one packet all the way. For bytes that last only for the call. */
void walker_inspect(struct walker *walker, struct packet *packet);
/* Drains the ring and changes graphs, so that each packet meets one graph from start to end. */
void walker_switch(struct walker *walker, const struct policy *policy);
/* Adds the walker's own to MAX_POLICY_NODES + 1 node_counts, by id. Any thread may call it. */
void walker_add_node_counts(const struct walker *walker, struct node_counts *sums);
