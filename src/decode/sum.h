/*
 * The Internet checksum's sum (RFC 1071). Words are added as they lie in memory, so a folded sum is stored
 * and compared without swapping bytes. Unfolded sums of pieces that start at even offsets may be added
 * together.
 */
#pragma once

#include "base/bytes.h"

enum { SUM_VALID = 0xffff }; /* what data and its right checksum fold to */

uint64_t sum_bytes(const uint8_t *data, size_t len);

/* The same without vectors: for short pieces and old processors, and to test against. */
static inline uint64_t sum_bytes_plain(const uint8_t *data, size_t len)
{
	uint64_t sum = 0;
	for (; len >= 8; data += 8, len -= 8)
		sum += (uint64_t)load_le32(data) + load_le32(data + 4);
	for (; len >= 2; data += 2, len -= 2)
		sum += load_le16(data);
	return len ? sum + data[0] : sum;
}

static inline uint16_t sum_fold(uint64_t sum)
{
	/* Adding a value to its own rotation leaves the end-around sum of its halves in the upper half. */
	uint32_t half = (sum + (sum << 32 | sum >> 32)) >> 32;
	return (half + (half << 16 | half >> 16)) >> 16;
}
