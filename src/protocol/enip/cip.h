/* The messages of the Common Industrial Protocol (CIP volume 1, chapter 2 and appendix C). */
#pragma once

#include "protocol/value.h"

/* The largest connections carry 4 KiB, which holds fewer. */
enum { MAX_CIP_CALLS = 1024, MAX_CIP_DEPTH = 4 };

#define CIP_NONE UINT64_MAX

enum cip_segment { CIP_CLASS, CIP_INSTANCE, CIP_ATTRIBUTE, CIP_SEGMENTS };

/* A request or a response. A number that it lacks is CIP_NONE. */
struct cip_call {
	uint64_t path[CIP_SEGMENTS];
	uint64_t status, extended_status;
	struct span attributes; /* of a request for a list of them, two bytes each */
	uint8_t service;
	uint8_t depth; /* how many calls carry it */
};

/* Each call is followed by those that it carries. */
struct cip_calls {
	unsigned count;
	bool is_malformed, is_over_limit;
	struct cip_call items[MAX_CIP_CALLS];
};

void cip_read(struct cip_calls *calls, struct span message);
