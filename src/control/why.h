/* What the workers remember of blocked and paced flows. */
#pragma once

#include <jansson.h>

#include "control/run_state.h"

struct why_query {
	bool has_address;
	address_t address;
	size_t count;	     /* the latest so many */
	bool wants_evidence; /* as `pcap`, in base64 */
};

/* `text` is an address, or `any`. */
bool why_read_address(const char *text, struct why_query *query, struct error *error);
/* The caller owns the result. */
json_t *why_answer(struct run *run, const struct why_query *query);
