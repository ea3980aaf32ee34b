/* SMTP (RFC 5321), with BDAT (RFC 3030) and STARTTLS (RFC 3207). */
#include "protocol/mail/mail.h"

enum { SMTP_COMMAND = FILE_FIELDS, SMTP_COMMAND_DATA };
enum { REPLY_READY = 220, REPLY_SEND_DATA = 354, REPLY_FAILURES = 400 };

/* DATA is taken as accepted until a reply says otherwise, since replies may not be seen at all. */
enum step { IN_COMMANDS, BEFORE_DATA, IN_DATA };

struct smtp {
	struct line_reader lines[2];
	struct mail *mail;
	uint64_t chunk_left;
	uint64_t last_bytes; /* of the mail */
	uint8_t step, dotted;
	bool may_be_in_data; /* its dot had a bare line feed beside it, and the server has not answered */
	bool is_last_chunk;
	bool has_replied, asked_for_tls;
};

static const struct field fields[] = {
	FILE_FIELD_ROWS(ON_TO_SERVER),
	[SMTP_COMMAND] = { "smtp.command", .directions = ON_TO_SERVER, .help = "a command's first word" },
	[SMTP_COMMAND_DATA] = { "smtp.command_data", .directions = ON_TO_SERVER,
				.help = "the rest of its line" },
};

static void count_chunk(struct parse *parse, struct smtp *smtp, uint64_t len)
{
	smtp->chunk_left -= len;
	if (!smtp->chunk_left && smtp->is_last_chunk)
		mail_end(parse, &smtp->mail);
}

static void begin_chunk(struct parse *parse, struct smtp *smtp, struct span argument)
{
	uint64_t len;
	if (!text_take_number(&argument, &len))
		return;
	smtp->chunk_left = len;
	smtp->is_last_chunk = span_equal_nocase(text_trim(argument), SPAN("LAST"));
	if (!smtp->mail)
		smtp->mail = mail_begin(parse);
	count_chunk(parse, smtp, 0);
}

static void read_command(struct parse *parse, struct smtp *smtp, struct span line)
{
	static const char *const resets[] = { "MAIL", "RSET", "DATA", NULL };
	static const char *const between_mails[] = { "MAIL", "RCPT", "DATA", "RSET", "NOOP", "QUIT", NULL };
	struct command command = command_split(line);

	if (smtp->may_be_in_data && command.word.len && !text_is_one_of(command.word, between_mails)) {
		parse_meet_limit(parse, LIMIT_smtp_data_end);
		smtp->may_be_in_data = false;
	}
	command_announce(parse, SMTP_COMMAND, command);
	if (text_is_one_of(command.word, resets))
		mail_end(parse, &smtp->mail);
	if (span_equal_nocase(command.word, SPAN("DATA")))
		smtp->step = BEFORE_DATA;
	else if (span_equal_nocase(command.word, SPAN("BDAT")))
		begin_chunk(parse, smtp, command.argument);
	else if (span_equal_nocase(command.word, SPAN("STARTTLS")))
		smtp->asked_for_tls = true;
}

/* No other command is answered with 220 or 354, so pipelined replies need no matching. */
static void read_reply(struct parse *parse, struct smtp *smtp, struct span line)
{
	unsigned code = command_reply_code(line);
	if (code == REPLY_READY && smtp->asked_for_tls && smtp->has_replied)
		parse->hand_over = true;
	else if (code == REPLY_SEND_DATA && smtp->step == IN_COMMANDS)
		smtp->step = BEFORE_DATA;
	else if (code >= REPLY_FAILURES && smtp->step == BEFORE_DATA)
		smtp->step = IN_COMMANDS;
	smtp->has_replied |= code != 0;
	smtp->may_be_in_data &= !code || code == REPLY_SEND_DATA;
}

static void read_data(struct parse *parse, struct smtp *smtp, struct span *input)
{
	enum { END_LEN = 5 };
	const uint64_t proper_end = 0x0d0a2e0d0a; /* RFC 5321 4.1.1.4 */
	struct span taken = *input;
	const bool has_ended = mail_write_dotted(parse, smtp->mail, &smtp->dotted, input);

	taken.len -= input->len;
	for (size_t i = taken.len - min_u64(taken.len, END_LEN); i < taken.len; i++)
		smtp->last_bytes = (smtp->last_bytes << 8 | taken.data[i]) & (BIT(8 * END_LEN) - 1);
	if (!has_ended)
		return;
	mail_end(parse, &smtp->mail);
	smtp->step = IN_COMMANDS;
	smtp->may_be_in_data = smtp->last_bytes != proper_end;
}

static void read_client(struct parse *parse, struct smtp *smtp, struct span *input)
{
	struct span line;
	if (smtp->chunk_left) {
		struct span piece = text_take(input, smtp->chunk_left);
		mail_write(parse, smtp->mail, piece);
		count_chunk(parse, smtp, piece.len);
	} else if (smtp->step == BEFORE_DATA) {
		if (!smtp->mail)
			smtp->mail = mail_begin(parse);
		smtp->step = IN_DATA;
		smtp->last_bytes = '\r' << 8 | '\n';
	} else if (smtp->step == IN_DATA) {
		read_data(parse, smtp, input);
	} else if (line_read(parse, &smtp->lines[TO_SERVER], input, &line)) {
		read_command(parse, smtp, line);
	}
}

static size_t smtp_parse(struct parse *parse, struct span bytes)
{
	struct smtp *smtp = parse->state;
	struct span input = bytes, line;

	while (input.len && !parse->hand_over) {
		if (parse->direction == TO_SERVER)
			read_client(parse, smtp, &input);
		else if (line_read(parse, &smtp->lines[TO_CLIENT], &input, &line))
			read_reply(parse, smtp, line);
	}
	return bytes.len - input.len;
}

static void smtp_gap(struct parse *parse, uint64_t len)
{
	struct smtp *smtp = parse->state;
	line_reset(parse, &smtp->lines[parse->direction]);
	if (parse->direction == TO_SERVER && smtp->chunk_left)
		count_chunk(parse, smtp, min_u64(len, smtp->chunk_left));
}

static void smtp_finish(struct parse *parse)
{
	struct smtp *smtp = parse->state;
	mail_end(parse, &smtp->mail);
	line_reset(parse, &smtp->lines[TO_SERVER]);
	line_reset(parse, &smtp->lines[TO_CLIENT]);
}

static enum probe smtp_probe(const struct parse *parse, struct span bytes)
{
	static const char *const starts[] = { "EHLO", "HELO", "LHLO ", "MAIL FROM:", "RCPT TO:", NULL };
	static const struct greeter greeter = { starts, "SMTP", { 25, 587, 2525 } };
	return command_probe(parse, bytes, &greeter);
}

const struct protocol smtp_protocol = {
	.name = "smtp",
	.rule_names = "smtp",
	.transports = ON_TCP,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.state_size = sizeof(struct smtp),
	.probe = smtp_probe,
	.parse = smtp_parse,
	.gap = smtp_gap,
	.finish = smtp_finish,
};
