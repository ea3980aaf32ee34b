/* OpenSSL's newer digest calls allocate, which the packet path may not. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "protocol/mail/email.h"

#include <openssl/md5.h>

#include "protocol/events.h"
#include "protocol/mail/headers.h"
#include "protocol/mail/string_list.h"
#include "protocol/worker.h"

#define HEADER_FIELDS FIELD_RANGE(EMAIL_FROM, EMAIL_RECEIVED)

/* Past these, an event is raised (RFC 5322, 2.1.1, and RFC 2045, 6.7). */
enum {
	MAX_LINE = 998,
	MAX_ENCODED_LINE = 76,
	MAX_HEADER_NAME = 75,
	MAX_HEADER_VALUE = 2000,
	MAX_FILE_NAME = 256
};
enum {
	MAX_URL = 2048,
	RECENT_BYTES = 16,
	RECENT_URLS = 64,
	MAX_SAME_HEADERS = 256,
	MAX_LOGGED_HEAD = 32 * 1024
};

struct email {
	struct mime_observer observer;
	struct message *message;
	struct kept head, url; /* the latter is the one being read */
	struct string_list urls, attachments;
	uint64_t events;
	size_t line_len, encoded_line_len; /* so far, without any CR */
	uint8_t recent[RECENT_BYTES];	   /* the text before a URL, which ends in its scheme */
	uint8_t escape_left;		   /* digits that quoted-printable still owes */
	bool in_body, in_url, is_whole, checks;
	MD5_CTX digest;
	uint8_t body_md5[MD5_DIGEST_LENGTH];
};

static bool has_option(const struct parse *parse, enum smtp_option option)
{
	return parse->records.options[parse->service] & BIT(option);
}

/* The scheme that `recent` ends in, with its "://"; empty if it is none of those wanted. */
static struct span scheme_before(const struct parse *parse, const struct email *email)
{
	const size_t end = RECENT_BYTES - strlen("://");

	for (const char *name = parse->settings->smtp_url_schemes; *(name += strspn(name, " ,[]"));) {
		const struct span scheme = { (const uint8_t *)name, strcspn(name, " ,[]") };

		if (scheme.len <= end &&
		    span_equal(scheme, (struct span){ email->recent + end - scheme.len, scheme.len }))
			return (struct span){ email->recent + end - scheme.len, scheme.len + strlen("://") };
		name += scheme.len;
	}
	return (struct span){ 0 };
}

static void end_url(struct parse *parse, struct email *email)
{
	const struct span url = kept_span(&email->url);
	const size_t count = string_list_count(&email->urls);
	bool is_known = !url.len;

	for (size_t i = count - min_u64(count, RECENT_URLS); i < count; i++)
		is_known |= span_equal(url, string_list_at(&email->urls, i));
	if (!is_known && !string_list_add(parse, &email->urls, url) && parse_wants(parse, BIT(EMAIL_URL)))
		parse_over_limit(parse);
	email->url.len = 0;
	email->in_url = false;
}

static void find_urls(struct parse *parse, struct mime_observer *observer, struct span text)
{
	struct email *email = CONTAINER_OF(observer, struct email, observer);

	if (!text.len)
		end_url(parse, email);
	for (size_t i = 0; i < text.len; i++) {
		const uint8_t c = ascii_lower(text.data[i]);

		if (email->in_url && c > ' ' && !strchr("\"'<>]", c)) {
			record_keep(parse, &email->url, (struct span){ &c, 1 }, MAX_URL);
			continue;
		}
		if (email->in_url)
			end_url(parse, email);
		memmove(email->recent, email->recent + 1, RECENT_BYTES - 1);
		email->recent[RECENT_BYTES - 1] = c;
		if (c != '/' ||
		    memcmp(email->recent + RECENT_BYTES - strlen("://"), "://", strlen("://")) != 0)
			continue;

		const struct span scheme = scheme_before(parse, email);

		email->in_url = scheme.len;
		if (parse->settings->smtp_keeps_scheme)
			record_keep(parse, &email->url, scheme, MAX_URL);
	}
}

static void note_attachment(struct parse *parse, struct mime_observer *observer, struct span name)
{
	struct email *email = CONTAINER_OF(observer, struct email, observer);

	string_list_add(parse, &email->attachments, span_part(name, 0, MAX_FILE_NAME - 1));
	if (name.len > MAX_FILE_NAME)
		email->events |= BIT(EVENT_MIME_LONG_FILENAME);
}

static void check_encoding(struct mime_observer *observer, enum transfer_encoding encoding, struct span bytes)
{
	struct email *email = CONTAINER_OF(observer, struct email, observer);

	for (size_t i = 0; i < bytes.len; i++) {
		const uint8_t c = bytes.data[i];

		email->encoded_line_len = c == '\n' ? 0 : email->encoded_line_len + (c != '\r');
		if (email->encoded_line_len > MAX_ENCODED_LINE)
			email->events |= BIT(EVENT_MIME_LONG_ENC_LINE);
		if (text_is_space(c)) {
			email->escape_left = 0;
		} else if (encoding == TRANSFER_BASE64) {
			if (!text_is_letter(c) && !text_is_digit(c) && c != '+' && c != '/' && c != '=')
				email->events |= BIT(EVENT_MIME_INVALID_BASE64);
		} else if (email->escape_left) {
			email->escape_left--;
			email->events |= text_hex(c) < 0 ? BIT(EVENT_MIME_INVALID_QP) : 0;
		} else if (c == '=') {
			email->escape_left = 2;
		}
	}
}

bool email_reads_parts(const struct parse *parse)
{
	return record_is_logged(parse) || parse_wants(parse, BIT(EMAIL_URL)) ||
	       parse_wants_events(parse, SMTP_EVENT);
}

struct email *email_create(struct parse *parse, struct message *message, struct mime *mime)
{
	if (!email_reads_parts(parse) && !parse_wants(parse, HEADER_FIELDS))
		return NULL;

	struct email *email = parse_wants(parse, HEADER_FIELDS | BIT(EMAIL_URL))
				      ? parse_zalloc(parse, sizeof *email)
				      : arena_zalloc(parse->arena, sizeof *email);

	if (!email)
		return NULL;
	email->message = message;
	email->checks = parse_wants_events(parse, SMTP_EVENT);
	email->observer.attachment = note_attachment;
	email->observer.text =
		record_is_logged(parse) || parse_wants(parse, BIT(EMAIL_URL)) ? find_urls : NULL;
	email->observer.encoded = email->checks ? check_encoding : NULL;
	MD5_Init(&email->digest);
	if (mime)
		mime_observe(mime, &email->observer);
	return email;
}

static void end_head(struct parse *parse, struct email *email)
{
	struct span head = kept_span(&email->head), name, value;

	while (email->checks && mail_header_take(&head, &name, &value)) {
		email->events |= name.len > MAX_HEADER_NAME ? BIT(EVENT_MIME_LONG_HEADER_NAME) : 0;
		email->events |= value.len > MAX_HEADER_VALUE ? BIT(EVENT_MIME_LONG_HEADER_VALUE) : 0;
	}
	email->in_body = true;
	message_fields(parse, email->message, HEADER_FIELDS);
}

/* Takes the rest of a line, or as much as has come. Returns whether it ends a blank one. */
static bool count_line(struct email *email, struct span piece)
{
	const bool ends = text_ends_with(piece, '\n');
	const size_t len = email->line_len + text_without_line_end(piece).len;

	email->events |= len > MAX_LINE ? BIT(EVENT_MIME_LONG_LINE) : 0;
	email->line_len = ends ? 0 : len;
	return ends && !len;
}

void email_write(struct parse *parse, struct email *email, struct span bytes)
{
	while (bytes.len && !email->in_body) {
		const struct span piece = text_take_line(&bytes);

		if (!record_keep(parse, &email->head, piece, ARENA_LARGEST) &&
		    parse_wants(parse, HEADER_FIELDS))
			parse_meet_limit(parse, LIMIT_mime);
		if (count_line(email, piece))
			end_head(parse, email);
	}
	if (has_option(parse, SMTP_LOG_MD5))
		MD5_Update(&email->digest, bytes.data, bytes.len);
	while (bytes.len && email->checks)
		count_line(email, text_take_line(&bytes));
}

void email_note_doubled_dot(const struct parse *parse, struct email *email)
{
	if (email->in_body && has_option(parse, SMTP_LOG_MD5))
		MD5_Update(&email->digest, ".", 1);
}

void email_finish(struct parse *parse, struct email *email, bool is_whole)
{
	if (!email->in_body)
		end_head(parse, email);
	email->is_whole = is_whole;
	MD5_Final(email->body_md5, &email->digest);
	email->events |= is_whole && email->observer.is_unclosed ? BIT(EVENT_MIME_MALFORMED_MSG) : 0;
	email->events |= email->observer.has_long_boundary ? BIT(EVENT_MIME_LONG_BOUNDARY) : 0;
	message_fields(parse, email->message,
		       BIT(EMAIL_URL) |
			       message_note_events(parse, email->message, email->checks ? email->events : 0));
}

void email_destroy(struct parse *parse, struct email *email)
{
	kept_clear(parse, &email->head);
	kept_clear(parse, &email->url);
	string_list_clear(parse, &email->urls);
	string_list_clear(parse, &email->attachments);
	arena_free(parse->arena, email);
}

bool email_get(struct parse *parse, const struct email *email, const struct field_request *request,
	       struct span *value)
{
	static const char *const names[] = { "from", "to",	   "cc",       "subject",
					     "date", "message-id", "x-mailer", "received" };
	struct span head = kept_span(&email->head), name;
	unsigned index = 0;

	if (request->field == EMAIL_URL)
		return give_span(string_list_at(&email->urls, request->index), value);
	while (mail_header_take(&head, &name, value)) {
		if (!span_equal_nocase(name, text_of_string(names[request->field - EMAIL_FROM])) ||
		    index++ < request->index)
			continue;
		if (request->index == MAX_SAME_HEADERS) {
			parse_meet_limit(parse, LIMIT_mime);
			return false;
		}

		uint8_t *room = parse_scratch(parse, value->len);

		return room && give_span(mail_header_unfold(*value, room), value);
	}
	return false;
}

void email_describe(const struct email *email, struct record *record)
{
	const struct span parts[] = {
		span_part(kept_span(&email->head), 0, MAX_LOGGED_HEAD),
		{ email->body_md5, email->is_whole ? sizeof email->body_md5 : 0 },
	};

	record_open(record, "email");
	record_string(record, "status",
		      email->is_whole  ? "PARSE_DONE"
		      : email->in_body ? "BODY_STARTED"
				       : "HEADER_READY");
	record_defer(record, mail_headers_write, parts, COUNT_OF(parts));
	string_list_describe(&email->attachments, "attachment[]", record);
	/* Suricata lists the last first. */
	for (size_t i = min_u64(string_list_count(&email->urls), MAX_LOGGED_STRINGS); i--;)
		record_text(record, "url[]", string_list_at(&email->urls, i));
	record_close(record);
}
