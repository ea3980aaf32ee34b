#include "hostile/text.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include "test.h"

/* RFC 1951 sections 3.2.3 to 3.2.6. */
enum { BLOCK_STORED, BLOCK_FIXED, MAX_BLOCK_BYTES = 300 };
enum { SHORT_LITERALS = 144, SHORT_CODE_FIRST = 0x30, LONG_CODE_FIRST = 0x190, END_CODE_BITS = 7 };

struct bits {
	struct text *text;
	unsigned used; /* of its last byte; 0 if that is full */
};

void text_clear(struct text *text)
{
	text->len = text->mark = 0;
}

void text_add(struct text *text, struct span bytes)
{
	REQUIRE(bytes.len <= MAX_TEXT_BYTES - text->len);
	memcpy(text->bytes + text->len, bytes.data, bytes.len);
	text->len += bytes.len;
}

void text_print(struct text *text, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	text->len += (size_t)vsnprintf((char *)text->bytes + text->len, MAX_TEXT_BYTES - text->len, format,
				       arguments);
	va_end(arguments);
	REQUIRE(text->len < MAX_TEXT_BYTES);
}

void text_mark(struct text *text)
{
	text->mark = text->len;
}

void text_copy(struct text *text, const struct text *source, size_t from, size_t len)
{
	if (source->mark > from && source->mark <= from + len)
		text->mark = text->len + source->mark - from;
	text_add(text, (struct span){ source->bytes + from, len });
}

static void put_number(struct bits *bits, uint32_t value, unsigned count)
{
	for (unsigned i = 0; i < count; i++, bits->used = (bits->used + 1) % 8) {
		if (!bits->used)
			text_add(bits->text, SPAN("\0"));
		bits->text->bytes[bits->text->len - 1] |= (uint8_t)((value >> i & 1) << bits->used);
	}
}

static void put_literal(struct bits *bits, uint8_t byte)
{
	bool is_short = byte < SHORT_LITERALS;
	unsigned code = is_short ? SHORT_CODE_FIRST + byte : LONG_CODE_FIRST + byte - SHORT_LITERALS;
	for (unsigned bit = is_short ? 8 : 9; bit--;)
		put_number(bits, code >> bit, 1);
}

static void put_block(struct bits *bits, const struct text *plain, size_t from, size_t len, unsigned type)
{
	put_number(bits, from + len == plain->len, 1);
	put_number(bits, type, 2);
	if (type == BLOCK_STORED) {
		bits->used = 0;
		put_number(bits, (uint32_t)(len | ~len << 16), 32);
		text_copy(bits->text, plain, from, len);
		return;
	}
	for (size_t at = from; at < from + len; at++) {
		put_literal(bits, plain->bytes[at]);
		if (at + 1 == plain->mark)
			text_mark(bits->text);
	}
	put_number(bits, 0, END_CODE_BITS);
}

void text_deflate(struct text *text, enum wrapper wrapper, uint64_t *seed)
{
	static struct text plain;
	struct bits bits = { text };
	text_clear(&plain);
	text_copy(&plain, text, 0, text->len);
	text_clear(text);
	if (wrapper != WRAPPER_NONE)
		text_add(text,
			 wrapper == WRAPPER_GZIP ? SPAN("\x1f\x8b\x08\0\0\0\0\0\0\x03") : SPAN("\x78\x9c"));
	for (size_t at = 0, len; at < plain.len; at += len) {
		len = min_u64(plain.len - at, 1 + random_below(seed, MAX_BLOCK_BYTES));
		put_block(&bits, &plain, at, len, random_below(seed, 2) ? BLOCK_FIXED : BLOCK_STORED);
	}
	bits.used = 0;
	if (wrapper == WRAPPER_GZIP) {
		put_number(&bits, crc32_gzip_refl(0, plain.bytes, plain.len), 32);
		put_number(&bits, (uint32_t)plain.len, 32);
	} else if (wrapper == WRAPPER_ZLIB) {
		put_number(&bits, __builtin_bswap32(isal_adler32(1, plain.bytes, plain.len)), 32);
	}
}
