/*
 * Nesting needs no recursion: the open boundaries are a stack, and a delimiter of any of them closes those
 * inside it. The line end before a delimiter belongs to the delimiter (RFC 2046 5.1.1), so a line end, and
 * what follows it, is held back for as long as it could be one.
 */
#include "protocol/mail/mime.h"

#include "protocol/mail/transfer.h"
#include "protocol/worker.h"

enum { DEPTH_MOST = 16, BOUNDARY_MOST = 250, HEADER_MOST = 32 * 1024, DASHES = 2, LINE_END_MOST = 2 };

enum step { IN_HEADERS, IN_BODY, IN_CANDIDATE, AFTER_BOUNDARY };

struct part {
	struct transfer transfer;
	bool is_file;
	bool is_message;   /* its body is another message */
	bool is_multipart; /* its boundary is on the stack */
	bool is_not_text;
	bool awaits_message; /* if a header comes next, this part gives way to the message that it begins */
	uint8_t name_len;
	uint8_t name[FILE_NAME_MOST];
};

struct mime {
	struct message *message;
	struct file *file;
	bool is_form;
	uint8_t step;

	struct kept header;
	uint32_t line_at; /* where the header's last line begins */
	struct part part;

	struct kept boundaries; /* each with its two dashes */
	uint16_t boundary_at[DEPTH_MOST + 1];
	uint8_t depth;

	uint32_t candidates; /* bits of the boundaries that `held` agrees with so far */
	uint16_t held_len, line_end_len;
	uint8_t closing_dashes;
	uint8_t held[LINE_END_MOST + DASHES + BOUNDARY_MOST];
};

static bool push_boundary(struct parse *parse, struct mime *mime, struct span content_type)
{
	struct span boundary;
	if (!span_starts_nocase(content_type, SPAN("multipart/")) ||
	    !text_parameter(content_type, SPAN("boundary"), &boundary))
		return false;
	if (mime->depth == DEPTH_MOST || boundary.len > BOUNDARY_MOST) {
		parse_meet_limit(parse, LIMIT_mime);
		return false;
	}
	mime->boundaries.len = mime->boundary_at[mime->depth];
	if (!kept_append(parse, &mime->boundaries, SPAN("--"), UINT16_MAX) ||
	    !kept_append(parse, &mime->boundaries, boundary, UINT16_MAX))
		return false;
	mime->boundary_at[++mime->depth] = (uint16_t)mime->boundaries.len;
	return true;
}

static void write_part(struct parse *parse, struct mime *mime, struct span bytes)
{
	if (!mime->part.is_file)
		return;
	if (mime->part.transfer.encoding == TRANSFER_PLAIN) {
		file_write(parse, mime->message, mime->file, bytes);
		return;
	}
	while (bytes.len) {
		uint8_t room[TRANSFER_ROOM];
		struct builder out = { room, 0 };
		transfer_decode(&mime->part.transfer, text_take(&bytes, TRANSFER_PIECE_MOST), &out);
		file_write(parse, mime->message, mime->file, builder_span(&out));
	}
}

static void end_part(struct parse *parse, struct mime *mime)
{
	uint8_t room[sizeof mime->part.transfer.held];
	struct builder out = { room, 0 };
	transfer_flush(&mime->part.transfer, &out);
	file_write(parse, mime->message, mime->file, builder_span(&out));
	file_close(parse, mime->message, mime->file);
	mime->part.is_file = false;
}

static void begin_headers(struct mime *mime)
{
	memset(&mime->part, 0, offsetof(struct part, name));
	mime->file->name.len = 0;
	mime->step = IN_HEADERS;
}

static void begin_candidate(struct mime *mime)
{
	mime->step = IN_CANDIDATE;
	mime->candidates = (uint32_t)BIT(mime->depth) - 1;
	mime->held_len = 0;
	mime->line_end_len = 0;
}

static void begin_body(struct parse *parse, struct mime *mime)
{
	struct part *part = &mime->part;
	bool is_encoded = part->transfer.encoding != TRANSFER_PLAIN;
	/* A message may not be encoded (RFC 2046 5.2.1). Some readers ignore the label and some obey it, so
	 * the first line decides. */
	if (part->is_message && !part->is_multipart && !part->awaits_message) {
		part->awaits_message = true;
		return;
	}
	/* Snort inspects parts with no name too. Only a mail that is nothing but plain text is no file. */
	bool is_attached = !mime->is_form && (mime->depth || is_encoded || part->is_not_text);
	part->is_file = !part->is_multipart && (part->name_len || is_attached);
	mime->file->name = (struct span){ part->name, part->name_len };
	if (part->is_file && part->name_len)
		file_open(parse, mime->message, mime->file);
	begin_candidate(mime);
}

static void name_part(struct part *part, struct span name)
{
	part->name_len = (uint8_t)min_u64(name.len, FILE_NAME_MOST);
	memcpy(part->name, name.data, part->name_len);
}

static void read_header(struct parse *parse, struct mime *mime, struct span value)
{
	struct part *part = &mime->part;
	struct span header = text_trim(span_take_until(&value, ':'));
	struct span name;

	value = text_trim(value);
	if (span_equal_nocase(header, SPAN("content-disposition"))) {
		if (file_disposition_name(value, &name))
			name_part(part, name);
	} else if (mime->is_form) {
		return; /* web servers neither nest nor decode parts (RFC 7578 4.7) */
	} else if (span_equal_nocase(header, SPAN("content-transfer-encoding"))) {
		part->transfer.encoding = transfer_encoding_named(value);
	} else if (span_equal_nocase(header, SPAN("content-type"))) {
		part->is_multipart = part->is_multipart || push_boundary(parse, mime, value);
		part->is_message = span_starts_nocase(value, SPAN("message/rfc822"));
		part->is_not_text = !span_starts_nocase(value, SPAN("text/"));
		if (!part->name_len && text_parameter(value, SPAN("name"), &name))
			name_part(part, name);
	}
}

/* A header is read once the line after it shows that it is not folded. */
static void read_header_line(struct parse *parse, struct mime *mime, struct span *bytes)
{
	struct span piece = text_take_line(bytes);
	bool fits = kept_append(parse, &mime->header, piece, HEADER_MOST);
	if (!text_ends_with(piece, '\n'))
		return;
	if (!fits) {
		mime->header.len = mime->line_at;
		return;
	}

	struct span line = kept_span(&mime->header);
	struct span previous = text_take(&line, mime->line_at);
	bool is_blank = !text_without_line_end(line).len;
	if (!is_blank && previous.len && text_is_space(*line.data)) {
		mime->line_at = mime->header.len;
		return;
	}
	read_header(parse, mime, previous);
	if (text_has(line, ':') && !span_starts(line, SPAN("--"))) {
		if (mime->part.awaits_message)
			begin_headers(mime);
		memmove(mime->header.data, line.data, line.len);
		mime->header.len = mime->line_at = (uint32_t)line.len;
		return;
	}

	/* A line that is no header begins the body, blank line or not. */
	struct kept first_line = mime->header;
	mime->header = (struct kept){ 0 };
	mime->line_at = 0;
	begin_body(parse, mime);
	if (!is_blank)
		mime_write(parse, mime, line);
	kept_clear(parse, &first_line);
}

/* Passes on everything before the first line end that a delimiter might follow. */
static void read_body(struct parse *parse, struct mime *mime, struct span *bytes)
{
	struct span rest = *bytes, line;
	if (!mime->depth) {
		write_part(parse, mime, text_take(bytes, bytes->len));
		return;
	}
	do
		line = text_take_line(&rest);
	while (rest.len && *rest.data != '-');

	size_t line_end_len = line.len - text_without_line_end(line).len;
	write_part(parse, mime, text_take(bytes, bytes->len - rest.len - line_end_len));
	if (line_end_len) {
		begin_candidate(mime);
		memcpy(mime->held, span_take(bytes, line_end_len), line_end_len);
		mime->held_len = mime->line_end_len = (uint16_t)line_end_len;
	}
}

/* Narrows the candidates by the next byte. Returns the depth of one that ended just before it, or 0. */
static unsigned narrow_candidates(struct mime *mime, uint8_t c)
{
	unsigned ended = 0;
	for (unsigned i = 0; i < mime->depth; i++) {
		size_t at = mime->boundary_at[i] + mime->held_len - mime->line_end_len;
		if (!(mime->candidates & BIT(i)))
			continue;
		if (at == mime->boundary_at[i + 1])
			ended = i + 1;
		if (at == mime->boundary_at[i + 1] || mime->boundaries.data[at] != c)
			mime->candidates &= ~BIT(i);
	}
	return ended;
}

static void read_candidate(struct parse *parse, struct mime *mime, struct span *bytes)
{
	uint8_t c = *bytes->data;
	unsigned ended = 0;

	if (mime->held_len == 1 && mime->held[0] == '\r') {
		if (c == '\n')
			mime->line_end_len++;
		else
			mime->candidates = 0;
	} else {
		ended = narrow_candidates(mime, c);
	}
	if (mime->candidates) {
		mime->held[mime->held_len++] = *span_take(bytes, 1);
	} else if (ended && (c == '-' || text_is_space(c))) {
		end_part(parse, mime);
		mime->depth = (uint8_t)ended;
		mime->closing_dashes = 0;
		mime->step = AFTER_BOUNDARY;
	} else {
		write_part(parse, mime, (struct span){ mime->held, mime->held_len });
		mime->step = IN_BODY;
	}
}

static void read_after_boundary(struct mime *mime, uint8_t c)
{
	if (c == '\n') {
		begin_headers(mime);
	} else if (c == '-' && ++mime->closing_dashes == DASHES) {
		/* Some web servers read parts that follow the closing delimiter, so a form's boundary stays.
		 */
		mime->depth -= !mime->is_form;
		mime->step = IN_BODY;
	}
}

void mime_write(struct parse *parse, struct mime *mime, struct span bytes)
{
	while (bytes.len) {
		switch (mime->step) {
		case IN_HEADERS:
			read_header_line(parse, mime, &bytes);
			break;
		case IN_BODY:
			read_body(parse, mime, &bytes);
			break;
		case IN_CANDIDATE:
			read_candidate(parse, mime, &bytes);
			break;
		default:
			read_after_boundary(mime, *span_take(&bytes, 1));
		}
	}
}

struct mime *mime_create_mail(struct parse *parse, struct message *message, struct file *file)
{
	struct mime *mime = parse_zalloc(parse, sizeof *mime);
	if (mime) {
		mime->message = message;
		mime->file = file;
	}
	return mime;
}

struct mime *mime_create_form(struct parse *parse, struct message *message, struct file *file,
			      struct span content_type)
{
	if (!span_starts_nocase(content_type, SPAN("multipart/")))
		return NULL;
	struct mime *mime = mime_create_mail(parse, message, file);
	if (!mime)
		return NULL;
	if (!push_boundary(parse, mime, content_type)) {
		mime_destroy(parse, mime);
		return NULL;
	}
	mime->is_form = true;
	begin_candidate(mime);
	return mime;
}

void mime_finish(struct parse *parse, struct mime *mime)
{
	if (mime->step == IN_CANDIDATE)
		write_part(parse, mime, (struct span){ mime->held, mime->held_len });
	end_part(parse, mime);
}

void mime_destroy(struct parse *parse, struct mime *mime)
{
	mime->file->name.len = 0;
	kept_clear(parse, &mime->header);
	kept_clear(parse, &mime->boundaries);
	arena_free(parse->arena, mime);
}
