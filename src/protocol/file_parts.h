/* Parts of a file that have come out of order, held by their offsets. */
#pragma once

#include "protocol/protocol.h"

struct file_part {
	struct file_part *next;
	uint64_t offset;
	uint32_t len, room;
	uint8_t bytes[];
};

/* In order, and none overlaps another. Starts zeroed. */
struct file_parts {
	struct file_part *first;
	size_t count, len;
};

/* Later bytes replace earlier ones. False, with perhaps some of them added, if a limit is met. */
bool file_parts_add(struct parse *parse, struct file_parts *parts, uint64_t offset, struct span bytes);
/* Whether the worker may hold so many more bytes, for all of its files together. */
bool file_parts_have_room(const struct parse *parse, size_t len);
void file_parts_drop_first(struct parse *parse, struct file_parts *parts);
void file_parts_clear(struct parse *parse, struct file_parts *parts);

static inline struct span file_part_bytes(const struct file_part *part)
{
	return (struct span){ part->bytes, part->len };
}
