#include "base/saved.h"

#include <endian.h>
#include <stdlib.h>

#include "base/heap.h"

enum { DIGIT_BITS = 7, MORE_DIGITS = 1 << DIGIT_BITS, MAX_DIGITS = 10, FIRST_CAPACITY = 4096 };

static uint8_t *room_for(struct saver *saver, size_t len)
{
	if (saver->len + len > saver->capacity) {
		saver->capacity = 2 * (saver->len + len) + FIRST_CAPACITY;
		if (!(saver->bytes = realloc(saver->bytes, saver->capacity)))
			heap_exhausted();
	}
	return saver->bytes + saver->len;
}

void save_number(struct saver *saver, uint64_t value)
{
	uint8_t *at = room_for(saver, MAX_DIGITS);
	for (; value >= MORE_DIGITS; value >>= DIGIT_BITS)
		*at++ = (uint8_t)(value | MORE_DIGITS);
	*at++ = (uint8_t)value;
	saver->len = (size_t)(at - saver->bytes);
}

void save_bytes(struct saver *saver, struct span bytes)
{
	save_number(saver, bytes.len);
	if (bytes.len)
		memcpy(room_for(saver, bytes.len), bytes.data, bytes.len);
	saver->len += bytes.len;
}

void save_begin(struct saver *saver, enum saved_kind kind)
{
	save_number(saver, kind);
	room_for(saver, sizeof(uint32_t));
	saver->record_start = saver->len += sizeof(uint32_t);
}

void save_end(struct saver *saver)
{
	const uint32_t len = htole32((uint32_t)(saver->len - saver->record_start));
	memcpy(saver->bytes + saver->record_start - sizeof len, &len, sizeof len);
}

uint64_t saved_number(struct span *fields)
{
	uint64_t value = 0;
	for (unsigned digit = 0; digit < MAX_DIGITS && fields->len; digit++) {
		const uint8_t byte = *span_take(fields, 1);
		value |= (uint64_t)(byte % MORE_DIGITS) << digit * DIGIT_BITS;
		if (byte < MORE_DIGITS)
			break;
	}
	return value;
}

static struct span take_up_to(struct span *from, uint64_t len)
{
	len = min_u64(len, from->len);
	return (struct span){ len ? span_take(from, len) : NULL, len };
}

struct span saved_bytes(struct span *fields)
{
	return take_up_to(fields, saved_number(fields));
}

bool saved_record(struct span *records, uint64_t *kind, struct span *fields)
{
	*kind = saved_number(records);
	if (records->len < sizeof(uint32_t))
		return false;
	*fields = take_up_to(records, load_le32(span_take(records, sizeof(uint32_t))));
	return true;
}
