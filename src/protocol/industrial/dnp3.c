/* DNP3 (IEEE 1815): link frames carry transport segments, which add up to an application fragment. */
#include <netinet/in.h>

#include "protocol/argument.h"
#include "protocol/gather.h"

enum {
	AT_LENGTH = 2,
	AT_CONTROL = 3,
	LINK_HEADER_LEN = 10,
	MIN_LENGTH = 5, /* the length counts these bytes of the header, and no checksums */
	CONTROL_FROM_MASTER = 0x80,
	BLOCK_LEN = 16,
	CHECKSUM_LEN = 2,
	TRANSPORT_LAST = 0x80,
	TRANSPORT_FIRST = 0x40,
	MAX_FRAGMENT = 64 * 1024,
	AT_FUNCTION = 1,
	AT_INDICATIONS = 2,
	REQUEST_HEADER_LEN = 2,
	RESPONSE_HEADER_LEN = 4,
	FIRST_RESPONSE_FUNCTION = 0x81,
};

enum { DNP3_FUNCTION, DNP3_INDICATIONS, DNP3_OBJECT, DNP3_DATA };

#define START_BYTES SPAN("\x05\x64")

struct dnp3 {
	struct gather gather[2];
	struct kept fragment[2];
};

struct dnp3_message {
	struct message message;
	struct span fragment;
};

static bool dnp3_get(struct parse *parse, struct message *message, const struct field_request *request,
		     struct span *value)
{
	const struct span fragment = CONTAINER_OF(message, struct dnp3_message, message)->fragment;
	const bool is_response = fragment.data[AT_FUNCTION] >= FIRST_RESPONSE_FUNCTION;
	const struct span objects =
		span_from(fragment, is_response ? RESPONSE_HEADER_LEN : REQUEST_HEADER_LEN);

	switch (request->field) {
	case DNP3_FUNCTION:
		return give_number(parse, fragment.data[AT_FUNCTION], value);
	case DNP3_INDICATIONS:
		return is_response && objects.data &&
		       give_number(parse, load_be16(fragment.data + AT_INDICATIONS), value);
	case DNP3_OBJECT:
		return objects.len >= 2 && give_number(parse, load_be16(objects.data), value);
	default:
		return give_span(fragment, value);
	}
}

static void read_frame(struct parse *parse, struct kept *fragment, struct span frame)
{
	struct span blocks = span_from(frame, LINK_HEADER_LEN);
	if (!blocks.len)
		return;
	const uint8_t transport = blocks.data[0];

	if (transport & TRANSPORT_FIRST)
		fragment->len = 0;
	for (size_t skipped = 1; blocks.len; skipped = 0) {
		const size_t len = min_u64(BLOCK_LEN, blocks.len - CHECKSUM_LEN);
		kept_append(parse, fragment, span_part(blocks, skipped, len - skipped), MAX_FRAGMENT);
		span_take(&blocks, len + CHECKSUM_LEN);
	}
	if (!(transport & TRANSPORT_LAST))
		return;
	struct dnp3_message dnp3 = { .fragment = kept_span(fragment) };
	if (fragment->len >= REQUEST_HEADER_LEN)
		message_whole(parse, &dnp3.message, dnp3_get, FIELD_RANGE(DNP3_FUNCTION, DNP3_DATA));
	kept_clear(parse, fragment);
}

static struct record_size measure_frame(const uint8_t *header)
{
	if (!span_starts((struct span){ header, LINK_HEADER_LEN }, START_BYTES) ||
	    header[AT_LENGTH] < MIN_LENGTH)
		return (struct record_size){ GATHER_MALFORMED };
	const uint32_t len = header[AT_LENGTH] - MIN_LENGTH;
	const uint32_t whole = LINK_HEADER_LEN + len + (len + BLOCK_LEN - 1) / BLOCK_LEN * CHECKSUM_LEN;
	return (struct record_size){ whole, whole };
}

static const struct framing framing = { LINK_HEADER_LEN, measure_frame, .seeks = true };

static size_t dnp3_parse(struct parse *parse, struct span bytes)
{
	struct dnp3 *dnp3 = parse->state;
	struct gather *gather = &dnp3->gather[parse->direction];
	struct span rest = bytes, frame;

	while (gather_next(parse, gather, &framing, &rest, &frame) == GATHERED_RECORD)
		read_frame(parse, &dnp3->fragment[parse->direction], frame);
	if (parse->ip_proto != IPPROTO_TCP)
		gather_reset(parse, gather);
	return bytes.len;
}

static void dnp3_gap(struct parse *parse, uint64_t len)
{
	gather_gap(parse, &((struct dnp3 *)parse->state)->gather[parse->direction], &framing, len);
}

static void dnp3_finish(struct parse *parse)
{
	struct dnp3 *dnp3 = parse->state;
	for (unsigned direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
		gather_reset(parse, &dnp3->gather[direction]);
		kept_clear(parse, &dnp3->fragment[direction]);
	}
}

static enum probe dnp3_probe(const struct parse *parse, struct span bytes)
{
	const enum probe start = probe_prefix(bytes, START_BYTES);
	if (start != PROBE_YES || bytes.len < LINK_HEADER_LEN)
		return start == PROBE_NO ? PROBE_NO : PROBE_MORE;
	const uint32_t whole = measure_frame(bytes.data).whole;
	if (whole == GATHER_MALFORMED ||
	    (parse->ip_proto != IPPROTO_TCP && whole > bytes.len && bytes.len < MAX_PROBE_BYTES))
		return PROBE_NO;
	return parse->midstream ? probe_sent_by(parse, bytes.data[AT_CONTROL] & CONTROL_FROM_MASTER)
				: PROBE_YES;
}

static bool function_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	/* clang-format off */
	static const struct named_number names[] = {
		{ "confirm", 0 }, { "read", 1 }, { "write", 2 }, { "select", 3 }, { "operate", 4 },
		{ "direct_operate", 5 }, { "direct_operate_nr", 6 }, { "immed_freeze", 7 },
		{ "immed_freeze_nr", 8 }, { "freeze_clear", 9 }, { "freeze_clear_nr", 10 },
		{ "freeze_at_time", 11 }, { "freeze_at_time_nr", 12 }, { "cold_restart", 13 },
		{ "warm_restart", 14 }, { "initialize_data", 15 }, { "initialize_appl", 16 },
		{ "start_appl", 17 }, { "stop_appl", 18 }, { "save_config", 19 }, { "enable_unsolicited", 20 },
		{ "disable_unsolicited", 21 }, { "assign_class", 22 }, { "delay_measure", 23 },
		{ "record_current_time", 24 }, { "open_file", 25 }, { "close_file", 26 }, { "delete_file", 27 },
		{ "get_file_info", 28 }, { "authenticate_file", 29 }, { "abort_file", 30 },
		{ "activate_config", 31 }, { "authenticate_req", 32 }, { "authenticate_err", 33 },
		{ "response", 129 }, { "unsolicited_response", 130 }, { "authenticate_resp", 131 }, { 0 },
	};
	/* clang-format on */
	return argument_name_or_number(argument_text(text), names, UINT8_MAX, argument, error);
}

static bool indications_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	/* clang-format off */
	static const struct named_number names[] = {
		{ "all_stations", 0x0100 }, { "class_1_events", 0x0200 }, { "class_2_events", 0x0400 },
		{ "class_3_events", 0x0800 }, { "need_time", 0x1000 }, { "local_control", 0x2000 },
		{ "device_trouble", 0x4000 }, { "device_restart", 0x8000 }, { "no_func_code_support", 0x01 },
		{ "object_unknown", 0x02 }, { "parameter_error", 0x04 }, { "event_buffer_overflow", 0x08 },
		{ "already_executing", 0x10 }, { "config_corrupt", 0x20 }, { "reserved_2", 0x40 },
		{ "reserved_1", 0x80 }, { 0 },
	};
	/* clang-format on */
	struct bit_choice *choice = argument;
	return argument_number(argument_text(text), UINT16_MAX, &choice->present, error) ||
	       bit_choice_parse(text, names, choice, error);
}

/* `12,1`, or Snort 3's `group 12, var 1`, where either may be left out and is then 0. */
static bool object_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	struct span rest = argument_text(text);
	uint32_t part[2] = { 0 };
	size_t next = 0;

	for (struct span item; (item = argument_next(&rest, ",")).len;) {
		if (span_equal(item, SPAN("group")) || span_equal(item, SPAN("var")))
			next = item.data[0] == 'v';
		else if (next == COUNT_OF(part) || !argument_number(item, UINT8_MAX, &part[next++], error))
			return error_set(error, "needs a group and a variation, each from 0 to 255");
	}
	*(uint32_t *)argument = part[0] << 8 | part[1];
	return next || error_set(error, "needs a group and a variation");
}

/* clang-format off */
static const struct field fields[] = {
	[DNP3_FUNCTION] = { IN_EVERY_DIALECT("dnp3_func"), .kind = FIELD_TEST, .directions = ON_BOTH,
			    .parse = function_parse, .test = argument_equals,
			    .help = "the function, by code or name: cold_restart" },
	[DNP3_INDICATIONS] = { IN_EVERY_DIALECT("dnp3_ind"), .kind = FIELD_TEST, .directions = ON_BOTH,
			       .parse = indications_parse, .test = bit_choice_test,
			       .help = "a response has one of these indications: need_time,config_corrupt" },
	[DNP3_OBJECT] = { IN_EVERY_DIALECT("dnp3_obj"), .kind = FIELD_TEST, .directions = ON_BOTH,
			  .parse = object_parse, .test = argument_equals,
			  .help = "the group and variation of a fragment's first object: 12,1" },
	[DNP3_DATA] = { "dnp3.data", { "dnp3.data dnp3_data", "dnp3_data", "dnp3_data" }, .directions = ON_BOTH,
			.help = "an application fragment, joined and without checksums" },
};
/* clang-format on */

const struct protocol dnp3_protocol = {
	.name = "dnp3",
	.rule_names = "dnp3",
	.transports = ON_TCP | ON_UDP,
	.joins_datagrams = true,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.state_size = sizeof(struct dnp3),
	.has_one_counter = true,
	.probe = dnp3_probe,
	.parse = dnp3_parse,
	.gap = dnp3_gap,
	.finish = dnp3_finish,
};
