/* The command line. Its strings are borrowed from argv. */
#pragma once

#include "control/config/config.h"
#include "protocol/protocol.h"

enum task {
	TASK_RUN,
	TASK_CHECK,
	TASK_PREFLIGHT,
	TASK_PLAN,
	TASK_POLICY_GRAPH,
	TASK_PROBE_OFFLOAD,
	TASK_HELP,
	TASK_VERSION,
	TASK_SURICATA_VERSION,
	TASK_BUILD_INFO,
	TASK_DUMP_CONFIG,
	TASK_LIST_KEYWORDS,
	TASK_LIST_SETTINGS,
	TASK_LIST_COUNTERS,
	TASK_LIST_EVENTS
};

struct options {
	enum task task;
	struct config config; /* the files of -c in order, then the flags and --set in order */
	const char *capture, *out_capture;
	const char *explain;	     /* a rule's [GID:]SID, or NULL */
	const char *explained_flows; /* or NULL */
	char **candidate_paths;	     /* from --try */
	size_t candidate_path_count;
	const char *max_new_blocks, *why, *evidence; /* each may be NULL */
	const char *planned_rate;
	bool wants_json;
	const char **ports;
	size_t port_count;
	char *queues;	/* from -q, or NULL */
	char *sides[2]; /* holds the names from port.first and port.second */
	const char **rule_paths;
	size_t rule_path_count;
	const char **extra_rule_paths; /* from -s, which adds to `rule-files` where -S replaces them */
	size_t extra_rule_path_count;
	bool has_no_detection, is_verbose, is_daemon;
	const char **config_paths; /* from -c */
	size_t config_path_count;
	bool needs_config_file;
	const char *capture_section; /* of suricata.yaml, as --af-packet and its kin name it; or NULL */
	enum dialect dialect;	     /* DIALECTS to recognise each file's */
	bool is_inline, reads_queues, strict, skips_unsupported, profile;
	char *filter; /* a BPF expression, or NULL */
	const char **eal;
	size_t eal_count;
	int argc; /* as parsed, so that a reload can do it again */
	char **argv;
};

/* Call options_fini() even if it fails. */
bool options_parse(struct options *options, int argc, char **argv, struct error *error);
void options_fini(struct options *options);
bool options_name_rules(const struct options *options);
