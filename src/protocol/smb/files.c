#include "protocol/smb/files.h"

#include "protocol/file_parts.h"
#include "protocol/worker.h"

struct unordered {
	struct message message;
	const struct smb_handle *handle;
	struct file_parts ahead;
};

bool smb_give_text(struct parse *parse, struct smb_text text, struct span *value)
{
	if (text.wide)
		return give_utf16(parse, text.bytes, value);
	return give_span(span_take_until(&text.bytes, '\0'), value);
}

bool smb_version_get(struct parse *parse, struct message *message, const struct field_request *request,
		     struct span *value)
{
	return give_number(parse, ((const struct smb *)parse->state)->version, value);
}

static bool get_of(struct parse *parse, const struct smb_handle *handle, const struct field_request *request,
		   struct span *value)
{
	if (request->field == SMB_VERSION)
		return smb_version_get(parse, NULL, request, value);
	if (request->field != FILE_NAME)
		return file_get(parse, &handle->contents, request->field, value);
	return smb_give_text(parse, (struct smb_text){ kept_span(&handle->name), handle->wide_name }, value);
}

static bool get(struct parse *parse, struct message *message, const struct field_request *request,
		struct span *value)
{
	return get_of(parse, CONTAINER_OF(message, struct smb_handle, message), request, value);
}

static bool get_unordered(struct parse *parse, struct message *message, const struct field_request *request,
			  struct span *value)
{
	return get_of(parse, CONTAINER_OF(message, struct unordered, message)->handle, request, value);
}

/* `position` is at most the file's length so far. What lies before that has been inspected already. */
static void append(struct parse *parse, struct smb_handle *handle, uint64_t position, struct span bytes)
{
	file_write(parse, &handle->message, &handle->contents,
		   span_from(bytes, handle->contents.size - position));
}

/* Appends the held parts that are due, or with `skips_gaps` all of them. */
static void take_held(struct parse *parse, struct smb_handle *handle, bool skips_gaps)
{
	struct file *file = &handle->contents;
	struct file_parts *ahead = &handle->unordered->ahead;
	for (; ahead->first && (skips_gaps || ahead->first->offset <= file->size);
	     file_parts_drop_first(parse, ahead)) {
		if (ahead->first->offset > file->size)
			file_gap(parse, &handle->message, file, ahead->first->offset - file->size);
		append(parse, handle, ahead->first->offset, file_part_bytes(ahead->first));
	}
}

static bool inspect_unordered(struct parse *parse, struct smb_handle *handle, struct span bytes)
{
	struct unordered *unordered = handle->unordered;
	if (!unordered) {
		if (!(unordered = handle->unordered = parse_zalloc(parse, sizeof *unordered)))
			return false;
		unordered->handle = handle;
		message_begin(parse, &unordered->message, parse->direction, get_unordered);
		message_fields(parse, &unordered->message,
			       BIT(SMB_VERSION) | BIT(FILE_NAME) | BIT(FILE_STORE));
	}
	file_stream_field(parse, &unordered->message, FILE_DATA, bytes);
	file_stream_field(parse, &unordered->message, SNORT_FILE_DATA, bytes);
	return true;
}

/* Returns whether the bytes are held. If not, the file now reaches their position. */
static bool hold(struct parse *parse, struct smb_handle *handle, uint64_t position, struct span bytes)
{
	struct file *file = &handle->contents;
	if (file_parts_add(parse, &handle->unordered->ahead, position, bytes))
		return true;
	COUNT(parse->counters, file_unjoined);
	take_held(parse, handle, true);
	if (position > file->size)
		file_gap(parse, &handle->message, file, position - file->size);
	return false;
}

void smb_file_write(struct parse *parse, struct smb_handle *handle, uint64_t position, struct span bytes)
{
	struct file *file = &handle->contents;
	if (handle->message.direction != parse->direction)
		smb_file_end(parse, handle);
	if (!file->open) {
		message_begin(parse, &handle->message, parse->direction, get);
		message_fields(parse, &handle->message, BIT(SMB_VERSION));
		file->has_late_end = true;
		file_open(parse, &handle->message, file);
	}
	if (position > INT64_MAX)
		position = file->size;
	if (position != file->size && (!inspect_unordered(parse, handle, bytes) ||
				       (position > file->size && hold(parse, handle, position, bytes))))
		return;
	append(parse, handle, position, bytes);
	if (handle->unordered)
		take_held(parse, handle, false);
}

void smb_file_end(struct parse *parse, struct smb_handle *handle)
{
	if (!handle->contents.open)
		return;
	if (handle->unordered) {
		take_held(parse, handle, true);
		message_end(parse, &handle->unordered->message);
		arena_free(parse->arena, handle->unordered);
		handle->unordered = NULL;
	}
	file_close(parse, &handle->message, &handle->contents);
	message_end(parse, &handle->message);
}
