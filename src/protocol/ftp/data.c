/* FTP's data connection: one file, recognised because a control connection arranged it. */
#include "protocol/ftp/expect.h"
#include "protocol/record/record.h"
#include "protocol/text.h"

enum { FTP_DATA_COMMAND = FILE_FIELDS };

struct ftp_data {
	struct side {
		struct message base;
		struct file file;
	} sides[2];
	struct expectation expectation;
	bool has_begun;
};

static bool parse_command(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	*(uint8_t *)argument = transfer_kind_of(text_trim(text_of_string(text)));
	return *(uint8_t *)argument ||
	       error_set(error, "expected retr, stor, stou, appe, list, nlst or mlsd");
}

/* `stor` stands for every upload, so that APPE cannot get a file past a rule for it. */
static bool test_command(const void *argument, struct span value)
{
	const uint8_t wanted = *(const uint8_t *)argument, kind = *value.data;

	return kind == wanted ||
	       (wanted == TRANSFER_STORE && (kind == TRANSFER_STORE_UNIQUE || kind == TRANSFER_APPEND));
}

static const struct field fields[] = {
	FILE_FIELD_ROWS(ON_BOTH),
	[FTP_DATA_COMMAND] = { "ftpdata_command", .kind = FIELD_TEST, .directions = ON_BOTH,
			       .parse = parse_command, .test = test_command,
			       .help = "the command behind a transfer: retr, stor, stou, appe, list, nlst or "
				       "mlsd" },
};

static bool get(struct parse *parse, struct message *base, const struct field_request *request,
		struct span *value)
{
	const struct ftp_data *data = parse->state;
	if (request->field == FTP_DATA_COMMAND)
		return text_give((struct span){ &data->expectation.kind, 1 }, value);
	return file_get(parse, &CONTAINER_OF(base, struct side, base)->file, request->field, value);
}

static struct listener listener_at(const struct parse *parse, enum direction side)
{
	return (struct listener){ side, parse->port[side] };
}

/* Which end opens the connection depends on the mode, so a rule on the command holds with either direction.
 */
static void announce_to_receiver(struct parse *parse)
{
	struct message message;
	if (!parse_wants(parse, BIT(FTP_DATA_COMMAND)))
		return;
	message_begin(parse, &message, !parse->direction, get);
	message_fields(parse, &message, BIT(FTP_DATA_COMMAND));
	message_end(parse, &message);
}

static size_t data_parse(struct parse *parse, struct span bytes)
{
	struct ftp_data *data = parse->state;
	struct side *side = &data->sides[parse->direction];

	if (!data->has_begun && !expect_take(parse, listener_at(parse, TO_CLIENT), &data->expectation))
		expect_take(parse, listener_at(parse, TO_SERVER), &data->expectation);
	data->has_begun = true;
	if (!bytes.len)
		return 0;
	/* A listing is inspected as a file with no name: a later command could have relabelled a real one. */
	if (!side->file.open) {
		bool is_named = data->expectation.kind < TRANSFER_LISTING;
		side->file.name =
			(struct span){ data->expectation.name, is_named ? data->expectation.name_len : 0 };
		side->file.has_late_end = true;
		message_begin(parse, &side->base, parse->direction, get);
		message_fields(parse, &side->base, BIT(FTP_DATA_COMMAND));
		announce_to_receiver(parse);
	}
	file_write(parse, &side->base, &side->file, bytes);
	return bytes.len;
}

static void end_side(struct parse *parse, struct side *side)
{
	if (!side->file.open)
		return;
	file_close(parse, &side->base, &side->file);
	message_end(parse, &side->base);
}

static void data_close(struct parse *parse)
{
	end_side(parse, &((struct ftp_data *)parse->state)->sides[parse->direction]);
}

static void data_finish(struct parse *parse)
{
	struct ftp_data *data = parse->state;
	end_side(parse, &data->sides[TO_SERVER]);
	end_side(parse, &data->sides[TO_CLIENT]);
	if (data->has_begun)
		record_log(parse, &(struct message){ .service = parse->service });
}

static void describe(struct parse *parse, struct message *message, struct record *record)
{
	const struct expectation *expectation = &((const struct ftp_data *)parse->state)->expectation;

	record_open(record, "ftp_data");
	if (expectation->name_len)
		record_text(record, "filename", (struct span){ expectation->name, expectation->name_len });
	record_string(record, "command", name_of_number(transfer_commands, expectation->kind));
	record_close(record);
}

static const struct record_type record_type = { "ftp", "ftp_data", "each FTP transfer, as it ends",
						describe };

static enum probe data_probe(const struct parse *parse, struct span bytes)
{
	if (expect_has(parse, listener_at(parse, TO_CLIENT)))
		return PROBE_YES;
	return parse->midstream && expect_has(parse, listener_at(parse, TO_SERVER)) ? PROBE_REVERSED
										    : PROBE_NO;
}

const struct protocol ftp_data_protocol = {
	.name = "ftp-data",
	.rule_names = "ftp-data",
	.transports = ON_TCP,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.record = &record_type,
	.state_size = sizeof(struct ftp_data),
	.probe = data_probe,
	.parse = data_parse,
	.close = data_close,
	.finish = data_finish,
};
