#include "protocol/ftp/transaction.h"

#include "base/json.h"
#include "protocol/command.h"
#include "protocol/events.h"

enum { CODE_LEN = 3, FIRST_FINAL_CODE = 200, MAX_KEPT_LINES = 40 * 1024 };

struct summary {
	uint16_t port;
	uint8_t mode;
	bool is_answered, is_command_long, is_reply_long;
};

struct ftp_transaction {
	struct exchange exchange;
	struct kept command, replies; /* the replies are kept only for the log */
	struct summary summary;
};

struct ftp_message {
	struct message message;
	struct span command, reply;
	const struct summary *summary;
	const struct ftp_transaction *transaction; /* NULL unless it is kept */
	uint64_t tx_id;
};

static const struct named_number modes[] = { { "active", FTP_ACTIVE }, { "passive", FTP_PASSIVE }, { 0 } };

/* Takes the code and the blank or dash after it. The inner lines of a long reply need have none. */
static struct span take_code(struct span *reply)
{
	const struct span code = span_part(*reply, 0, CODE_LEN);

	if (!command_reply_code(code))
		return (struct span){ 0 };
	text_take(reply, CODE_LEN + 1);
	return code;
}

static bool get(struct parse *parse, struct message *base, const struct field_request *request,
		struct span *value)
{
	const struct ftp_message *message = CONTAINER_OF(base, struct ftp_message, message);
	const struct summary *summary = message->summary;
	struct span reply = message->reply;
	const struct span code = take_code(&reply);

	switch (request->field) {
	case FTP_COMMAND:
		return text_give(command_split(message->command).word, value);
	case FTP_COMMAND_DATA:
		return text_give(command_split(message->command).argument, value);
	case FTP_MODE:
		return summary->mode && give_number(parse, summary->mode, value);
	case FTP_DYNAMIC_PORT:
		return summary->port && give_number(parse, summary->port, value);
	case FTP_BOUNCE:
		return give_span(message->command, value);
	case FTP_REPLY:
		return text_give(reply, value);
	case FTP_COMPLETION_CODE:
		return give_span(code, value);
	case FTP_REPLY_RECEIVED:
		return give_number(parse, summary->is_answered, value);
	default:
		return event_field_get(parse, base, value);
	}
}

static void write_replies(struct text *out, const char *key, struct span lines, bool of_codes)
{
	bool is_open = false;

	while (lines.len) {
		struct span reply = span_take_until(&lines, '\n');
		const struct span code = take_code(&reply), part = of_codes ? code : reply;

		if (part.len && !is_open)
			json_open(out, key, '[');
		if (part.len)
			json_put_bytes(out, NULL, part);
		is_open |= part.len > 0;
	}
	if (is_open)
		json_close(out, ']');
}

/* The parts are the command, the replies and the summary. */
static bool write_transaction(struct text *out, const struct span *parts,
			      const struct record_options *options)
{
	const struct command command = command_split(parts[0]);
	struct summary summary;

	memcpy(&summary, parts[2].data, sizeof summary);
	json_open(out, "ftp", '{');
	if (command.word.len)
		json_put_bytes(out, "command", command.word);
	if (command.argument.len) {
		json_put_bytes(out, "command_data", command.argument);
		json_put_bool(out, "command_truncated", summary.is_command_long);
	}
	write_replies(out, "completion_code", parts[1], true);
	write_replies(out, "reply", parts[1], false);
	if (summary.port)
		json_put_number(out, "dynamic_port", summary.port);
	if (summary.mode)
		json_put_string(out, "mode", name_of_number(modes, summary.mode));
	json_put_string(out, "reply_received", summary.is_answered ? "yes" : "no");
	json_put_bool(out, "reply_truncated", summary.is_reply_long);
	json_close(out, '}');
	return true;
}

static struct span cut(const struct parse *parse, struct span line)
{
	return span_part(line, 0, parse->settings->ftp_max_line);
}

static void describe(struct parse *parse, struct message *base, struct record *record)
{
	const struct ftp_message *message = CONTAINER_OF(base, struct ftp_message, message);
	const struct ftp_transaction *transaction = message->transaction;
	const struct span parts[] = {
		cut(parse, message->command),
		transaction && transaction->replies.len ? kept_span(&transaction->replies)
							: cut(parse, message->reply),
		{ (const uint8_t *)message->summary, sizeof *message->summary },
	};

	record->tx_id = message->tx_id;
	record_defer(record, write_transaction, parts, COUNT_OF(parts));
}

static void offer(struct parse *parse, struct ftp_message *message, enum direction direction, uint64_t fields,
		  uint64_t events)
{
	message_begin(parse, &message->message, direction, get);
	message_fields(parse, &message->message,
		       fields | FIELD_RANGE(FTP_COMMAND, FTP_DYNAMIC_PORT) |
			       message_note_events(parse, &message->message, events));
	message_end(parse, &message->message);
}

static struct ftp_message message_of(const struct ftp_transaction *transaction)
{
	return (struct ftp_message){ .command = kept_span(&transaction->command),
				     .summary = &transaction->summary,
				     .transaction = transaction,
				     .tx_id = transaction->exchange.tx_id };
}

static bool complete(struct parse *parse, struct exchange *exchange, struct record *record)
{
	struct ftp_transaction *transaction = CONTAINER_OF(exchange, struct ftp_transaction, exchange);
	struct ftp_message message = message_of(transaction);

	if (!transaction->summary.is_answered && parse_wants(parse, BIT(FTP_REPLY_RECEIVED))) {
		message_begin(parse, &message.message, TO_CLIENT, get);
		message_fields(parse, &message.message, BIT(FTP_REPLY_RECEIVED));
		message_end(parse, &message.message);
	}
	if (record_is_logged(parse))
		describe(parse, &message.message, record);
	kept_clear(parse, &transaction->command);
	kept_clear(parse, &transaction->replies);
	return true;
}

static struct ftp_transaction *transaction_open(struct parse *parse, struct exchange_list *waiting)
{
	waiting->complete = complete;
	waiting->is_needed = parse_wants(parse, BIT(FTP_FIELDS) - 1);
	return exchange_open(parse, waiting, 0, sizeof(struct ftp_transaction));
}

void ftp_offer_command(struct parse *parse, struct exchange_list *waiting, struct ftp_line line)
{
	const struct summary summary = { .port = line.port,
					 .mode = line.mode,
					 .is_command_long = line.text.len >= parse->settings->ftp_max_line };
	struct ftp_message message = { .command = line.text, .summary = &summary, .tx_id = waiting->opened };

	if (summary.is_command_long)
		line.events |= BIT(FTP_COMMAND_TOO_LONG);
	if (waiting->count == MAX_EXCHANGES && parse_sees_both_sides(parse))
		line.events |= BIT(FTP_TOO_MANY_TRANSACTIONS);
	offer(parse, &message, TO_SERVER, line.is_bounce ? BIT(FTP_BOUNCE) : 0, line.events);

	struct ftp_transaction *transaction = transaction_open(parse, waiting);

	if (transaction) {
		transaction->summary = summary;
		record_keep(parse, &transaction->command, cut(parse, line.text), MAX_KEPT_LINES);
	}
}

/* Servers answer in order. A greeting, or any other reply that nobody asked for, stands alone. */
void ftp_offer_reply(struct parse *parse, struct exchange_list *waiting, struct ftp_line line)
{
	struct ftp_transaction *transaction = exchange_find(waiting, 0) ?: transaction_open(parse, waiting),
			       unkept = { 0 };
	struct summary *summary = &(transaction ?: &unkept)->summary;
	struct ftp_message message = message_of(transaction ?: &unkept);
	const bool is_long = line.text.len >= parse->settings->ftp_max_line;
	const bool is_last = command_reply_code(line.text) >= FIRST_FINAL_CODE;

	summary->is_answered = true;
	summary->is_reply_long |= is_long;
	summary->port = line.port ?: summary->port;
	message.reply = line.text;
	if (transaction && record_is_logged(parse) &&
	    record_keep(parse, &transaction->replies, cut(parse, line.text), MAX_KEPT_LINES - 1))
		record_keep(parse, &transaction->replies, SPAN("\n"), MAX_KEPT_LINES);
	offer(parse, &message, TO_CLIENT,
	      BIT(FTP_REPLY) | BIT(FTP_COMPLETION_CODE) | (is_last ? BIT(FTP_REPLY_RECEIVED) : 0),
	      is_long ? BIT(FTP_REPLY_TOO_LONG) : 0);
	if (is_last && transaction)
		exchange_close(parse, waiting, &transaction->exchange);
}

static bool bounce_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	return !*text || error_set(error, "it takes no value");
}

/* The field is announced only for a bounce. */
static bool bounce_test(const void *argument, struct span value)
{
	return value.len;
}

/* clang-format off */
static const struct named_number answers[] = {
	{ "yes", 1 }, { "on", 1 }, { "true", 1 }, { "no", 0 }, { "off", 0 }, { "false", 0 }, { 0 },
};

const struct field ftp_fields[FTP_FIELDS] = {
	[FTP_COMMAND] = { "ftp.command", .directions = ON_BOTH, .is_repeated = true, .help = "a command's first word" },
	[FTP_COMMAND_DATA] = { "ftp.command_data", .directions = ON_BOTH, .is_repeated = true,
			       .help = "the rest of a command's line" },
	[FTP_MODE] = { "ftp.mode", .kind = FIELD_NUMBER, .directions = ON_BOTH, .is_repeated = true, .names = modes,
		       .help = "`active` for PORT and EPRT, `passive` for PASV and EPSV" },
	[FTP_DYNAMIC_PORT] = { "ftp.dynamic_port", .kind = FIELD_NUMBER, .directions = ON_BOTH,
			       .help = "the port that is arranged for a transfer" },
	[FTP_BOUNCE] = { "ftpbounce", .kind = FIELD_TEST, .directions = ON_TO_SERVER, .parse = bounce_parse,
			 .test = bounce_test, .help = "PORT or EPRT names a host other than the client" },
	[FTP_REPLY] = { "ftp.reply", .directions = ON_TO_CLIENT, .help = "each line of a reply, without its code" },
	[FTP_COMPLETION_CODE] = { "ftp.completion_code", .directions = ON_TO_CLIENT, .help = "that line's code" },
	[FTP_REPLY_RECEIVED] = { "ftp.reply_received", .kind = FIELD_NUMBER, .directions = ON_TO_CLIENT, .names = answers,
				 .help = "`yes` at a command's last reply, `no` if the connection ends without one" },
	[FTP_EVENT] = EVENT_FIELD_ROW,
};
/* clang-format on */

const char *const ftp_events[FTP_EVENTS] = { "request_command_too_long", "response_command_too_long",
					     "too_many_transactions", "file_before_port",
					     "file_without_name" };

const struct record_type ftp_record = { "ftp", .help = "each FTP command, with its replies",
					.describe = describe };
