/* FTP's control connection (RFC 959), with EPRT and EPSV (RFC 2428) and AUTH TLS (RFC 4217). */
#include <arpa/inet.h>

#include "protocol/command.h"
#include "protocol/ftp/expect.h"
#include "protocol/ftp/transaction.h"

enum { REPLY_PASSIVE = 227, REPLY_EXTENDED_PASSIVE = 229, REPLY_SECURED = 234 };
enum { HOST_PORT_NUMBERS = 6, EXTENDED_FIELDS_BEFORE_PORT = 3 };

struct ftp {
	struct line_reader lines[2];
	struct listener data;
	struct exchange_list waiting;
	bool has_unused_port, asked_for_tls;
};

/* "192,0,2,1,4,1" gives the address above 1025. Only the port is expected, since NAT may have left the
 * address wrong. */
static uint64_t plain_endpoint(struct span text)
{
	uint64_t endpoint = 0;

	for (unsigned i = 0; i < HOST_PORT_NUMBERS; i++) {
		uint64_t number;

		while (text.len && !text_is_digit(*text.data))
			span_take(&text, 1);
		if (!text_take_number(&text, &number))
			return 0;
		endpoint = endpoint << 8 | (uint8_t)number;
	}
	return endpoint;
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

/* The address in "|1|192.0.2.1|1025|", or 0. */
static address_t extended_address(struct span text)
{
	const uint8_t delimiter = text.len ? *text.data : 0;
	char name[INET6_ADDRSTRLEN] = "";
	uint8_t bytes[sizeof(address_t)];

	span_take_until(&text, delimiter);
	span_take_until(&text, delimiter);
	put_span((uint8_t *)name, span_part(span_take_until(&text, delimiter), 0, sizeof name - 1));
	if (inet_pton(AF_INET, name, bytes) > 0)
		return address_load(bytes, 4);
	return inet_pton(AF_INET6, name, bytes) > 0 ? address_load(bytes, 6) : 0;
}

/* The port is expected at once, because a client may send its data before the command that names it. */
static void expect_port(struct parse *parse, struct ftp *ftp, uint16_t port)
{
	if (!port)
		return;
	ftp->has_unused_port = true;
	ftp->data = (struct listener){ parse->direction, port };
	expect_put(parse, ftp->data, &(struct expectation){ TRANSFER_UNKNOWN });
}

/* Returns the events that the command gives. */
static uint64_t name_transfer(struct parse *parse, struct ftp *ftp, enum transfer_kind kind, struct span name)
{
	struct expectation named = { kind, (uint16_t)min_u64(name.len, MAX_PATH_LEN) };
	const bool is_file = kind < TRANSFER_LISTING, had_port = ftp->has_unused_port;

	ftp->has_unused_port = false;
	if (ftp->data.port) {
		if (named.name_len < name.len && is_file)
			parse_over_limit(parse);
		memcpy(named.name, name.data, named.name_len);
		expect_put(parse, ftp->data, &named);
	}
	if (is_file && !name.len && kind != TRANSFER_STORE_UNIQUE)
		return BIT(FTP_FILE_WITHOUT_NAME);
	return is_file && !had_port && parse_sees_both_sides(parse) ? BIT(FTP_FILE_BEFORE_PORT) : 0;
}

static void read_command(struct parse *parse, struct ftp *ftp, struct span text)
{
	static const char *const passive[] = { "PASV", "EPSV", NULL };
	const struct command command = command_split(text);
	const enum transfer_kind kind = transfer_kind_of(command.word);
	struct ftp_line line = { text };
	address_t host = 0;

	if (!command.word.len)
		return;
	if (kind != TRANSFER_UNKNOWN) {
		line.events = name_transfer(parse, ftp, kind, command.argument);
	} else if (span_equal_nocase(command.word, SPAN("PORT"))) {
		const uint64_t endpoint = plain_endpoint(command.argument);

		line = (struct ftp_line){ text, .port = (uint16_t)endpoint, .mode = FTP_ACTIVE };
		host = endpoint ? ADDRESS_V4_BASE | endpoint >> 16 : 0;
	} else if (span_equal_nocase(command.word, SPAN("EPRT"))) {
		line = (struct ftp_line){ text, .port = extended_port(command.argument), .mode = FTP_ACTIVE };
		host = extended_address(command.argument);
	} else if (text_is_one_of(command.word, passive)) {
		line.mode = FTP_PASSIVE;
	} else if (span_equal_nocase(command.word, SPAN("AUTH"))) {
		ftp->asked_for_tls = true;
	}
	line.is_bounce = host && host != parse->address[TO_SERVER];
	expect_port(parse, ftp, line.port);
	ftp_offer_command(parse, &ftp->waiting, line);
}

static void read_reply(struct parse *parse, struct ftp *ftp, struct span text)
{
	const unsigned code = command_reply_code(text);
	struct ftp_line line = { text };

	text_take_word(&text);
	if (code == REPLY_PASSIVE) {
		line.port = (uint16_t)plain_endpoint(text);
	} else if (code == REPLY_EXTENDED_PASSIVE) {
		span_take_until(&text, '(');
		line.port = extended_port(text);
	} else if (code == REPLY_SECURED) {
		parse->hand_over = ftp->asked_for_tls;
	}
	expect_port(parse, ftp, line.port);
	ftp_offer_reply(parse, &ftp->waiting, line);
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
	exchange_close_all(parse, &ftp->waiting);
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
	.fields = ftp_fields,
	.field_count = FTP_FIELDS,
	.record = &ftp_record,
	.events = ftp_events,
	.event_count = FTP_EVENTS,
	.state_size = sizeof(struct ftp),
	.probe = ftp_probe,
	.parse = ftp_parse,
	.gap = ftp_gap,
	.finish = ftp_finish,
};
