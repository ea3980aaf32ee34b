/*
 * Nesting needs no recursion: the open boundaries are a stack, and a delimiter of any of them closes those
 * inside it. The line end before a delimiter belongs to the delimiter (RFC 2046 5.1.1), so a line end, and
 * what follows it, is held back for as long as it could be one.
 */
#include "protocol/mail/mime.h"

#include "protocol/worker.h"

enum { MAX_DEPTH = 16, MAX_BOUNDARY = 250, MAX_HEADER = 32 * 1024, DASHES = 2, MAX_LINE_END = 2 };
enum { MAX_SECTIONS = 100 };

enum step { IN_HEADERS, IN_BODY, IN_CANDIDATE, AFTER_BOUNDARY };

struct part {
	struct transfer transfer;
	bool is_file;
	bool is_message;   /* its body is another message */
	bool is_multipart; /* its boundary is on the stack */
	bool is_not_text;
	bool is_observed;    /* as text */
	bool awaits_message; /* if a header comes next, this part gives way to the message that it begins */
};

struct mime {
	struct message *message;
	struct file *file;
	struct mime_observer *observer;
	bool is_form;
	uint8_t step;

	struct kept header;
	uint32_t line_at; /* where the header's last line begins */
	bool skips_line;
	struct part part;
	struct kept name; /* of that part */

	struct kept boundaries; /* each with its two dashes */
	uint16_t boundary_at[MAX_DEPTH + 1];
	uint8_t depth;

	uint32_t candidates; /* bits of the boundaries that `held` agrees with so far */
	uint16_t held_len, line_end_len;
	uint8_t closing_dashes;
	uint8_t held[MAX_LINE_END + DASHES + MAX_BOUNDARY];
};

/* `key` is "name" or "name*0". Another star marks a value with escapes (RFC 2231 4). */
static bool find_parameter(struct span header, uint8_t *key, uint8_t *key_end, struct span *value)
{
	const size_t len = (size_t)(key_end - key);
	*key_end = '*';
	return text_parameter(header, (struct span){ key, len }, value) ||
	       text_parameter(header, (struct span){ key, len + 1 }, value);
}

/* Adds a parameter's value to `kept`, joined if it comes in sections (RFC 2231 3). False if there is none. */
static bool keep_parameter(struct parse *parse, struct span header, struct span name, struct kept *kept)
{
	uint8_t key[sizeof "filename*100*"], *name_end = put_span(key, name);
	struct span value;
	unsigned section = 0;

	if (find_parameter(header, key, name_end, &value))
		return kept_append(parse, kept, value, ARENA_LARGEST);
	for (; find_parameter(header, key, put_decimal(name_end + 1, section), &value); section++) {
		if (section == MAX_SECTIONS) {
			parse_meet_limit(parse, LIMIT_mime);
			break;
		}
		if (!kept_append(parse, kept, value, ARENA_LARGEST))
			return false;
	}
	return section;
}

static bool push_boundary(struct parse *parse, struct mime *mime, struct span content_type)
{
	struct kept *boundaries = &mime->boundaries;
	const size_t start = boundaries->len = mime->boundary_at[mime->depth];
	if (!span_starts_nocase(content_type, SPAN("multipart/")) ||
	    !kept_append(parse, boundaries, SPAN("--"), ARENA_LARGEST) ||
	    !keep_parameter(parse, content_type, SPAN("boundary"), boundaries))
		return false;
	if (mime->observer)
		mime->observer->has_long_boundary |= boundaries->len - start > DASHES + MAX_BOUNDARY;
	if (mime->depth == MAX_DEPTH || boundaries->len - start > DASHES + MAX_BOUNDARY) {
		parse_meet_limit(parse, LIMIT_mime);
		return false;
	}
	mime->boundary_at[++mime->depth] = (uint16_t)boundaries->len;
	return true;
}

static void write_decoded(struct parse *parse, struct mime *mime, struct span bytes)
{
	if (mime->part.is_file)
		file_write(parse, mime->message, mime->file, bytes);
	if (mime->observer && mime->part.is_observed && bytes.len)
		mime->observer->text(parse, mime->observer, bytes);
}

static void write_part(struct parse *parse, struct mime *mime, struct span bytes)
{
	if (!mime->part.is_file && !mime->part.is_observed)
		return;
	if (mime->part.transfer.encoding == TRANSFER_PLAIN) {
		write_decoded(parse, mime, bytes);
		return;
	}
	if (mime->observer && mime->observer->encoded)
		mime->observer->encoded(mime->observer, mime->part.transfer.encoding, bytes);
	while (bytes.len) {
		uint8_t room[TRANSFER_ROOM];
		struct builder out = { room, 0 };
		transfer_decode(&mime->part.transfer, text_take(&bytes, MAX_TRANSFER_PIECE), &out);
		write_decoded(parse, mime, builder_span(&out));
	}
}

static void end_part(struct parse *parse, struct mime *mime)
{
	uint8_t room[sizeof mime->part.transfer.held];
	struct builder out = { room, 0 };
	transfer_flush(&mime->part.transfer, &out);
	write_decoded(parse, mime, builder_span(&out));
	file_close(parse, mime->message, mime->file);
	if (mime->observer && mime->part.is_observed)
		mime->observer->text(parse, mime->observer, (struct span){ 0 });
	if (mime->observer && mime->observer->encoded)
		mime->observer->encoded(mime->observer, TRANSFER_PLAIN, SPAN("\n"));
	mime->part.is_file = mime->part.is_observed = false;
}

static void begin_headers(struct mime *mime)
{
	mime->part = (struct part){ 0 };
	mime->file->name.len = mime->name.len = 0;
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
	part->is_file = !part->is_multipart && (mime->name.len || is_attached);
	mime->file->name = kept_span(&mime->name);
	part->is_observed = mime->observer && mime->observer->text && !part->is_multipart &&
			    !part->is_not_text && !mime->name.len;
	if (mime->observer && part->is_file && mime->name.len)
		mime->observer->attachment(parse, mime->observer, mime->file->name);
	if (part->is_file && mime->name.len)
		file_open(parse, mime->message, mime->file);
	begin_candidate(mime);
}

static void name_part(struct parse *parse, struct mime *mime, struct span header, struct span parameter)
{
	struct kept name = { 0 },
		    *unused = keep_parameter(parse, header, parameter, &name) ? &mime->name : &name;
	kept_clear(parse, unused);
	if (name.data)
		mime->name = name;
}

static void read_header(struct parse *parse, struct mime *mime, struct span value)
{
	struct part *part = &mime->part;
	struct span header = text_trim(span_take_until(&value, ':'));

	value = text_trim(value);
	if (span_equal_nocase(header, SPAN("content-disposition"))) {
		name_part(parse, mime, value, SPAN("filename"));
	} else if (mime->is_form) {
		return; /* web servers neither nest nor decode parts (RFC 7578 4.7) */
	} else if (span_equal_nocase(header, SPAN("content-transfer-encoding"))) {
		part->transfer.encoding = transfer_encoding_named(value);
	} else if (span_equal_nocase(header, SPAN("content-type"))) {
		part->is_multipart = part->is_multipart || push_boundary(parse, mime, value);
		part->is_message = span_starts_nocase(value, SPAN("message/rfc822"));
		part->is_not_text = !span_starts_nocase(value, SPAN("text/"));
		if (!mime->name.len)
			name_part(parse, mime, value, SPAN("name"));
	}
}

/* The others, such as a list of recipients, may be of any length. */
static bool is_needed(struct span header)
{
	return span_starts_nocase(text_trim_front(header), SPAN("content-"));
}

/* Returns whether the line is whole, or as long as one is kept. */
static bool keep_header_line(struct parse *parse, struct mime *mime, struct span *bytes)
{
	if (mime->skips_line) {
		mime->skips_line = !text_ends_with(text_take_line(bytes), '\n');
		return false;
	}
	const size_t room = MAX_HEADER - (mime->header.len - mime->line_at);
	const struct span piece = text_take(bytes, min_u64(text_find(*bytes, '\n') + 1, room));
	if (kept_append(parse, &mime->header, piece, 2 * (size_t)MAX_HEADER))
		return piece.len == room || text_ends_with(piece, '\n');
	mime->header.len = mime->line_at;
	mime->skips_line = !text_ends_with(piece, '\n');
	return false;
}

static void fold_header(struct parse *parse, struct mime *mime, struct span previous)
{
	if (is_needed(previous) && mime->header.len > MAX_HEADER)
		parse_meet_limit(parse, LIMIT_mime);
	else if (is_needed(previous))
		mime->line_at = mime->header.len;
	mime->header.len = mime->line_at;
}

/* A header is read once the line after it shows that it is not folded. */
static void read_header_line(struct parse *parse, struct mime *mime, struct span *bytes)
{
	if (!keep_header_line(parse, mime, bytes))
		return;

	struct span line = kept_span(&mime->header);
	struct span previous = text_take(&line, mime->line_at);
	const bool is_blank = !text_without_line_end(line).len, is_cut = !text_ends_with(line, '\n');
	/* Some senders do not indent a parameter that they fold, and mail readers take it all the same. */
	const bool is_parameter = text_ends_with(text_trim_back(previous), ';') && text_has(line, '=') &&
				  !text_has(line, ':') && !span_starts(line, SPAN("--")) && !mime->is_form;

	if (!is_blank && previous.len && (text_is_space(*line.data) || is_parameter)) {
		fold_header(parse, mime, previous);
		mime->skips_line = is_cut;
		return;
	}
	read_header(parse, mime, previous);
	if (text_has(line, ':') && !span_starts(line, SPAN("--"))) {
		if (is_cut && is_needed(line))
			parse_meet_limit(parse, LIMIT_mime);
		mime->skips_line = is_cut;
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

void mime_observe(struct mime *mime, struct mime_observer *observer)
{
	mime->observer = observer;
}

void mime_finish(struct parse *parse, struct mime *mime)
{
	if (mime->observer)
		mime->observer->is_unclosed = mime->depth;
	if (mime->step == IN_CANDIDATE)
		write_part(parse, mime, (struct span){ mime->held, mime->held_len });
	end_part(parse, mime);
}

void mime_destroy(struct parse *parse, struct mime *mime)
{
	mime->file->name.len = 0;
	kept_clear(parse, &mime->name);
	kept_clear(parse, &mime->header);
	kept_clear(parse, &mime->boundaries);
	arena_free(parse->arena, mime);
}
