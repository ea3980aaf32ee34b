/* A list of byte strings that a parser keeps. */
#pragma once

#include "protocol/record/record.h"

enum { MAX_LOGGED_STRINGS = 256 };

/* Starts zeroed. */
struct string_list {
	struct kept bytes, ends;
};

static inline size_t string_list_count(const struct string_list *list)
{
	return list->ends.len / sizeof(uint32_t);
}

/* It has no data past the last. */
static inline struct span string_list_at(const struct string_list *list, size_t index)
{
	if (index >= string_list_count(list))
		return (struct span){ 0 };

	const size_t start = index ? load_le32(list->ends.data + (index - 1) * sizeof(uint32_t)) : 0;

	return span_part(kept_span(&list->bytes), start,
			 load_le32(list->ends.data + index * sizeof(uint32_t)) - start);
}

/* False if there is no room. */
static inline bool string_list_add(struct parse *parse, struct string_list *list, struct span string)
{
	const uint32_t end = list->bytes.len + (uint32_t)string.len;

	if (!record_keep(parse, &list->bytes, string, ARENA_LARGEST))
		return false;
	if (record_keep(parse, &list->ends, (struct span){ (const uint8_t *)&end, sizeof end },
			ARENA_LARGEST))
		return true;
	list->bytes.len -= string.len;
	return false;
}

static inline void string_list_describe(const struct string_list *list, const char *key,
					struct record *record)
{
	for (size_t i = 0; i < min_u64(string_list_count(list), MAX_LOGGED_STRINGS); i++)
		record_text(record, key, string_list_at(list, i));
}

static inline void string_list_clear(struct parse *parse, struct string_list *list)
{
	kept_clear(parse, &list->bytes);
	kept_clear(parse, &list->ends);
}
