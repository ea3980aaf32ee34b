/* The two forms that a filter takes. */
#pragma once

#include <pcap/pcap.h>

#include "policy/node.h"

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
const struct header_lists *lists_sets(const struct lists *lists);
/* How many lines with an item its files had; 0 if it has no file. */
size_t lists_file_items(const struct lists *lists);
bool lists_equal(const struct lists *a, const struct lists *b);

/* filter.c: a filter node's lists, or NULL if it is any other node. */
const struct header_lists *filter_lists(const struct node *node);
