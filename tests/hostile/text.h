/* Bytes being written, with a mark that follows one of them through every encoding. */
#pragma once

#include "hostile/gate.h"

enum { MAX_TEXT_BYTES = 100000 };

struct text {
	size_t len;
	size_t mark; /* a reader of this many bytes has the marked one; 0 for none */
	uint8_t bytes[MAX_TEXT_BYTES];
};

enum wrapper { WRAPPER_GZIP, WRAPPER_ZLIB, WRAPPER_NONE, WRAPPERS };

static inline struct span text_span(const struct text *text)
{
	return (struct span){ text->bytes, text->len };
}

void text_clear(struct text *text);
void text_add(struct text *text, struct span bytes);
__attribute__((format(printf, 2, 3))) void text_print(struct text *text, const char *format, ...);
/* Marks the last byte. */
void text_mark(struct text *text);
/* Adds `len` bytes of another text from `from` on, and its mark if that is among them. */
void text_copy(struct text *text, const struct text *source, size_t from, size_t len);
/* Deflates in place, as stored blocks and blocks of fixed codes. Which letters it has changes no length. */
void text_deflate(struct text *text, enum wrapper wrapper, uint64_t *seed);
