/* SMTP (RFC 5321), with BDAT (RFC 3030) and STARTTLS (RFC 3207). */
#include "protocol/events.h"
#include "protocol/mail/envelope.h"

enum { REPLY_READY = 220, REPLY_SEND_DATA = 354, REPLY_FAILURES = 400, REPLY_CLOSING = 421 };
enum { CODE_LEN = 3, SMTP_PORT = 25 };
/* 4 KiB with its line end. A longer line raises an event, and rules still see all of it. */
enum { MAX_USUAL_LINE = 4094 };

/* DATA is taken as accepted until a reply says otherwise, since replies may not be seen at all. */
enum step { IN_COMMANDS, BEFORE_DATA, IN_DATA };

struct smtp {
	struct envelope envelope;
	struct line_reader lines[2];
	uint64_t unanswered; /* commands and mails */
	uint64_t chunk_left;
	uint64_t last_bytes; /* of the mail */
	uint8_t step, dotted;
	bool may_be_in_data; /* its dot had a bare line feed beside it, and the server has not answered */
	bool is_last_chunk;
	bool has_replied, asked_for_tls;
	bool awaits_tls, awaits_data; /* the last command was STARTTLS, or DATA */
	bool has_gap;
};

/* Reports them on the open transaction, if they are the client's. */
static void report(struct parse *parse, struct smtp *smtp, uint64_t events)
{
	if (!events || !parse_wants_events(parse, SMTP_EVENT))
		return;
	if (parse->direction == TO_SERVER && smtp->envelope.is_open)
		message_events(parse, &smtp->envelope.mail.base, events);
	else
		for (; events; events &= events - 1)
			parse_event(parse, __builtin_ctzll(events));
}

/* Whether each reply can be counted against its command. */
static bool is_in_step(const struct parse *parse, const struct smtp *smtp)
{
	return !parse->midstream && !smtp->has_gap && smtp->has_replied;
}

static void count_chunk(struct parse *parse, struct smtp *smtp, uint64_t len)
{
	smtp->chunk_left -= len;
	if (!smtp->chunk_left && smtp->is_last_chunk)
		envelope_close(parse, &smtp->envelope, true);
}

static void begin_chunk(struct parse *parse, struct smtp *smtp, struct span argument)
{
	uint64_t len;
	if (!text_take_number(&argument, &len)) {
		report(parse, smtp, BIT(EVENT_UNPARSABLE_CONTENT));
		return;
	}
	smtp->chunk_left = len;
	smtp->is_last_chunk = span_equal_nocase(text_trim(argument), SPAN("LAST"));
	envelope_begin_data(parse, &smtp->envelope);
	count_chunk(parse, smtp, 0);
}

static void read_command(struct parse *parse, struct smtp *smtp, struct span line)
{
	static const char *const between_mails[] = { "MAIL", "RCPT", "DATA", "RSET", "NOOP", "QUIT", NULL };
	struct command command = command_split(line);

	if (smtp->may_be_in_data && command.word.len && !text_is_one_of(command.word, between_mails)) {
		parse_meet_limit(parse, LIMIT_smtp_data_end);
		smtp->may_be_in_data = false;
	}
	command_announce(parse, SMTP_COMMAND, command);
	if (smtp->envelope.has_data && span_equal_nocase(command.word, SPAN("DATA")))
		envelope_close(parse, &smtp->envelope, false);

	uint64_t events = envelope_take_command(parse, &smtp->envelope, command);

	if (line.len > MAX_USUAL_LINE)
		events |= BIT(EVENT_TRUNCATED_LINE) | BIT(EVENT_MAX_COMMAND_LINE_LEN_EXCEEDED);
	if (smtp->awaits_tls && smtp->unanswered && is_in_step(parse, smtp))
		events |= BIT(EVENT_INVALID_PIPELINED_SEQUENCE);
	report(parse, smtp, events);
	smtp->unanswered++;
	smtp->awaits_tls = span_equal_nocase(command.word, SPAN("STARTTLS"));
	smtp->awaits_data = span_equal_nocase(command.word, SPAN("DATA"));
	smtp->asked_for_tls |= smtp->awaits_tls;
	if (smtp->awaits_data)
		smtp->step = BEFORE_DATA;
	else if (span_equal_nocase(command.word, SPAN("BDAT")))
		begin_chunk(parse, smtp, command.argument);
}

static uint64_t check_reply(const struct parse *parse, struct smtp *smtp, struct span line)
{
	const unsigned code = command_reply_code(line);
	const uint64_t events = line.len > MAX_USUAL_LINE
					? BIT(EVENT_TRUNCATED_LINE) | BIT(EVENT_MAX_REPLY_LINE_LEN_EXCEEDED)
					: 0;

	if (!command_reply_code(span_part(line, 0, CODE_LEN)))
		return events | BIT(EVENT_INVALID_REPLY);
	if (!code || parse->midstream || smtp->has_gap)
		return events;
	if (!smtp->has_replied && code == REPLY_READY)
		return events;
	if (!smtp->unanswered)
		return events | (!smtp->has_replied ? BIT(EVENT_INVALID_REPLY)
				 : code != REPLY_CLOSING && parse_sees_both_sides(parse)
					 ? BIT(EVENT_UNABLE_TO_MATCH_REPLY_WITH_REQUEST)
					 : 0);
	if (!--smtp->unanswered && code >= REPLY_FAILURES && (smtp->awaits_tls || smtp->awaits_data))
		return events | BIT(smtp->awaits_tls ? EVENT_TLS_REJECTED : EVENT_DATA_COMMAND_REJECTED);
	return smtp->has_replied ? events : events | BIT(EVENT_NO_SERVER_WELCOME_MESSAGE);
}

/* No other command is answered with 220 or 354, so pipelined replies need no matching. */
static void read_reply(struct parse *parse, struct smtp *smtp, struct span line)
{
	unsigned code = command_reply_code(line);
	report(parse, smtp, check_reply(parse, smtp, line));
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
	const bool has_ended = mail_write_dotted(parse, &smtp->envelope.mail, &smtp->dotted, input);

	taken.len -= input->len;
	for (size_t i = taken.len - min_u64(taken.len, END_LEN); i < taken.len; i++)
		smtp->last_bytes = (smtp->last_bytes << 8 | taken.data[i]) & (BIT(8 * END_LEN) - 1);
	if (!has_ended)
		return;
	envelope_close(parse, &smtp->envelope, true);
	smtp->unanswered++;
	smtp->awaits_data = false;
	smtp->step = IN_COMMANDS;
	smtp->may_be_in_data = smtp->last_bytes != proper_end;
}

static void read_client(struct parse *parse, struct smtp *smtp, struct span *input)
{
	struct span line;
	if (smtp->chunk_left) {
		struct span piece = text_take(input, smtp->chunk_left);
		mail_write(parse, &smtp->envelope.mail, piece);
		count_chunk(parse, smtp, piece.len);
	} else if (smtp->step == BEFORE_DATA) {
		envelope_begin_data(parse, &smtp->envelope);
		if (smtp->unanswered && is_in_step(parse, smtp))
			report(parse, smtp, BIT(EVENT_INVALID_PIPELINED_SEQUENCE));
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
	smtp->has_gap = true;
	line_reset(parse, &smtp->lines[parse->direction]);
	if (parse->direction == TO_SERVER && smtp->chunk_left)
		count_chunk(parse, smtp, min_u64(len, smtp->chunk_left));
}

static void smtp_finish(struct parse *parse)
{
	struct smtp *smtp = parse->state;
	envelope_close(parse, &smtp->envelope, false);
	kept_clear(parse, &smtp->envelope.helo);
	line_reset(parse, &smtp->lines[TO_SERVER]);
	line_reset(parse, &smtp->lines[TO_CLIENT]);
}

static enum probe smtp_probe(const struct parse *parse, struct span bytes)
{
	static const char *const starts[] = { "EHLO", "HELO", "LHLO ", "MAIL FROM:", "RCPT TO:", NULL };
	static const struct greeter greeter = { starts, "SMTP", { SMTP_PORT, 587, 2525 } };
	/* Health checks say nothing else. */
	if (parse->direction == TO_SERVER && parse->port[1] == SMTP_PORT &&
	    span_starts_nocase(bytes, SPAN("QUIT")))
		return PROBE_YES;
	return command_probe(parse, bytes, &greeter);
}

#define EVENT_NAME(name) #name,
static const char *const events[] = { SMTP_EVENTS(EVENT_NAME) };

const struct protocol smtp_protocol = {
	.name = "smtp",
	.rule_names = "smtp",
	.transports = ON_TCP,
	.fields = smtp_fields,
	.field_count = SMTP_FIELDS,
	.record = &smtp_record,
	.events = events,
	.event_count = COUNT_OF(events),
	.state_size = sizeof(struct smtp),
	.probe = smtp_probe,
	.parse = smtp_parse,
	.gap = smtp_gap,
	.finish = smtp_finish,
};
