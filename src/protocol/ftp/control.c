/* FTP's control connection (RFC 959), with EPRT and EPSV (RFC 2428) and AUTH TLS (RFC 4217). */
#include "protocol/command.h"
#include "protocol/ftp/expect.h"

enum { FTP_COMMAND, FTP_COMMAND_DATA };
enum { REPLY_PASSIVE = 227, REPLY_EXTENDED_PASSIVE = 229, REPLY_SECURED = 234 };
enum { HOST_PORT_NUMBERS = 6, EXTENDED_FIELDS_BEFORE_PORT = 3 };

struct ftp {
	struct line_reader lines[2];
	struct listener data;
	bool asked_for_tls;
};

static const struct field fields[] = {
	[FTP_COMMAND] = { "ftp.command", .directions = ON_TO_SERVER, .help = "a command's first word" },
	[FTP_COMMAND_DATA] = { "ftp.command_data", .directions = ON_TO_SERVER,
			       .help = "the rest of its line" },
};

/* "192,0,2,1,4,1" gives 1025. The address is ignored, since NAT may have left it wrong. */
static uint16_t plain_port(struct span text)
{
	uint16_t port = 0;
	for (unsigned i = 0; i < HOST_PORT_NUMBERS; i++) {
		uint64_t number;
		while (text.len && !text_is_digit(*text.data))
			span_take(&text, 1);
		if (!text_take_number(&text, &number))
			return 0;
		port = (uint16_t)(port << 8 | (uint8_t)number);
	}
	return port;
}

/* "|1|192.0.2.1|1025|" gives 1025. The first character is the delimiter. */
static uint16_t extended_port(struct span text)
{
	uint8_t delimiter = text.len ? *text.data : 0;
	uint64_t port;
	for (unsigned i = 0; i < EXTENDED_FIELDS_BEFORE_PORT; i++)
		span_take_until(&text, delimiter);
	return text_take_number(&text, &port) && port <= UINT16_MAX ? (uint16_t)port : 0;
}

/* The port is expected at once, because a client may send its data before the command that names it. */
static void expect_port(struct parse *parse, struct ftp *ftp, uint16_t port)
{
	if (!port)
		return;
	ftp->data = (struct listener){ parse->direction, port };
	expect_put(parse, ftp->data, &(struct expectation){ TRANSFER_UNKNOWN });
}

static enum transfer_kind kind_of(struct span word)
{
	static const char *const stores[] = { "STOR", "STOU", "APPE", NULL };
	static const char *const listings[] = { "LIST", "NLST", "MLSD", NULL };

	if (span_equal_nocase(word, SPAN("RETR")))
		return TRANSFER_RETRIEVE;
	if (text_is_one_of(word, stores))
		return TRANSFER_STORE;
	return text_is_one_of(word, listings) ? TRANSFER_LISTING : TRANSFER_UNKNOWN;
}

static void read_command(struct parse *parse, struct ftp *ftp, struct span line)
{
	struct command command = command_split(line);
	enum transfer_kind kind = kind_of(command.word);

	command_announce(parse, FTP_COMMAND, command);
	if (kind != TRANSFER_UNKNOWN && ftp->data.port) {
		struct expectation named = { kind, (uint16_t)min_u64(command.argument.len, MAX_PATH_LEN) };
		if (named.name_len < command.argument.len && kind != TRANSFER_LISTING)
			parse_over_limit(parse);
		memcpy(named.name, command.argument.data, named.name_len);
		expect_put(parse, ftp->data, &named);
	} else if (span_equal_nocase(command.word, SPAN("PORT"))) {
		expect_port(parse, ftp, plain_port(command.argument));
	} else if (span_equal_nocase(command.word, SPAN("EPRT"))) {
		expect_port(parse, ftp, extended_port(command.argument));
	} else if (span_equal_nocase(command.word, SPAN("AUTH"))) {
		ftp->asked_for_tls = true;
	}
}

static void read_reply(struct parse *parse, struct ftp *ftp, struct span line)
{
	unsigned code = command_reply_code(line);
	text_take_word(&line);
	if (code == REPLY_PASSIVE) {
		expect_port(parse, ftp, plain_port(line));
	} else if (code == REPLY_EXTENDED_PASSIVE) {
		span_take_until(&line, '(');
		expect_port(parse, ftp, extended_port(line));
	} else if (code == REPLY_SECURED) {
		parse->hand_over = ftp->asked_for_tls;
	}
}

static size_t ftp_parse(struct parse *parse, struct span bytes)
{
	struct ftp *ftp = parse->state;
	struct span input = bytes, line;

	while (input.len && !parse->hand_over)
		if (line_read(parse, &ftp->lines[parse->direction], &input, &line))
			(parse->direction == TO_SERVER ? read_command : read_reply)(parse, ftp, line);
	return bytes.len - input.len;
}

static void ftp_gap(struct parse *parse, uint64_t len)
{
	line_reset(parse, &((struct ftp *)parse->state)->lines[parse->direction]);
}

static void ftp_finish(struct parse *parse)
{
	struct ftp *ftp = parse->state;
	line_reset(parse, &ftp->lines[TO_SERVER]);
	line_reset(parse, &ftp->lines[TO_CLIENT]);
}

static enum probe ftp_probe(const struct parse *parse, struct span bytes)
{
	static const char *const starts[] = { "USER ",	"FEAT",	  "SYST\r", "AUTH TLS", "AUTH SSL", "PORT ",
					      "PASV\r", "EPSV\r", "EPRT ",  "OPTS ",	NULL };
	static const struct greeter greeter = { starts, "FTP", { 21 } };
	return command_probe(parse, bytes, &greeter);
}

const struct protocol ftp_protocol = {
	.name = "ftp",
	.rule_names = "ftp",
	.transports = ON_TCP,
	.has_urgent_data = true,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.state_size = sizeof(struct ftp),
	.probe = ftp_probe,
	.parse = ftp_parse,
	.gap = ftp_gap,
	.finish = ftp_finish,
};
