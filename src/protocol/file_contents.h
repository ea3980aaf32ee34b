/*
 * What is worked out from a file's bytes as they pass: its digests, its type by libmagic, and the copy for
 * the file store. A file has these only while it is open, and only those that a rule or a log wants.
 */
#pragma once

#include "protocol/protocol.h"

enum { DIGEST_MD5 = 1, DIGEST_SHA1 = 2, DIGEST_SHA256 = 4, CONTENTS_MAGIC = 8, CONTENTS_STORE = 16 };
enum { MAX_DIGEST_BYTES = 32, MAGIC_HEAD_BYTES = 1024 };

struct file_piece {
	enum { PIECE_BYTES, PIECE_KEEP /* `bytes` is the SHA-256 */, PIECE_DISCARD } kind;
	uint64_t id, offset;
	struct span bytes;
};

/* One worker's way to the file store. */
struct file_sink {
	/* Copies the piece. False if there is no room. */
	bool (*put)(struct file_sink *sink, const struct file_piece *piece);
	uint64_t last_id;
};

struct file_contents;

/* `kinds` are the bits above. NULL if there is no memory. Free it with arena_free(). */
struct file_contents *file_contents_create(struct parse *parse, unsigned kinds);
bool file_contents_has(const struct file_contents *contents, unsigned kind);
/* False once it has no use for further bytes. */
bool file_contents_add(struct parse *parse, struct file_contents *contents, struct span bytes);
/* Tells the file store of the end. Returns whether it was given all of a file that is to be kept. */
bool file_contents_store(struct parse *parse, struct file_contents *contents, bool is_kept);

/* Of the bytes so far. */
struct span file_contents_digest(const struct file_contents *contents, unsigned kind,
				 uint8_t room[MAX_DIGEST_BYTES]);
/* Of the first MAGIC_HEAD_BYTES; ask once they have come, or the file has ended. */
struct span file_contents_magic(struct parse *parse, struct file_contents *contents);
