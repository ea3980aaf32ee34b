/* The policy's leading drop filters, as matches that a card can take. */
#pragma once

#include "offload/offload.h"
#include "rules/header_lists.h"

struct match_list {
	struct offload_match *items;
	size_t count, most;
};

/* Adds matches until the list has `most`. They never fit a frame that the filter does not. */
void filters_expand(const struct header_lists *filter, struct match_list *list);
