#include "protocol/file.h"

#include "protocol/text.h"

enum { MAX_STREAM_PIECE = 64 * 1024 };

ALWAYS_INLINE void file_stream_field(struct parse *parse, struct message *message, unsigned field,
				     struct span bytes)
{
	if (!parse_wants(parse, BIT(field)))
		return;
	while (bytes.len)
		message_stream(parse, message, field, text_take(&bytes, MAX_STREAM_PIECE));
}

#define DIGEST_FIELDS (BIT(FILE_MD5) | BIT(FILE_SHA1) | BIT(FILE_SHA256))
#define CONTENTS_FIELDS (DIGEST_FIELDS | BIT(FILE_MAGIC) | BIT(FILE_STORE))

static_assert(BIT(FILE_STORE) >> FILE_MD5 == CONTENTS_STORE, "the fields are in the order of their bits");

static NEVER_INLINE void begin_contents(struct parse *parse, struct file *file)
{
	const unsigned for_rules = (parse->wanted[parse->service] & CONTENTS_FIELDS) >> FILE_MD5;
	unsigned kinds =
		(for_rules & ~CONTENTS_STORE) | parse_contents_in_force(parse) | parse->records.file_contents;
	if (kinds & CONTENTS_STORE)
		kinds = parse->records.file_sink ? kinds | DIGEST_SHA256 : kinds & ~CONTENTS_STORE;
	arena_free(parse->arena, file->contents);
	file->contents = kinds ? file_contents_create(parse, kinds) : NULL;
	file->wants_bytes = file->contents;
	if (!file->contents && parse_contents_in_force(parse) & ~CONTENTS_STORE)
		parse_meet_limit(parse, LIMIT_parser_memory);
}

void file_open(struct parse *parse, struct message *message, struct file *file)
{
	file->open = true;
	file->count++;
	file->is_kept = parse->records.file_contents & CONTENTS_STORE;
	file->is_stored = false;
	file->size = 0;
	message->file = file;
	message->ready &= ~(CONTENTS_FIELDS | BIT(FILE_SIZE)); /* they were of the last file */
	if (parse->records.file_contents || parse_wants(parse, CONTENTS_FIELDS))
		begin_contents(parse, file);
	message_fields(parse, message, BIT(FILE_NAME) | BIT(FILE_STORE));
}

/* So that a drop rule withholds a listed file's last bytes, it sees the digest of any that might be the last.
 */
static void add_contents(struct parse *parse, struct message *message, struct file *file, struct span bytes)
{
	const bool fills_head = file->size >= MAGIC_HEAD_BYTES && file->size - bytes.len < MAGIC_HEAD_BYTES;
	const uint64_t fields = (fills_head ? BIT(FILE_MAGIC) : 0) | (file->has_late_end ? DIGEST_FIELDS : 0);
	file->wants_bytes = file_contents_add(parse, file->contents, bytes);
	if (parse_wants(parse, fields))
		message_fields(parse, message, fields);
}

ALWAYS_INLINE void file_write_as_sent(struct parse *parse, struct message *message, struct file *file,
				      struct span bytes)
{
	if (!bytes.len)
		return;
	if (!file->open)
		file_open(parse, message, file);
	file->size += bytes.len;
	if (file->wants_bytes)
		add_contents(parse, message, file, bytes);
	file_stream_field(parse, message, FILE_DATA, bytes);
}

ALWAYS_INLINE void file_write(struct parse *parse, struct message *message, struct file *file,
			      struct span bytes)
{
	file_write_as_sent(parse, message, file, bytes);
	file_stream_field(parse, message, SNORT_FILE_DATA, bytes);
}

void file_gap(struct parse *parse, struct message *message, struct file *file, uint64_t len)
{
	if (!file->open)
		file_open(parse, message, file);
	file->has_gap = true;
	file->size += len;
}

void file_close(struct parse *parse, struct message *message, struct file *file)
{
	if (!file->open)
		return;
	file->open = false;
	message_fields(parse, message, BIT(FILE_SIZE) | DIGEST_FIELDS | (BIT(FILE_MAGIC) & ~message->ready));
	message_stream_end(parse, message, FILE_DATA);
	message_stream_end(parse, message, SNORT_FILE_DATA);
	if (file_contents_has(file->contents, CONTENTS_STORE))
		file->is_stored = file_contents_store(parse, file->contents, file->is_kept);
	if (UNLIKELY(parse->records.has_files))
		parse->sink->log_file(parse, message);
	arena_free(parse->arena, file->contents);
	file->contents = NULL;
	file->wants_bytes = file->has_gap = false;
}

ALWAYS_INLINE void file_note_end(struct parse *parse, struct message *message, const struct file *file)
{
	if (!file->count && parse_wants(parse, BIT(FILE_SIZE)))
		message_fields(parse, message, BIT(FILE_SIZE));
}

static bool get_digest(struct parse *parse, const struct file *file, unsigned kind, struct span *value)
{
	uint8_t *room = file_contents_has(file->contents, kind) && !file->has_gap
				? parse_scratch(parse, MAX_DIGEST_BYTES + 1)
				: NULL;
	if (!room)
		return false;
	*value = file_contents_digest(file->contents, kind, room);
	room[value->len++] = (file->open || parse->is_finishing ? 0 : DIGEST_OF_WHOLE) |
			     (!file->open && file->has_late_end && file->size ? DIGEST_GIVEN_BEFORE : 0);
	return true;
}

bool file_get(struct parse *parse, const struct file *file, unsigned field, struct span *value)
{
	switch (field) {
	case FILE_SIZE:
		*value = (struct span){ (const uint8_t *)&file->size, sizeof file->size };
		return file->count && !file->open;
	case FILE_MD5 ... FILE_SHA256:
		return get_digest(parse, file, 1U << (field - FILE_MD5), value);
	case FILE_MAGIC:
		return file_contents_has(file->contents, CONTENTS_MAGIC) &&
		       (*value = file_contents_magic(parse, file->contents)).len;
	case FILE_STORE:
		*value = (struct span){ (const uint8_t *)&file->is_kept, sizeof file->is_kept };
		return true;
	default:
		*value = file->name;
		return field == FILE_NAME && file->name.len;
	}
}

bool file_disposition_name(struct span header, struct span *name)
{
	/* The starred forms are those of RFC 2231. */
	return text_parameter(header, SPAN("filename"), name) ||
	       text_parameter(header, SPAN("filename*"), name) ||
	       text_parameter(header, SPAN("filename*0"), name) ||
	       text_parameter(header, SPAN("filename*0*"), name);
}
