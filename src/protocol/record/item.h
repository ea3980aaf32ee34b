/* The compact form of a record: items, each followed by its bytes, and padded to keep the next aligned. */
#pragma once

#include "protocol/record/record.h"

enum item_kind {
	ITEM_VALUE,
	ITEM_OPEN,
	ITEM_IF,
	ITEM_CLOSE,
	ITEM_PART, /* of the next ITEM_DEFER */
	ITEM_DEFER,
	ITEM_PROXIED_FOR,
};

struct item {
	const char *key;
	union {
		record_format_fn *format;
		record_write_fn *write;
		size_t option;
	};
	uint32_t kind, len;
};

static inline size_t item_size(size_t len)
{
	const size_t alignment = _Alignof(struct item);
	return sizeof(struct item) + (len + alignment - 1) / alignment * alignment;
}
