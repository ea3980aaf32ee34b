#include "protocol/mail/envelope.h"

#include "protocol/events.h"
#include "protocol/mail/email.h"

static bool get(struct parse *parse, struct message *message, const struct field_request *request,
		struct span *value)
{
	const struct envelope *envelope = CONTAINER_OF(message, struct envelope, mail.base);

	switch (request->field) {
	case SMTP_HELO:
		return text_give(kept_span(&envelope->helo), value);
	case SMTP_MAIL_FROM:
		return text_give(kept_span(&envelope->sender), value);
	case SMTP_RCPT_TO:
		return give_span(string_list_at(&envelope->recipients, request->index), value);
	case SMTP_EVENT:
		return event_field_get(parse, message, value);
	default:
		if (request->field < FILE_FIELDS)
			return file_get(parse, &envelope->mail.file, request->field, value);
		return envelope->mail.email && email_get(parse, envelope->mail.email, request, value);
	}
}

static void envelope_open(struct parse *parse, struct envelope *envelope)
{
	if (!envelope->is_open)
		message_begin(parse, &envelope->mail.base, TO_SERVER, get);
	envelope->is_open = true;
}

static void keep(struct parse *parse, struct envelope *envelope, enum smtp_field field, struct span value)
{
	struct kept *kept = field == SMTP_HELO ? &envelope->helo : &envelope->sender;

	kept->len = 0;
	if (!record_keep(parse, kept, value, ARENA_LARGEST) && parse_wants(parse, BIT(field)))
		parse_over_limit(parse);
	message_fields(parse, &envelope->mail.base,
		       BIT(field) | (~envelope->mail.base.ready & BIT(SMTP_HELO)));
}

/* What follows `FROM:` or `TO:`, without the parameters. It has no data if the word is missing. */
static struct span path_after(struct span argument, struct span word)
{
	if (!span_equal_nocase(text_trim(span_take_until(&argument, ':')), word))
		return (struct span){ 0 };
	argument = text_trim_front(argument);
	return span_starts(argument, SPAN("<")) ? text_take(&argument, text_find(argument, '>') + 1)
						: text_take_word(&argument);
}

uint64_t envelope_take_command(struct parse *parse, struct envelope *envelope, struct command command)
{
	static const char *const greetings[] = { "HELO", "EHLO", "LHLO", NULL };
	const bool is_sender = span_equal_nocase(command.word, SPAN("MAIL"));
	const bool is_recipient = span_equal_nocase(command.word, SPAN("RCPT"));
	const bool is_greeting = text_is_one_of(command.word, greetings);
	const bool is_repeat = is_sender ? envelope->sender.len : is_greeting && envelope->helo.len;
	const bool is_abandoned = is_sender && (envelope->has_data || envelope->sender.len);
	const struct span path = path_after(command.argument, is_sender ? SPAN("FROM") : SPAN("TO"));

	if (is_abandoned)
		envelope_close(parse, envelope, false);
	envelope_open(parse, envelope);
	if ((is_sender || is_recipient) && !path.len)
		return BIT(EVENT_UNPARSABLE_CONTENT);
	if (is_greeting)
		keep(parse, envelope, SMTP_HELO, text_trim(command.argument));
	else if (is_sender)
		keep(parse, envelope, SMTP_MAIL_FROM, path);
	else if (is_recipient && !string_list_add(parse, &envelope->recipients, path) &&
		 parse_wants(parse, BIT(SMTP_RCPT_TO)))
		parse_over_limit(parse);
	else if (span_equal_nocase(command.word, SPAN("RSET")))
		envelope_close(parse, envelope, false);
	return is_repeat ? BIT(EVENT_DUPLICATE_FIELDS) : 0;
}

static void announce_recipients(struct parse *parse, struct envelope *envelope)
{
	if (string_list_count(&envelope->recipients) && !envelope->has_data)
		message_fields(parse, &envelope->mail.base, BIT(SMTP_RCPT_TO));
}

void envelope_begin_data(struct parse *parse, struct envelope *envelope)
{
	struct mail *mail = &envelope->mail;

	if (envelope->has_data)
		return;
	envelope_open(parse, envelope);
	announce_recipients(parse, envelope);
	envelope->has_data = true;
	mail->file.is_hidden = parse_files_are_for_trial(parse, 0) && !email_reads_parts(parse);
	if (parse_wants_files(parse) || email_reads_parts(parse))
		mail->mime = mime_create_mail(parse, &mail->base, &mail->file);
	mail->email = email_create(parse, &mail->base, mail->mime);
}

void envelope_close(struct parse *parse, struct envelope *envelope, bool is_whole)
{
	struct mail *mail = &envelope->mail;

	if (!envelope->is_open)
		return;
	announce_recipients(parse, envelope);
	if (mail->mime)
		mime_finish(parse, mail->mime);
	if (mail->email)
		email_finish(parse, mail->email, is_whole);
	if (is_whole)
		file_note_end(parse, &mail->base, &mail->file);
	message_end(parse, &mail->base);
	record_log(parse, &mail->base);
	if (mail->mime)
		mime_destroy(parse, mail->mime);
	if (mail->email)
		email_destroy(parse, mail->email);
	kept_clear(parse, &envelope->sender);
	string_list_clear(parse, &envelope->recipients);
	*envelope = (struct envelope){ .helo = envelope->helo, .tx_id = envelope->tx_id + 1 };
}

/* A command that is offered alone is part of the open transaction too. */
static void describe(struct parse *parse, struct message *message, struct record *record)
{
	const struct envelope *envelope = parse->state;

	record->tx_id = envelope->tx_id;
	record_open(record, "smtp");
	record_text(record, "helo", kept_span(&envelope->helo));
	record_text(record, "mail_from", kept_span(&envelope->sender));
	string_list_describe(&envelope->recipients, "rcpt_to[]", record);
	record_close(record);
	if (envelope->mail.email)
		email_describe(envelope->mail.email, record);
}

#define SENT(name, kind_of, text)                                                                            \
	{                                                                                                    \
		name, .kind = (kind_of), .directions = ON_TO_SERVER, .help = (text)                          \
	}

/* A header is a list even where one is allowed, since mail readers differ over which of two they show. */
const struct field smtp_fields[SMTP_FIELDS] = {
	FILE_FIELD_ROWS(ON_TO_SERVER),
	[SMTP_COMMAND] = SENT("smtp.command", FIELD_TEXT, "a command's first word"),
	[SMTP_COMMAND_DATA] = SENT("smtp.command_data", FIELD_TEXT, "the rest of a command's line"),
	[SMTP_HELO] = SENT("smtp.helo", FIELD_TEXT, "the name that the client greets with"),
	[SMTP_MAIL_FROM] = SENT("smtp.mail_from", FIELD_TEXT, "the envelope's sender"),
	[SMTP_RCPT_TO] = SENT("smtp.rcpt_to", FIELD_LIST, "each recipient, once all are named"),
	[EMAIL_FROM] = SENT("email.from", FIELD_LIST, "each From header"),
	[EMAIL_TO] = SENT("email.to", FIELD_LIST, "each To header"),
	[EMAIL_CC] = SENT("email.cc", FIELD_LIST, "each Cc header"),
	[EMAIL_SUBJECT] = SENT("email.subject", FIELD_LIST, "each Subject header"),
	[EMAIL_DATE] = SENT("email.date", FIELD_LIST, "each Date header"),
	[EMAIL_MESSAGE_ID] = SENT("email.message_id", FIELD_LIST, "each Message-Id header"),
	[EMAIL_MAILER] = SENT("email.x_mailer", FIELD_LIST, "each X-Mailer header"),
	[EMAIL_RECEIVED] = SENT("email.received", FIELD_LIST, "each Received header"),
	[EMAIL_URL] = SENT("email.url", FIELD_LIST,
			   "each link in the text, in small letters; see `smtp.url-schemes`"),
	[SMTP_EVENT] = EVENT_FIELD_ROW,
};

static const struct record_option options[] = {
	[SMTP_LOG_EXTENDED] = { "extended", "no",
				"also log the Bcc, Message-Id, Subject, X-Mailer and User-Agent headers" },
	[SMTP_LOG_CUSTOM] = { "custom", "", "log these headers instead, such as `subject,received,date`" },
	[SMTP_LOG_MD5] = { "md5", "", "log the MD5 of the `body`, the `subject` or both" },
};

const struct record_type smtp_record = {
	"smtp",
	.help = "each mail, and the commands after the last",
	.describe = describe,
	.options = options,
	.option_count = COUNT_OF(options),
};
