#include "protocol/file_record.h"

static void add_digests(struct record *record, const struct file_contents *contents, unsigned kinds)
{
	static const char *const keys[] = { "md5", "sha1", "sha256" };
	uint8_t room[MAX_DIGEST_BYTES];
	for (unsigned i = 0; i < COUNT_OF(keys); i++)
		if (file_contents_has(contents, kinds & 1U << i))
			record_value(record, keys[i], file_contents_digest(contents, 1U << i, room), as_hex);
}

bool file_describe(struct parse *parse, struct message *message, const char *key, struct record *record)
{
	const struct file *file = message->file;
	struct span name;

	if (!file || file->is_hidden ||
	    !message->get(parse, message, &(struct field_request){ FILE_NAME }, &name))
		return false;
	const bool is_whole = !file->open && !file->has_gap && !parse->is_finishing;
	record_open(record, key);
	record_text(record, "filename", name);
	record_bool(record, "gaps", file->has_gap);
	record_string(record, "state", is_whole ? "CLOSED" : file->open ? "UNKNOWN" : "TRUNCATED");
	if (parse->records.file_contents & CONTENTS_MAGIC && file->contents &&
	    (!file->open || file->size >= MAGIC_HEAD_BYTES))
		record_text(record, "magic", file_contents_magic(parse, file->contents));
	/* What is stored of a file that was cut short is found by its SHA-256. */
	const unsigned wanted = parse_contents_in_force(parse) | parse->records.file_contents;
	add_digests(record, file->contents,
		    (is_whole ? wanted : 0) |
			    (file->is_stored || (is_whole && wanted & CONTENTS_STORE) ? DIGEST_SHA256 : 0));
	record_bool(record, "stored", file->is_stored);
	record_number(record, "size", file->size);
	if (file->range) {
		record_number(record, "start", file->range[0]);
		record_number(record, "end", file->range[1]);
	}
	record_number(record, "tx_id", record->tx_id);
	record_close(record);
	return true;
}
