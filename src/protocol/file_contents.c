#define OPENSSL_SUPPRESS_DEPRECATED /* the EVP digests allocate and lock */
#include "protocol/file_contents.h"

#include <magic.h>
#include <openssl/md5.h>
#include <openssl/sha.h>
#include <stdio.h>

#include "protocol/text.h"
#include "protocol/worker.h"

enum { MAX_PIECE_BYTES = 64 * 1024 };

struct file_contents {
	unsigned kinds;
	uint64_t size, store_id;
	bool has_lost_piece;
	bool knows_type; /* `head` then holds the description */
	MD5_CTX md5;
	SHA_CTX sha1;
	SHA256_CTX sha256;
	char head[]; /* with CONTENTS_MAGIC */
};

struct file_contents *file_contents_create(struct parse *parse, unsigned kinds)
{
	struct file_contents *contents =
		arena_alloc(parse->arena, sizeof *contents + (kinds & CONTENTS_MAGIC ? MAGIC_HEAD_BYTES : 0));
	if (!contents)
		return NULL;
	contents->kinds = kinds;
	contents->size = 0;
	contents->has_lost_piece = contents->knows_type = false;
	if (kinds & CONTENTS_STORE)
		contents->store_id = ++parse->records.file_sink->last_id;
	if (kinds & DIGEST_MD5)
		MD5_Init(&contents->md5);
	if (kinds & DIGEST_SHA1)
		SHA1_Init(&contents->sha1);
	if (kinds & DIGEST_SHA256)
		SHA256_Init(&contents->sha256);
	return contents;
}

bool file_contents_has(const struct file_contents *contents, unsigned kind)
{
	return contents && contents->kinds & kind;
}

static void pass_on(struct parse *parse, struct file_contents *contents, struct span bytes)
{
	struct file_sink *sink = parse->records.file_sink;
	for (uint64_t offset = contents->size; bytes.len && !contents->has_lost_piece;
	     offset += MAX_PIECE_BYTES)
		contents->has_lost_piece =
			!sink->put(sink, &(struct file_piece){ PIECE_BYTES, contents->store_id, offset,
							       text_take(&bytes, MAX_PIECE_BYTES) });
}

bool file_contents_add(struct parse *parse, struct file_contents *contents, struct span bytes)
{
	if (contents->kinds & DIGEST_MD5)
		MD5_Update(&contents->md5, bytes.data, bytes.len);
	if (contents->kinds & DIGEST_SHA1)
		SHA1_Update(&contents->sha1, bytes.data, bytes.len);
	if (contents->kinds & DIGEST_SHA256)
		SHA256_Update(&contents->sha256, bytes.data, bytes.len);
	if (contents->kinds & CONTENTS_MAGIC && contents->size < MAGIC_HEAD_BYTES && !contents->knows_type)
		memcpy(contents->head + contents->size, bytes.data,
		       min_u64(bytes.len, MAGIC_HEAD_BYTES - contents->size));
	if (contents->kinds & CONTENTS_STORE)
		pass_on(parse, contents, bytes);
	contents->size += bytes.len;
	return contents->kinds != CONTENTS_MAGIC || contents->size < MAGIC_HEAD_BYTES;
}

bool file_contents_store(struct parse *parse, struct file_contents *contents, bool is_kept)
{
	struct file_sink *sink = parse->records.file_sink;
	uint8_t room[MAX_DIGEST_BYTES];
	const bool is_whole = is_kept && !contents->has_lost_piece;
	const struct file_piece end = { is_whole ? PIECE_KEEP : PIECE_DISCARD, contents->store_id,
					contents->size, file_contents_digest(contents, DIGEST_SHA256, room) };
	const bool is_stored = sink->put(sink, &end) && is_whole;
	if (is_kept && !is_stored)
		COUNT(parse->counters, file_store_queue_full);
	return is_stored;
}

/* Each finishes a copy, since more bytes may come. */
struct span file_contents_digest(const struct file_contents *contents, unsigned kind,
				 uint8_t room[MAX_DIGEST_BYTES])
{
	if (kind == DIGEST_MD5) {
		MD5_CTX copy = contents->md5;
		MD5_Final(room, &copy);
		return (struct span){ room, MD5_DIGEST_LENGTH };
	}
	if (kind == DIGEST_SHA1) {
		SHA_CTX copy = contents->sha1;
		SHA1_Final(room, &copy);
		return (struct span){ room, SHA_DIGEST_LENGTH };
	}
	SHA256_CTX copy = contents->sha256;
	SHA256_Final(room, &copy);
	return (struct span){ room, SHA256_DIGEST_LENGTH };
}

/* libmagic is slow and uses the heap, so it is asked once at most, and only when a rule gets this far. */
struct span file_contents_magic(struct parse *parse, struct file_contents *contents)
{
	if (!contents->knows_type) {
		magic_t magic = parse->worker->magic;
		const char *type =
			magic ? magic_buffer(magic, contents->head, min_u64(contents->size, MAGIC_HEAD_BYTES))
			      : NULL;
		snprintf(contents->head, MAGIC_HEAD_BYTES, "%s", type ? type : "");
		contents->knows_type = true;
	}
	return text_of_string(contents->head);
}
