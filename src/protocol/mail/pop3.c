/*
 * POP3 (RFC 1939), with STLS (RFC 2595). A line from the server that is no status line begins a multi-line
 * answer, which is read as a mail; a listing has no files. So mail is found without seeing the commands.
 */
#include "protocol/mail/mail.h"

enum { POP3_PORT = 110 };

struct pop3 {
	struct line_reader lines[2];
	struct mail *mail;
	uint32_t unanswered;
	uint32_t tls_turn; /* how many answers are due up to that to STLS; 0 if it was not sent */
	uint8_t dotted;
	bool in_answer;
};

static const struct field fields[] = { FILE_FIELD_ROWS(ON_TO_CLIENT) };

static void read_command(struct pop3 *pop3, struct span line)
{
	pop3->unanswered++;
	if (!pop3->tls_turn && span_equal_nocase(command_split(line).word, SPAN("STLS")))
		pop3->tls_turn = pop3->unanswered;
}

static void read_server_line(struct parse *parse, struct pop3 *pop3, struct span line)
{
	static const char *const statuses[] = { "+OK", "-ERR", "+ ", NULL };

	if (text_probe(line, statuses) == PROBE_YES || span_equal(line, SPAN("+"))) {
		pop3->unanswered -= pop3->unanswered > 0;
		if (pop3->tls_turn && !--pop3->tls_turn)
			parse->hand_over = span_starts(line, SPAN("+OK"));
	} else if (!span_equal(line, SPAN("."))) {
		pop3->in_answer = true;
		pop3->mail = mail_begin(parse);
		mail_write(parse, pop3->mail, line);
		mail_write(parse, pop3->mail, SPAN("\r\n"));
	}
}

static size_t pop3_parse(struct parse *parse, struct span bytes)
{
	struct pop3 *pop3 = parse->state;
	struct span input = bytes, line;

	while (input.len && !parse->hand_over) {
		if (parse->direction == TO_CLIENT && pop3->in_answer) {
			pop3->in_answer = !mail_write_dotted(parse, pop3->mail, &pop3->dotted, &input);
			if (!pop3->in_answer)
				mail_end(parse, &pop3->mail);
		} else if (line_read(parse, &pop3->lines[parse->direction], &input, &line)) {
			if (parse->direction == TO_SERVER)
				read_command(pop3, line);
			else
				read_server_line(parse, pop3, line);
		}
	}
	return bytes.len - input.len;
}

static void pop3_gap(struct parse *parse, uint64_t len)
{
	line_reset(parse, &((struct pop3 *)parse->state)->lines[parse->direction]);
}

static void pop3_finish(struct parse *parse)
{
	struct pop3 *pop3 = parse->state;
	mail_end(parse, &pop3->mail);
	line_reset(parse, &pop3->lines[TO_SERVER]);
	line_reset(parse, &pop3->lines[TO_CLIENT]);
}

static enum probe pop3_probe(const struct parse *parse, struct span bytes)
{
	static const char *const greetings[] = { "+OK", NULL };
	static const char *const commands[] = { "USER ", "CAPA", "APOP ", "AUTH", "STLS",
						"RETR ", "STAT", "LIST",  NULL };

	if (parse->direction == TO_CLIENT)
		return text_probe(bytes, greetings);
	if (parse->midstream && parse->port[TO_SERVER] == POP3_PORT &&
	    text_probe(bytes, greetings) == PROBE_YES)
		return PROBE_REVERSED;
	return parse->port[TO_CLIENT] == POP3_PORT ? text_probe(bytes, commands) : PROBE_NO;
}

const struct protocol pop3_protocol = {
	.name = "pop3",
	.port = POP3_PORT,
	.rule_names = "pop3",
	.transports = ON_TCP,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.state_size = sizeof(struct pop3),
	.probe = pop3_probe,
	.parse = pop3_parse,
	.gap = pop3_gap,
	.finish = pop3_finish,
};
