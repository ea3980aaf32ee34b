/* Borrowed bytes, and the checked way to read them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* As DPDK spells it, so that both may define it. */
#define US_PER_S 1000000
enum { PERCENT = 100 };

#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
/* For the packet path. On an extern definition it takes effect when the program is linked. */
#define ALWAYS_INLINE inline __attribute__((always_inline))
/* Keeps a path that few packets take out of the one that most do. */
#define NEVER_INLINE __attribute__((noinline))
/* The same value, in a register and opaque to gcc, which would work out an item's address at each use. */
#define HELD(value)                                                                                          \
	({                                                                                                   \
		__typeof__(value) held_ = (value);                                                           \
		__asm__("" : "+r"(held_));                                                                   \
		held_;                                                                                       \
	})
#define BIT(n) (UINT64_C(1) << (n))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define SPAN(literal) ((struct span){ (const uint8_t *)(literal), sizeof(literal) - 1 })

enum { CACHE_LINE = 64 };

/* An IP address in host order. IPv4 lies at ::ffff:0:0/96. */
typedef unsigned __int128 address_t;

struct span {
	const uint8_t *data;
	size_t len;
};

/*
 * Any address will do. gcc deletes calls to a function that has only the builtin, and clang 14, which builds
 * the fuzzer, has no address constraint.
 */
static inline void prefetch(const void *at)
{
#ifdef __clang__
	__builtin_prefetch(at);
#else
	__asm__ volatile("prefetcht0 %a0" : : "p"(at));
#endif
}

static inline void prefetch_all(const void *start, size_t len)
{
#pragma GCC unroll 4
	for (size_t at = 0; at < len; at += CACHE_LINE)
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): `start` may be NULL */
		prefetch((const void *)((uintptr_t)start + at));
}

/* Into the second-level cache only. */
static inline void prefetch_far(const void *at)
{
	__asm__ volatile("prefetcht1 %0" : : "m"(*(const char *)at));
}

/*
 * For many lines in a row: a processor may drop a prefetch when a dozen are under way, but never a load. The
 * address must be mapped.
 */
static inline void touch(const void *at)
{
	__asm__ volatile("testb $0, (%0)" : : "r"(at) : "cc");
}

static inline void touch_all(const void *start, size_t len)
{
#pragma GCC unroll 4
	for (size_t at = 0; at < len; at += CACHE_LINE)
		touch((const char *)start + at);
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline int64_t min_i64(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

/* What a small letter has and a capital lacks, in each of eight bytes. */
#define CASE_BITS UINT64_C(0x2020202020202020)

static inline uint8_t ascii_lower(uint8_t c)
{
	return (uint8_t)(c - 'A') < 26 ? c | 0x20 : c;
}

static inline uint16_t load_le16(const uint8_t *at)
{
	uint16_t value;
	memcpy(&value, at, sizeof value);
	return value;
}

static inline uint32_t load_le32(const uint8_t *at)
{
	uint32_t value;
	memcpy(&value, at, sizeof value);
	return value;
}

static inline uint64_t load_le64(const uint8_t *at)
{
	uint64_t value;
	memcpy(&value, at, sizeof value);
	return value;
}

static inline uint16_t load_be16(const uint8_t *at)
{
	return __builtin_bswap16(load_le16(at));
}

static inline uint32_t load_be32(const uint8_t *at)
{
	return __builtin_bswap32(load_le32(at));
}

static inline uint64_t load_be64(const uint8_t *at)
{
	return __builtin_bswap64(load_le64(at));
}

/* Removes `len` bytes from the front and returns them, or NULL, changing nothing, if there are fewer. */
static inline const uint8_t *span_take(struct span *span, size_t len)
{
	const uint8_t *front = span->data;
	if (len > span->len || !front)
		return NULL;
	span->data += len;
	span->len -= len;
	return front;
}

static inline bool span_starts(struct span span, struct span prefix)
{
	return span.len >= prefix.len && (!prefix.len || !memcmp(span.data, prefix.data, prefix.len));
}

static inline bool span_starts_nocase(struct span span, struct span prefix)
{
	if (span.len < prefix.len)
		return false;
	for (size_t i = 0; i < prefix.len; i++)
		if (ascii_lower(span.data[i]) != ascii_lower(prefix.data[i]))
			return false;
	return true;
}

static inline bool span_equal(struct span a, struct span b)
{
	return a.len == b.len && span_starts(a, b);
}

static inline bool span_equal_nocase(struct span a, struct span b)
{
	return a.len == b.len && span_starts_nocase(a, b);
}

/* Removes and returns at most `len` bytes from the front. */
static inline struct span text_take(struct span *text, uint64_t len)
{
	struct span front = { text->data, min_u64(len, text->len) };
	if (front.len)
		*text = (struct span){ text->data + front.len, text->len - front.len };
	return front;
}

/* The part of `whole` at that place, cut short or empty where `whole` ends first. */
static inline struct span span_part(struct span whole, size_t offset, size_t len)
{
	if (offset > whole.len || !whole.data)
		return (struct span){ 0 };
	return (struct span){ whole.data + offset, min_u64(len, whole.len - offset) };
}

/* Takes the bytes before the first `separator`, or all of them, and drops the separator. */
static inline struct span span_take_until(struct span *input, uint8_t separator)
{
	const uint8_t *end = input->len ? memchr(input->data, separator, input->len) : NULL;
	struct span front = { input->data, end ? (size_t)(end - input->data) : input->len };
	span_take(input, front.len + (end != NULL));
	return front;
}

static inline struct span span_from(struct span whole, size_t offset)
{
	return span_part(whole, offset, SIZE_MAX);
}
