/*
 * A start line and headers, indexed a line at a time. The text stays in the input for as long as it can:
 * everything here is an offset, so head_keep() can move it.
 */
#pragma once

#include "protocol/text.h"

/* The headers that are looked up by kind. With its length, a name's last letter tells it from the others. */
#define KNOWN_HEADERS(X)                                                                                     \
	X(ACCEPT, "accept", 't')                                                                             \
	X(ACCEPT_ENCODING, "accept-encoding", 'g')                                                           \
	X(ACCEPT_LANGUAGE, "accept-language", 'e')                                                           \
	X(AUTHORIZATION, "authorization", 'n')                                                               \
	X(CONNECTION, "connection", 'n')                                                                     \
	X(CONTENT_DISPOSITION, "content-disposition", 'n')                                                   \
	X(CONTENT_ENCODING, "content-encoding", 'g')                                                         \
	X(CONTENT_LENGTH, "content-length", 'h')                                                             \
	X(CONTENT_TYPE, "content-type", 'e')                                                                 \
	X(COOKIE, "cookie", 'e')                                                                             \
	X(HOST, "host", 't')                                                                                 \
	X(LOCATION, "location", 'n')                                                                         \
	X(REFERER, "referer", 'r')                                                                           \
	X(SERVER, "server", 'r')                                                                             \
	X(SET_COOKIE, "set-cookie", 'e')                                                                     \
	X(TRANSFER_ENCODING, "transfer-encoding", 'g')                                                       \
	X(UPGRADE, "upgrade", 'e')                                                                           \
	X(USER_AGENT, "user-agent", 't')                                                                     \
	X(AUTHORITY, ":authority", 'y')                                                                      \
	X(METHOD, ":method", 'd')                                                                            \
	X(PATH, ":path", 'h')                                                                                \
	X(STATUS, ":status", 's')

enum header_kind {
	HEADER_OTHER,
#define X(id, name, last) HEADER_##id,
	KNOWN_HEADERS(X)
#undef X
		HEADER_KINDS
};

enum { HEADERS_INLINE = 16, MAX_HEADERS = 1024, HEADER_BUCKETS = 32 };

/* The words of a start line. */
enum { WORD_METHOD = 0, WORD_TARGET = 1, WORD_REQUEST_VERSION = 2 };
enum { WORD_RESPONSE_VERSION = 0, WORD_STATUS = 1, WORD_REASON = 2, WORDS = 3 };

enum head_oddity {
	HEAD_UNTIDY = 1 << 0, /* the text is not simply `Name: value` and CRLF, each name once */
	HEAD_NO_COLON = 1 << 1,
	HEAD_BAD_NAME = 1 << 2,
	HEAD_BAD_FOLD = 1 << 3,
	HEAD_REPETITION = 1 << 4, /* a name came three times */
	HEAD_TOO_LONG = 1 << 5,
	HEAD_TOO_MANY = 1 << 6,
};

struct slice {
	uint16_t at, len;
};

/* Links hold an index plus one, so that 0 is none. */
struct header {
	struct slice name, value;
	uint16_t next_same, last_same; /* later headers of this name */
	uint16_t next_in_bucket;
	uint8_t kind;
	bool is_repeat : 1, is_folded : 1;
};

struct head_index {
	struct slice line, words[WORDS];
	uint16_t headers_at;  /* 0 until the start line is whole */
	uint16_t trailers_at; /* just after the first blank line; 0 until then */
	uint16_t lines_end;   /* just after the last header line */
	uint16_t count;
	uint8_t oddities;
	uint16_t known[HEADER_KINDS];
	uint16_t buckets[HEADER_BUCKETS];
};

/* Zeroed up to `few` at first. */
struct head {
	struct span text;
	struct kept copy;
	uint32_t indexed; /* bytes of `text` in whole lines */
	bool dropped;	  /* past the limit: the line being passed over is not blank */
	struct head_index index;
	struct header *many; /* takes the place of `few` when that is full */
	struct header few[HEADERS_INLINE];
};

/* Takes lines from `input` up to a blank one, and returns whether it met one. Trailers are read the same way.
 */
bool head_read(struct parse *parse, struct head *head, struct span *input);
/* Adds a header that was not sent as a line. */
void head_add(struct parse *parse, struct head *head, struct span name, struct span value);
/* Copies borrowed text. Call it before the input goes away. Without memory the head becomes empty. */
void head_keep(struct parse *parse, struct head *head);
/* Indexes the text afresh, with or without its unfinished last line. */
void head_reindex(struct parse *parse, struct head *head, bool with_unfinished);
void head_fini(struct parse *parse, struct head *head);

static inline struct span head_span(const struct head *head, struct slice slice)
{
	return slice.len ? (struct span){ head->text.data + slice.at, slice.len } : SPAN("");
}

static inline struct span head_between(const struct head *head, size_t from, size_t to)
{
	return head_span(head, (struct slice){ (uint16_t)from, (uint16_t)(to > from ? to - from : 0) });
}

static inline struct span head_word(const struct head *head, unsigned word)
{
	return head_span(head, head->index.words[word]);
}

static inline const struct header *head_headers(const struct head *head)
{
	return head->many ? head->many : head->few;
}

static inline const struct header *head_link(const struct head *head, unsigned link)
{
	return link ? &head_headers(head)[link - 1] : NULL;
}

/* The first header of that kind, or NULL. */
static inline const struct header *head_find(const struct head *head, enum header_kind kind)
{
	return head_link(head, head->index.known[kind]);
}

/* Its value as sent; empty if there is none. */
static inline struct span head_first_value(const struct head *head, enum header_kind kind)
{
	const struct header *header = head_find(head, kind);
	return header ? head_span(head, header->value) : SPAN("");
}

/* Adds the unfolded values of a header and its repeats. `separator` is two bytes at most. */
void head_join(const struct head *head, const struct header *header, struct span separator,
	       struct builder *out);
/* The same as a field's value, copied only if it must be. False if `header` is NULL. */
bool head_value(struct parse *parse, const struct head *head, const struct header *header,
		struct span separator, struct span *value);
/* The length that head_join() needs at most. */
size_t head_joined_len(const struct head *head, const struct header *header);
