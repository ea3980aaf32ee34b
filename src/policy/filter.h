/* The two forms that a filter takes. */
#pragma once

#include <pcap/pcap.h>

#include "policy/graph.h"

/* expression.c */

bool expression_compile(struct bpf_program *program, struct document *document, const yaml_node_t *value);
void expression_fini(struct bpf_program *program);
bool expression_fits(const struct bpf_program *program, const struct visit *visit);

/* lists.c */

struct lists;

/* NULL after refusing. */
struct lists *lists_read(struct document *document, const yaml_node_t *value);
void lists_destroy(struct lists *lists);
bool lists_fit(const struct lists *lists, const struct packet *packet);
const struct policy_lists *lists_sets(const struct lists *lists);
