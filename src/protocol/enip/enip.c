/* EtherNet/IP (CIP volume 2) over TCP and UDP, and the CIP messages that it carries. */
#include "protocol/argument.h"
#include "protocol/enip/record.h"
#include "protocol/events.h"
#include "protocol/record/exchange.h"

enum { ENIP_PORT = 44818, AT_LENGTH = 2, AT_STATUS = 8, AT_CONTEXT = 12, HEADER_LEN = 24, NOP = 0 };
enum { SEND_PREFIX_LEN = 6, ITEM_HEADER_LEN = 4, SEQUENCE_LEN = 2, MAX_VALUES = 4096 };
enum { ITEM_IDENTITY = 0x0c, ITEM_CONNECTED = 0xb1, ITEM_UNCONNECTED = 0xb2, ITEM_SERVICE = 0x100 };
enum { EVENT_INVALID_PDU, EVENT_TOO_MANY_TRANSACTIONS };

enum {
	ENIP_COMMAND,
	ENIP_STATUS,
	ENIP_VERSION,
	ENIP_CAPABILITIES,
	ENIP_VENDOR,
	ENIP_DEVICE_TYPE,
	ENIP_PRODUCT_CODE,
	ENIP_REVISION,
	ENIP_IDENTITY_STATUS,
	ENIP_SERIAL,
	ENIP_STATE,
	ENIP_CLASS,
	ENIP_INSTANCE,
	ENIP_ATTRIBUTE,
	ENIP_CIP_STATUS,
	ENIP_EXTENDED_STATUS,
	ENIP_SERVICE_NUMBER,
	ENIP_SERVICE,
	ENIP_PRODUCT_NAME,
	ENIP_SERVICE_NAME,
	ENIP_EVENT,
};

struct enip {
	struct gather gather[2];
	struct exchange_list waiting;
};

/* cip_service's argument. Its value is an array of them, one for each call and attribute. */
struct service_use {
	uint64_t service, class, attribute;
	uint64_t negates_attribute;
};

/* The call's attributes: those that it lists, or else the one in its path, which may be CIP_NONE. */
static size_t attribute_count(const struct cip_call *call)
{
	return max_u64(call->attributes.len / 2, 1);
}

static uint64_t attribute_at(const struct cip_call *call, size_t index)
{
	return call->attributes.len >= 2 ? load_le16(call->attributes.data + 2 * index)
					 : call->path[CIP_ATTRIBUTE];
}

static size_t value_count(const struct cip_calls *calls)
{
	size_t count = 0;

	for (unsigned i = 0; i < calls->count; i++)
		count += attribute_count(&calls->items[i]);
	return count;
}

static uint64_t call_number(const struct cip_call *call, unsigned field, size_t index)
{
	switch (field) {
	case ENIP_CLASS:
		return call->path[CIP_CLASS];
	case ENIP_INSTANCE:
		return call->path[CIP_INSTANCE];
	case ENIP_ATTRIBUTE:
		return attribute_at(call, index);
	case ENIP_CIP_STATUS:
		return call->status;
	case ENIP_EXTENDED_STATUS:
		return call->extended_status;
	default:
		return call->service;
	}
}

static bool give_of_calls(struct parse *parse, const struct cip_calls *calls, unsigned field,
			  struct span *value)
{
	const size_t room = min_u64(value_count(calls), MAX_VALUES) * sizeof(struct service_use);
	uint8_t *start = room ? parse_scratch(parse, room) : NULL, *end = start;

	for (const struct cip_call *call = calls->items; start && call < calls->items + calls->count;
	     call++) {
		const size_t count =
			field == ENIP_ATTRIBUTE || field == ENIP_SERVICE ? attribute_count(call) : 1;

		for (size_t i = 0; i < count && end < start + room; i++) {
			const struct service_use use = { call->service, call->path[CIP_CLASS],
							 attribute_at(call, i) };
			const uint64_t number = call_number(call, field, i);

			if (field == ENIP_SERVICE)
				end = mempcpy(end, &use, sizeof use);
			else if (number != CIP_NONE)
				end = mempcpy(end, &number, sizeof number);
		}
	}
	return end > start && give_span((struct span){ start, end - start }, value);
}

static bool give_word(struct parse *parse, const uint8_t *part, size_t offset, struct span *value)
{
	return part && give_number(parse, load_le16(part + offset), value);
}

static bool enip_get(struct parse *parse, struct message *message, const struct field_request *request,
		     struct span *value)
{
	const struct enip_message *enip = CONTAINER_OF(message, struct enip_message, message);
	const uint8_t *identity = enip->identity;

	switch (request->field) {
	case ENIP_COMMAND:
		return give_number(parse, enip->command, value);
	case ENIP_STATUS:
		return give_number(parse, enip->status, value);
	case ENIP_VERSION:
		return give_word(parse, enip->registration ?: identity ?: enip->service, 0, value);
	case ENIP_CAPABILITIES:
		return give_word(parse, enip->service, SERVICE_AT_CAPABILITIES, value);
	case ENIP_VENDOR:
		return give_word(parse, identity, IDENTITY_AT_VENDOR, value);
	case ENIP_DEVICE_TYPE:
		return give_word(parse, identity, IDENTITY_AT_DEVICE_TYPE, value);
	case ENIP_PRODUCT_CODE:
		return give_word(parse, identity, IDENTITY_AT_PRODUCT_CODE, value);
	case ENIP_IDENTITY_STATUS:
		return give_word(parse, identity, IDENTITY_AT_STATUS, value);
	case ENIP_REVISION:
		return identity && give_number(parse, load_be16(identity + IDENTITY_AT_REVISION), value);
	case ENIP_SERIAL:
		return identity && give_number(parse, load_le32(identity + IDENTITY_AT_SERIAL), value);
	case ENIP_STATE:
		return enip->device_state && give_number(parse, *enip->device_state, value);
	case ENIP_PRODUCT_NAME:
		return give_span(enip->product_name, value);
	case ENIP_SERVICE_NAME:
		return give_span(enip->service_name, value);
	case ENIP_EVENT:
		return event_field_get(parse, message, value);
	default:
		return give_of_calls(parse, enip->calls, request->field, value);
	}
}

static void read_item(struct enip_message *enip, uint16_t type, struct span item)
{
	if (type == ITEM_CONNECTED || type == ITEM_UNCONNECTED) {
		const struct span call = span_from(item, type == ITEM_CONNECTED ? SEQUENCE_LEN : 0);

		if (call.len)
			cip_read(enip->calls, call);
	} else if (type == ITEM_SERVICE && !enip->service &&
		   (enip->service = span_take(&item, SERVICE_AT_NAME))) {
		enip->service_name = span_take_until(&item, '\0');
	} else if (type == ITEM_IDENTITY && !enip->identity &&
		   (enip->identity = span_take(&item, IDENTITY_AT_NAME))) {
		if (span_take_vector(&item, 1, &enip->product_name))
			enip->device_state = span_take(&item, 1);
	}
}

/* The common packet format. An item that is cut short is read as far as it goes. */
static bool read_items(struct enip_message *enip, struct span rest)
{
	const uint8_t *count = span_take(&rest, sizeof(uint16_t));

	for (unsigned i = 0; count && i < load_le16(count); i++) {
		const uint8_t *header = span_take(&rest, ITEM_HEADER_LEN);

		if (!header)
			return false;
		read_item(enip, load_le16(header), span_part(rest, 0, load_le16(header + 2)));
		if (!span_take(&rest, load_le16(header + 2)))
			return false;
	}
	return count;
}

/* False if it is malformed. */
static bool read_body(struct enip_message *enip, struct span body)
{
	if (!body.len)
		return true;
	if (enip->command == REGISTER_SESSION)
		return (enip->registration = span_take(&body, REGISTRATION_LEN));
	if (enip->command == SEND_RR_DATA || enip->command == SEND_UNIT_DATA)
		return read_items(enip, span_from(body, SEND_PREFIX_LEN));
	return (enip->command != LIST_IDENTITY && enip->command != LIST_SERVICES) || read_items(enip, body);
}

static void read_message(struct parse *parse, struct span bytes)
{
	struct exchange_list *waiting = &((struct enip *)parse->state)->waiting;
	struct cip_calls calls;
	struct enip_message enip = { .command = load_le16(bytes.data),
				     .status = load_le32(bytes.data + AT_STATUS),
				     .calls = &calls };
	const bool is_request = parse->direction == TO_SERVER;
	/* Connected messages need not echo the sender's context. */
	const uint64_t key =
		enip.command ^ (enip.command == SEND_UNIT_DATA ? 0 : load_le64(bytes.data + AT_CONTEXT));

	calls.count = 0;
	calls.is_malformed = calls.is_over_limit = false;

	const bool is_malformed = !read_body(&enip, span_from(bytes, HEADER_LEN)) || calls.is_malformed;
	const bool is_crowded = is_request && waiting->count == MAX_EXCHANGES && parse_sees_both_sides(parse);
	struct exchange *transaction = is_request ? NULL : exchange_find(waiting, key);

	if (calls.is_over_limit || value_count(&calls) > MAX_VALUES)
		parse_over_limit(parse);
	if (is_request || (!transaction && record_is_logged(parse)))
		transaction = exchange_open(parse, waiting, key, sizeof *transaction);
	if (transaction) {
		struct record part = record_part(parse);

		enip_describe(&enip, is_request, &part);
		exchange_add(parse, transaction, &part);
	}
	enip.transaction = transaction;
	message_begin(parse, &enip.message, parse->direction, enip_get);
	message_fields(
		parse, &enip.message,
		FIELD_RANGE(ENIP_COMMAND, ENIP_SERVICE_NAME) |
			message_note_events(parse, &enip.message,
					    (uint64_t)is_malformed << EVENT_INVALID_PDU |
						    (uint64_t)is_crowded << EVENT_TOO_MANY_TRANSACTIONS));
	message_end(parse, &enip.message);
	if (!is_request || enip.command == NOP || enip.command == UNREGISTER_SESSION)
		exchange_close(parse, waiting, transaction);
}

static struct record_size measure_message(const uint8_t *header)
{
	const uint32_t whole = HEADER_LEN + load_le16(header + AT_LENGTH);

	return (struct record_size){ whole, whole };
}

static const struct framing framing = { HEADER_LEN, measure_message };

static size_t enip_parse(struct parse *parse, struct span bytes)
{
	struct enip *enip = parse->state;
	struct span rest = bytes, message;

	if (parse->ip_proto == IPPROTO_TCP)
		while (gather_next(parse, &enip->gather[parse->direction], &framing, &rest, &message) ==
		       GATHERED_RECORD)
			read_message(parse, message);
	else if (bytes.len >= HEADER_LEN)
		read_message(parse, bytes);
	else
		parse_event(parse, EVENT_INVALID_PDU);
	return bytes.len;
}

static void enip_gap(struct parse *parse, uint64_t len)
{
	gather_gap(parse, &((struct enip *)parse->state)->gather[parse->direction], &framing, len);
}

static void enip_finish(struct parse *parse)
{
	exchange_close_all(parse, &((struct enip *)parse->state)->waiting);
	gather_finish_pair(parse);
}

/* A device answers an unknown command and carries on, so one must not hide what follows it. */
static enum probe enip_probe(const struct parse *parse, struct span bytes)
{
	if (!on_port(parse, ENIP_PORT))
		return PROBE_NO;
	if (bytes.len < HEADER_LEN)
		return PROBE_MORE;
	if (!name_of_number(enip_commands, load_le16(bytes.data)) &&
	    (parse->port[1] != ENIP_PORT || parse->ip_proto != IPPROTO_TCP || parse->midstream))
		return PROBE_NO;
	return probe_served_on(parse, ENIP_PORT);
}

/* `16`, `16,246` or `16,246,!6`. */
static bool service_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	struct service_use *wanted = argument;
	uint64_t *parts[] = { &wanted->service, &wanted->class, &wanted->attribute };
	struct span rest = argument_text(text);

	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		struct span item = argument_next(&rest, ",");
		const bool is_given = !i || item.len;
		uint32_t number = 0;

		wanted->negates_attribute = parts[i] == &wanted->attribute && argument_take(&item, "!");
		if (is_given && !argument_number(item, i ? UINT32_MAX : INT8_MAX, &number, error))
			return false;
		*parts[i] = is_given ? number : CIP_NONE;
	}
	return !argument_next(&rest, ",").len ||
	       error_set(error, "it takes a service, a class and an attribute");
}

static bool service_test(const void *argument, struct span value)
{
	const struct service_use *wanted = argument;
	struct service_use use;

	for (const uint8_t *at; (at = span_take(&value, sizeof use));) {
		memcpy(&use, at, sizeof use);
		if (use.service == wanted->service &&
		    (wanted->class == CIP_NONE || use.class == wanted->class) &&
		    (wanted->attribute == CIP_NONE ||
		     (use.attribute == wanted->attribute) != (bool)wanted->negates_attribute))
			return true;
	}
	return false;
}

static void describe(struct parse *parse, struct message *message, struct record *record)
{
	const struct enip_message *enip = CONTAINER_OF(message, struct enip_message, message);

	exchange_describe(&((const struct enip *)parse->state)->waiting, enip->transaction, record);
	if (!enip->transaction)
		enip_describe(enip, message->direction == TO_SERVER, record);
}

#define NUMBER(on) .kind = FIELD_NUMBER, .directions = (on)

/* clang-format off */
static const struct field fields[] = {
	[ENIP_COMMAND] = { "enip_command", { NULL, NULL, "enip_command" }, NUMBER(ON_BOTH), .names = enip_commands,
		.help = "the encapsulation's command, by number or name: list_identity" },
	[ENIP_STATUS] = { "enip.status", NUMBER(ON_BOTH), .names = enip_statuses,
		.help = "its status, by number or name: invalid_cmd" },
	[ENIP_VERSION] = { "enip.protocol_version", NUMBER(ON_BOTH),
		.help = "the version in a registration, an identity or a service" },
	[ENIP_CAPABILITIES] = { "enip.capabilities", NUMBER(ON_TO_CLIENT),
		.help = "the flags of a listed service" },
	[ENIP_VENDOR] = { "enip.vendor_id", NUMBER(ON_TO_CLIENT),
		.help = "a device's vendor" },
	[ENIP_DEVICE_TYPE] = { "enip.device_type", NUMBER(ON_TO_CLIENT),
		.help = "a device's type" },
	[ENIP_PRODUCT_CODE] = { "enip.product_code", NUMBER(ON_TO_CLIENT),
		.help = "a device's product code" },
	[ENIP_REVISION] = { "enip.revision", NUMBER(ON_TO_CLIENT),
		.help = "a device's revision: 256 times the major, plus the minor" },
	[ENIP_IDENTITY_STATUS] = { "enip.identity_status", NUMBER(ON_TO_CLIENT),
		.help = "a device's status bits" },
	[ENIP_SERIAL] = { "enip.serial", NUMBER(ON_TO_CLIENT),
		.help = "a device's serial number" },
	[ENIP_STATE] = { "enip.state", NUMBER(ON_TO_CLIENT),
		.help = "a device's state" },
	[ENIP_CLASS] = { "enip.cip_class", { NULL, NULL, "cip_class" }, NUMBER(ON_BOTH),
		.help = "the class that a CIP request addresses" },
	[ENIP_INSTANCE] = { "enip.cip_instance", { NULL, NULL, "cip_instance" }, NUMBER(ON_BOTH),
		.help = "the instance that a CIP request addresses" },
	[ENIP_ATTRIBUTE] = { "enip.cip_attribute", { NULL, NULL, "cip_attribute" }, NUMBER(ON_BOTH),
		.help = "an attribute that a CIP request addresses or lists" },
	[ENIP_CIP_STATUS] = { "enip.cip_status", { NULL, NULL, "cip_status" }, NUMBER(ON_BOTH),
		.help = "a CIP response's status" },
	[ENIP_EXTENDED_STATUS] = { "enip.cip_extendedstatus", NUMBER(ON_BOTH),
		.help = "a CIP response's extended status" },
	[ENIP_SERVICE_NUMBER] = { "snort.cip_service", { "", "", "cip_service" }, NUMBER(ON_BOTH),
		.help = "a CIP message's service" },
	[ENIP_SERVICE] = { "cip_service", .kind = FIELD_TEST, .directions = ON_BOTH,
		.parse = service_parse, .test = service_test,
		.help = "a CIP message's service, then perhaps its class and attribute: 16,246,6" },
	[ENIP_PRODUCT_NAME] = { "enip.product_name", .directions = ON_TO_CLIENT, .help = "a device's product name" },
	[ENIP_SERVICE_NAME] = { "enip.service_name", .directions = ON_TO_CLIENT, .help = "a listed service's name" },
	[ENIP_EVENT] = EVENT_FIELD_ROW,
};
/* clang-format on */

static const char *const events[] = { "invalid_pdu", "too_many_transactions" };

static const struct record_type record_type = { "enip", .help = "each EtherNet/IP request, with its response",
						.describe = describe };

const struct protocol enip_protocol = {
	.name = "enip",
	.rule_names = "enip cip",
	.transports = ON_TCP | ON_UDP,
	.port = ENIP_PORT,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.record = &record_type,
	.events = events,
	.event_count = COUNT_OF(events),
	.state_size = sizeof(struct enip),
	.probe = enip_probe,
	.parse = enip_parse,
	.gap = enip_gap,
	.finish = enip_finish,
};
