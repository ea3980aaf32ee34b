/* Cuts a stream into length-prefixed records. One that arrives whole is used in place; the rest are copied.
 */
#pragma once

#include "protocol/protocol.h"

/* Counts a message as longer than a parser keeps, and leaves it to the `uninspected` setting. */
void parse_over_limit(struct parse *parse);

/* Bytes that a parser keeps from one call to the next. Starts zeroed. */
struct kept {
	uint8_t *data;
	uint32_t len, room;
};

/* False, counted and marked in parse->limit, if there is no memory or it would pass `most` bytes. */
bool kept_append(struct parse *parse, struct kept *kept, struct span bytes, size_t most);
void kept_clear(struct parse *parse, struct kept *kept);

static inline struct span kept_span(const struct kept *kept)
{
	return (struct span){ kept->data, kept->len };
}

enum { GATHER_MALFORMED = 0 };

struct record_size {
	uint32_t whole; /* with the header; GATHER_MALFORMED if this is no header */
	uint32_t keep;	/* how many of its first bytes the parser needs; the others are skipped */
};

struct framing {
	uint8_t header_len;
	struct record_size (*measure)(const uint8_t *header);
	bool seeks; /* after a bad header, look for a good one at every later byte */
};

/* One direction's progress. Starts zeroed. */
struct gather {
	struct kept copy;
	uint32_t skip; /* bytes to pass over before the next header */
	bool given;    /* `copy` is the last record, not part of the next */
};

enum gathered {
	GATHERED_NOTHING, /* the input is used up */
	GATHERED_RECORD,
	GATHERED_GARBAGE, /* a bad header, or one there was no memory for */
};

/*
 * Takes from `input` up to the end of the next record's kept bytes. `record` lasts until the next call. Call
 * it until it gives GATHERED_NOTHING, so that the copy is freed. A record that there is no memory for is
 * skipped, counted, and marked in parse->limit.
 */
enum gathered gather_next(struct parse *parse, struct gather *gather, const struct framing *framing,
			  struct span *input, struct span *record);
/* Takes from `input` the bytes of the last record that would otherwise be skipped. */
struct span gather_rest(struct gather *gather, struct span *input);
/* Bytes were lost. True if the start of the next record is still known. */
bool gather_gap(struct parse *parse, struct gather *gather, const struct framing *framing, uint64_t len);
/* Forgets any partial record, and frees it. */
void gather_reset(struct parse *parse, struct gather *gather);
/* The `finish` of a protocol whose state begins with a gather for each direction, and holds nothing else. */
void gather_finish_pair(struct parse *parse);

static inline bool gather_between_records(const struct gather *gather)
{
	return (gather->given || !gather->copy.len) && !gather->skip;
}
