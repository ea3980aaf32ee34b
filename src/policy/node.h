/* A node of the graph, and its kinds. A kind is one file, and one row of the table in read.c. */
#pragma once

#include "policy/document.h"
#include "policy/policy.h"

/* Where an edge leads: a node's id, or one of these. */
enum { NEXT_OUT = 0, NEXT_DROP = MAX_POLICY_NODES + 1 };
enum { ON_MISMATCH, ON_MATCH };

/* The gids of the alerts that nodes raise themselves. */
enum { GID_FIELDS = 1000001, GID_RATE = 1000002 };

static inline bool is_node(uint32_t next)
{
	return next != NEXT_OUT && next != NEXT_DROP;
}

/* What a flow has sent in the current second, in both directions. */
struct meter {
	uint32_t second, packets, bytes;
};

/* One packet at one node. */
struct visit {
	const struct walker_config *worker;
	const struct packet *packet;
	const struct flow *flow; /* or NULL */
	struct meter meter;
	bool is_new;	  /* no packet of its flow has gone out yet */
	uint8_t *scratch; /* VISIT_SCRATCH_BYTES */
};

enum { VISIT_SCRATCH_BYTES = 64 * 1024 };

struct node;
struct ticket;

struct node_kind {
	const char *key;
	bool takes_variables;
	/* Sets the node's `data`, which `destroy` gets even after a failure. `variables` may be NULL. */
	bool (*parse)(struct node *node, struct document *document, yaml_node_t *value,
		      yaml_node_t *variables);
	void (*destroy)(void *data);

	/* Optional: whether a reload reads the node again, and then whether that changed it, with a line to
	 * say so. */
	bool (*has_files)(const struct node *node);
	bool (*files_differ)(const struct node *old, const struct node *node, const char *name, FILE *report);

	/* A kind has one of `test`, `pass` and `load`. */
	bool (*test)(const struct node *node, const struct visit *visit);
	bool is_pure; /* `test` changes nothing, so it may be asked ahead of time */
	/* As `test`, for a kind that changes the packet. */
	bool (*pass)(const struct node *node, struct walker *walker, struct ticket *ticket);
	/* A stream node is made of rules, and matches when one of them alerts. */
	bool (*load)(const struct node *node, struct rule_loader *loader, struct rule_finder *finder,
		     struct error *error);
	bool reads_payload;
};

extern const struct node_kind filter_kind, rules_kind, fields_kind, rate_kind, token_kind;

/* An entry of the initial table is a node too: a filter, or of no kind, with only a match edge. */
struct node {
	const struct node_kind *kind;
	void *data;
	uint32_t next[2]; /* by ON_MISMATCH and ON_MATCH */
	uint16_t id;
	bool is_urgent;	  /* of an initial entry: its flows have high priority */
	unsigned users;	  /* graphs */
	char *definition; /* the kind's part of the entry, as YAML */
	char *origin;
};
