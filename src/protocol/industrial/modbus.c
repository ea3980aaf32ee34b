/* Modbus over TCP: a seven-byte header that ends with the unit, then a function code and its data. */
#include "protocol/argument.h"
#include "protocol/gather.h"

enum { MODBUS_PORT = 502, AT_PROTOCOL = 2, AT_LENGTH = 4, AT_UNIT = 6, AT_FUNCTION = 7, HEADER_LEN = 8 };
enum { MODBUS_FUNCTION, MODBUS_UNIT, MODBUS_DATA };

struct modbus_message {
	struct message message;
	struct span bytes;
};

static bool modbus_get(struct parse *parse, struct message *message, const struct field_request *request,
		       struct span *value)
{
	const struct span bytes = CONTAINER_OF(message, struct modbus_message, message)->bytes;
	if (request->field == MODBUS_DATA)
		return give_span(span_from(bytes, HEADER_LEN), value);
	return give_number(parse, bytes.data[request->field == MODBUS_UNIT ? AT_UNIT : AT_FUNCTION], value);
}

static struct record_size measure_message(const uint8_t *header)
{
	const uint32_t whole = AT_UNIT + load_be16(header + AT_LENGTH);
	return (struct record_size){ load_be16(header + AT_PROTOCOL) ? GATHER_MALFORMED : whole, whole };
}

static const struct framing framing = { HEADER_LEN, measure_message, .seeks = true };

static size_t modbus_parse(struct parse *parse, struct span bytes)
{
	struct gather *gathers = parse->state;
	struct modbus_message modbus;
	struct span rest = bytes;

	while (gather_next(parse, &gathers[parse->direction], &framing, &rest, &modbus.bytes) ==
	       GATHERED_RECORD)
		message_whole(parse, &modbus.message, modbus_get, FIELD_RANGE(MODBUS_FUNCTION, MODBUS_DATA));
	return bytes.len;
}

static void modbus_gap(struct parse *parse, uint64_t len)
{
	gather_gap(parse, (struct gather *)parse->state + parse->direction, &framing, len);
}

/* Its header is too plain to be recognised on any other port. */
static enum probe modbus_probe(const struct parse *parse, struct span bytes)
{
	if (!on_port(parse, MODBUS_PORT))
		return PROBE_NO;
	if (bytes.len < HEADER_LEN)
		return PROBE_MORE;
	return measure_message(bytes.data).whole < HEADER_LEN ? PROBE_NO
							      : probe_served_on(parse, MODBUS_PORT);
}

static bool function_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	static const struct named_number names[] = {
		{ "read_coils", 1 },
		{ "read_discrete_inputs", 2 },
		{ "read_holding_registers", 3 },
		{ "read_input_registers", 4 },
		{ "write_single_coil", 5 },
		{ "write_single_register", 6 },
		{ "read_exception_status", 7 },
		{ "diagnostics", 8 },
		{ "get_comm_event_counter", 11 },
		{ "get_comm_event_log", 12 },
		{ "write_multiple_coils", 15 },
		{ "write_multiple_registers", 16 },
		{ "report_slave_id", 17 },
		{ "read_file_record", 20 },
		{ "write_file_record", 21 },
		{ "mask_write_register", 22 },
		{ "read_write_multiple_registers", 23 },
		{ "read_fifo_queue", 24 },
		{ "encapsulated_interface_transport", 43 },
		{ 0 },
	};
	return argument_name_or_number(argument_text(text), names, UINT8_MAX, argument, error);
}

/* clang-format off */
static const struct field fields[] = {
	[MODBUS_FUNCTION] = { IN_EVERY_DIALECT("modbus_func"), .kind = FIELD_TEST, .directions = ON_BOTH,
			      .parse = function_parse, .test = argument_equals,
			      .help = "the function, by code or name: write_single_coil" },
	[MODBUS_UNIT] = { IN_EVERY_DIALECT("modbus_unit"), .kind = FIELD_NUMBER, .directions = ON_BOTH,
			  .help = "the unit addressed" },
	[MODBUS_DATA] = { IN_EVERY_DIALECT("modbus_data"), .directions = ON_BOTH,
			  .help = "what follows the function code" },
};
/* clang-format on */

const struct protocol modbus_protocol = {
	.name = "modbus",
	.port = MODBUS_PORT,
	.rule_names = "modbus",
	.transports = ON_TCP,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.state_size = 2 * sizeof(struct gather),
	.probe = modbus_probe,
	.parse = modbus_parse,
	.gap = modbus_gap,
	.finish = gather_finish_pair,
};
