/* For families that bring a transform of their own. */
#pragma once

#include "keywords/builder.h"

struct transform_job {
	const struct transform *transform;
	struct match_worker *worker;
	struct span in; /* never empty; it may lie at or after `out` */
	uint8_t *out;
	uint8_t *spare; /* `max_len` more bytes, for a transform that cannot work in place */
};

typedef struct span transform_fn(const struct transform_job *job);

/* A list of them ends in one with no `apply`. */
struct transform {
	transform_fn *apply;
	const void *data;
	size_t max_len; /* of its result, if that can be much longer than its input; else 0 */
};

/* Selects the sticky buffer again, with one more transform. `value` tells it from others of its keyword. */
bool transform_add(struct builder *builder, struct transform transform, const char *value);
