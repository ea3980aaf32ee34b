/* OpenSSL's newer digest calls need a context for each use. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "protocol/mail/headers.h"

#include <openssl/md5.h>

#include "base/json.h"
#include "protocol/mail/fields.h"
#include "protocol/text.h"

enum shape { ONE_VALUE, ADDRESSES, EACH_VALUE };
enum level { ALWAYS, EXTENDED, CUSTOM };

static const struct logged_header {
	const char *name, *key;
	enum level level;
	enum shape shape;
} logged_headers[] = {
	{ "from", "from" },
	{ "to", "to", ALWAYS, ADDRESSES },
	{ "cc", "cc", ALWAYS, ADDRESSES },
	{ "bcc", "bcc", EXTENDED, ADDRESSES },
	{ "message-id", "message_id", EXTENDED },
	{ "subject", "subject", EXTENDED },
	{ "x-mailer", "x_mailer", EXTENDED },
	{ "user-agent", "user_agent", EXTENDED },
	{ "reply-to", "reply_to", CUSTOM, ADDRESSES },
	{ "received", "received", CUSTOM, EACH_VALUE },
	{ "x-originating-ip", "x_originating_ip", CUSTOM },
	{ "in-reply-to", "in_reply_to", CUSTOM },
	{ "references", "references", CUSTOM },
	{ "importance", "importance", CUSTOM },
	{ "priority", "priority", CUSTOM },
	{ "sensitivity", "sensitivity", CUSTOM },
	{ "organization", "organization", CUSTOM },
	{ "content-md5", "content_md5", CUSTOM },
	{ "date", "date", CUSTOM },
};

bool mail_header_take(struct span *head, struct span *name, struct span *value)
{
	struct span line = text_take_line(head);

	if (!line.len)
		return false;
	while (head->len && (head->data[0] == ' ' || head->data[0] == '\t'))
		line.len += text_take_line(head).len;
	*name = text_trim(span_take_until(&line, ':'));
	*value = text_trim(line);
	return true;
}

static bool take_named(struct span *head, const char *wanted, struct span *value)
{
	for (struct span name; mail_header_take(head, &name, value);)
		if (span_equal_nocase(name, text_of_string(wanted)))
			return true;
	return false;
}

static void write_unfolded(struct text *out, const char *key, struct span value)
{
	uint8_t line[MAX_RECORD_TEXT];

	json_put_bytes(out, key, mail_header_unfold(span_part(value, 0, sizeof line), line));
}

/* A comma inside a quoted name parts nothing. */
static void write_addresses(struct text *out, struct span list)
{
	while (list.len) {
		size_t len = 0;

		for (bool is_quoted = false; len < list.len && (is_quoted || list.data[len] != ','); len++)
			is_quoted ^= list.data[len] == '"';
		write_unfolded(out, NULL, text_trim(text_take(&list, len)));
		text_take(&list, 1);
	}
}

static void write_header(struct text *out, const struct logged_header *header, struct span head)
{
	struct span value;

	if (!take_named(&head, header->name, &value))
		return;
	if (header->shape == ONE_VALUE) {
		write_unfolded(out, header->key, value);
		return;
	}
	json_open(out, header->key, '[');
	do {
		if (header->shape == ADDRESSES)
			write_addresses(out, value);
		else
			write_unfolded(out, NULL, value);
	} while (take_named(&head, header->name, &value));
	json_close(out, ']');
}

bool mail_headers_write(struct text *out, const struct span *parts, const struct record_options *options)
{
	const bool is_custom = record_option_is_on(options, SMTP_LOG_CUSTOM);
	const enum level level =
		record_option_is_on(options, SMTP_LOG_EXTENDED) && !is_custom ? EXTENDED : ALWAYS;
	struct span head = parts[0], subject;
	uint8_t digest[MD5_DIGEST_LENGTH];

	for (const struct logged_header *header = logged_headers;
	     header < logged_headers + COUNT_OF(logged_headers); header++)
		if (header->level <= level || (is_custom && record_list_has(options->text[SMTP_LOG_CUSTOM],
									    text_of_string(header->name))))
			write_header(out, header, head);
	if (!record_option_is_on(options, SMTP_LOG_MD5))
		return true;
	if (record_list_has(options->text[SMTP_LOG_MD5], SPAN("subject")) &&
	    take_named(&head, "subject", &subject)) {
		json_key(out, SPAN("subject_md5"));
		as_hex(out, (struct span){ MD5(subject.data, subject.len, digest), sizeof digest });
	}
	if (record_list_has(options->text[SMTP_LOG_MD5], SPAN("body")) && parts[1].len) {
		json_key(out, SPAN("body_md5"));
		as_hex(out, parts[1]);
	}
	return true;
}

struct span mail_header_unfold(struct span value, uint8_t *room)
{
	uint8_t *end = room;

	while (value.len) {
		const struct span line = text_without_line_end(text_take_line(&value));

		end = put_span(end, end > room ? text_trim_front(line) : line);
	}
	return (struct span){ room, end - room };
}
