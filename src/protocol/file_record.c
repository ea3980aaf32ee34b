#define OPENSSL_SUPPRESS_DEPRECATED /* the EVP digests allocate and lock */
#include "protocol/file_record.h"

#include <openssl/md5.h>
#include <openssl/sha.h>

struct file_digests {
	unsigned kinds;
	MD5_CTX md5;
	SHA_CTX sha1;
	SHA256_CTX sha256;
};

void file_digests_begin(struct parse *parse, struct file *file)
{
	struct file_digests *digests =
		file->digests ? file->digests : arena_alloc(parse->arena, sizeof *digests);
	if (!digests)
		return;
	digests->kinds = parse->records.file_digests;
	MD5_Init(&digests->md5);
	SHA1_Init(&digests->sha1);
	SHA256_Init(&digests->sha256);
	file->digests = digests;
}

void file_digests_add(struct file_digests *digests, struct span bytes)
{
	if (digests->kinds & DIGEST_MD5)
		MD5_Update(&digests->md5, bytes.data, bytes.len);
	if (digests->kinds & DIGEST_SHA1)
		SHA1_Update(&digests->sha1, bytes.data, bytes.len);
	if (digests->kinds & DIGEST_SHA256)
		SHA256_Update(&digests->sha256, bytes.data, bytes.len);
}

/* It finishes a copy, since several alerts and the log may ask. */
static void add_digests(struct record *record, struct file_digests digests)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];
	if (digests.kinds & DIGEST_MD5 && MD5_Final(digest, &digests.md5))
		record_value(record, "md5", (struct span){ digest, MD5_DIGEST_LENGTH }, as_hex);
	if (digests.kinds & DIGEST_SHA1 && SHA1_Final(digest, &digests.sha1))
		record_value(record, "sha1", (struct span){ digest, SHA_DIGEST_LENGTH }, as_hex);
	if (digests.kinds & DIGEST_SHA256 && SHA256_Final(digest, &digests.sha256))
		record_value(record, "sha256", (struct span){ digest, SHA256_DIGEST_LENGTH }, as_hex);
}

bool file_describe(struct parse *parse, struct message *message, const char *key, struct record *record)
{
	const struct file *file = message->file;
	struct span name;

	if (!file || !message->get(parse, message, &(struct field_request){ FILE_NAME }, &name))
		return false;
	const bool is_whole = !file->open && !file->has_gap && !parse->is_finishing;
	record_open(record, key);
	record_text(record, "filename", name);
	record_bool(record, "gaps", file->has_gap);
	record_string(record, "state", is_whole ? "CLOSED" : file->open ? "UNKNOWN" : "TRUNCATED");
	if (is_whole && file->digests)
		add_digests(record, *file->digests);
	record_bool(record, "stored", false);
	record_number(record, "size", file->size);
	record_number(record, "tx_id", record->tx_id);
	record_close(record);
	return true;
}
