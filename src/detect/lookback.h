/* The recent bytes of a stream or body that rules may look back on. They are gathered at most once. */
#pragma once

#include "keywords/match.h"

enum { PAIR_WORDS = 8 };

struct lookback {
	const struct window *window;
	uint64_t from, fresh_from;
	const uint8_t *fresh_end; /* of those bytes where they arrived, or NULL to read them in the window */
	uint8_t *scratch;
	const uint8_t *gathered; /* from `gathered_from` to the end, or NULL */
	uint64_t gathered_from;
	/* Which pairs of bytes end in a few fresh ones. Pending rules share this one pass over them. */
	bool has_pairs;
	uint64_t pairs[PAIR_WORDS];
};

/* `fresh` are the window's last bytes, as they arrived. Their `data` may be NULL. */
void lookback_init(struct lookback *lookback, const struct window *window, struct span fresh, uint64_t depth);
struct span lookback_bytes(struct lookback *lookback, uint64_t from);
/* Whether the fresh bytes complete an occurrence. */
bool lookback_has_fresh(struct lookback *lookback, const struct literal *literal);
/* For a literal with a `last`: the bytes where it may lie, without gathering the rest. */
struct view lookback_early(const struct lookback *lookback, const struct literal *literal);

/* Whether `view` holds the literal where it may lie. */
bool view_has(const struct view *view, const struct literal *literal);
/* Whether no further byte can bring the literal. */
bool view_is_past(const struct view *view, const struct literal *literal);
