#include "protocol/file.h"

#include "protocol/file_record.h"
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

void file_open(struct parse *parse, struct message *message, struct file *file)
{
	file->open = file->was_opened = true;
	file->size = 0;
	message->file = file;
	if (UNLIKELY(parse->records.file_digests))
		file_digests_begin(parse, file);
	message_fields(parse, message, BIT(FILE_NAME));
}

ALWAYS_INLINE void file_write_as_sent(struct parse *parse, struct message *message, struct file *file,
				      struct span bytes)
{
	if (!bytes.len)
		return;
	if (!file->open)
		file_open(parse, message, file);
	file->size += bytes.len;
	if (UNLIKELY(file->digests))
		file_digests_add(file->digests, bytes);
	file_stream_field(parse, message, FILE_DATA, bytes);
}

ALWAYS_INLINE void file_write(struct parse *parse, struct message *message, struct file *file,
			      struct span bytes)
{
	file_write_as_sent(parse, message, file, bytes);
	file_stream_field(parse, message, SNORT_FILE_DATA, bytes);
}

void file_close(struct parse *parse, struct message *message, struct file *file)
{
	if (!file->open)
		return;
	file->open = false;
	message_fields(parse, message, BIT(FILE_SIZE));
	message_stream_end(parse, message, FILE_DATA);
	message_stream_end(parse, message, SNORT_FILE_DATA);
	if (UNLIKELY(parse->records.has_files)) {
		parse->sink->log_file(parse, message);
		arena_free(parse->arena, file->digests);
		file->digests = NULL;
	}
	file->has_gap = false;
}

ALWAYS_INLINE void file_note_end(struct parse *parse, struct message *message, const struct file *file)
{
	if (!file->was_opened && parse_wants(parse, BIT(FILE_SIZE)))
		message_fields(parse, message, BIT(FILE_SIZE));
}

bool file_get(const struct file *file, unsigned field, struct span *value)
{
	if (field == FILE_SIZE) {
		*value = (struct span){ (const uint8_t *)&file->size, sizeof file->size };
		return file->was_opened && !file->open;
	}
	*value = file->name;
	return field == FILE_NAME && file->name.len;
}

bool file_disposition_name(struct span header, struct span *name)
{
	/* The starred forms are those of RFC 2231. */
	return text_parameter(header, SPAN("filename"), name) ||
	       text_parameter(header, SPAN("filename*"), name) ||
	       text_parameter(header, SPAN("filename*0"), name) ||
	       text_parameter(header, SPAN("filename*0*"), name);
}
