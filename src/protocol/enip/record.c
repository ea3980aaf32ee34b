/* The `enip` record. The names of services, statuses, classes and devices are the specification's. */
#include "protocol/enip/record.h"

/* clang-format off */
const struct named_number enip_commands[] = {
	{ "nop", 0 }, { "list_services", LIST_SERVICES }, { "list_identity", LIST_IDENTITY },
	{ "list_interfaces", LIST_INTERFACES }, { "register_session", REGISTER_SESSION },
	{ "unregister_session", UNREGISTER_SESSION }, { "send_rr_data", SEND_RR_DATA },
	{ "send_unit_data", SEND_UNIT_DATA }, { "indicate_status", 0x72 }, { "cancel", 0x73 }, { 0 },
};

const struct named_number enip_statuses[] = {
	{ "success", 0 }, { "invalid_cmd", 1 }, { "no_resources", 2 }, { "incorrect_data", 3 },
	{ "invalid_session", 0x64 }, { "invalid_length", 0x65 }, { "unsupported_prot_rev", 0x69 },
	{ "encap_header_error", 0x6a }, { 0 },
};

static const struct named_number services[] = {
	{ "Get Attributes All", 0x01 }, { "Set Attributes All", 0x02 }, { "Get Attribute List", 0x03 },
	{ "Set Attribute List", 0x04 }, { "Reset", 0x05 }, { "Start", 0x06 }, { "Stop", 0x07 },
	{ "Create", 0x08 }, { "Delete", 0x09 }, { "Multiple Service Packet", 0x0a },
	{ "Apply Attributes", 0x0d }, { "Get Attribute Single", 0x0e }, { "Set Attribute Single", 0x10 },
	{ "Find Next Object Instance", 0x11 }, { "Restore", 0x15 }, { "Save", 0x16 }, { "Nop", 0x17 },
	{ "Get Member", 0x18 }, { "Set Member", 0x19 }, { "Insert Member", 0x1a },
	{ "Remove Member", 0x1b }, { "Group Sync", 0x1c }, { 0 },
};

static const struct named_number statuses[] = {
	{ "Success", 0 }, { "Connection failure", 1 }, { "Resource unavailable", 2 },
	{ "Invalid parameter value", 3 }, { "Path segment error", 4 }, { "Path destination unknown", 5 },
	{ "Partial transfer", 6 }, { "Connection lost", 7 }, { "Service not supported", 8 },
	{ "Invalid attribute value", 9 }, { "Attribute list error", 10 },
	{ "Already in requested mode/state", 11 }, { "Object state conflict", 12 },
	{ "Object already exists", 13 }, { "Attribute not settable", 14 }, { "Privilege violation", 15 },
	{ "Device state conflict", 16 }, { "Reply data too large", 17 }, { "Not enough data", 19 },
	{ "Attribute not supported", 20 }, { "Too much data", 21 }, { "Object does not exist", 22 },
	{ "Embedded service error", 30 }, { "Vendor specific error", 31 }, { "Invalid parameter", 32 },
	{ "Path size invalid", 38 }, { 0 },
};

static const struct named_number classes[] = {
	{ "Identity", 1 }, { "Message Router", 2 }, { "DeviceNet", 3 }, { "Assembly", 4 },
	{ "Connection", 5 }, { "Connection Manager", 6 }, { "Register", 7 }, { "Discrete Input Point", 8 },
	{ "Discrete Output Point", 9 }, { "Analog Input Point", 10 }, { "Analog Output Point", 11 },
	{ "Parameter", 15 }, { "Motor Data", 40 }, { "Control Supervisor", 41 }, { "AC/DC Drive", 42 },
	{ "File", 55 }, { "Safety Supervisor", 57 }, { "Port", 0xf4 }, { "TCP/IP Interface", 0xf5 },
	{ "Ethernet Link", 0xf6 }, { 0 },
};

static const struct named_number devices[] = {
	{ "AC Drive", 2 }, { "Motor Overload", 3 }, { "General Purpose Discrete I/O", 7 },
	{ "Communications Adapter", 12 }, { "Programmable Logic Controller", 14 },
	{ "Position Controller", 16 }, { "DC Drive", 19 }, { "Motor Starter", 22 },
	{ "Human-Machine Interface", 24 }, { "Encoder", 34 }, { "Safety Discrete I/O Device", 35 },
	{ "CIP Motion Drive", 37 }, { "Generic Device (keyable)", 43 }, { "Managed Ethernet Switch", 44 },
	{ 0 },
};

static const struct named_number vendors[] = {
	{ "Rockwell Automation/Allen-Bradley", 1 }, { "Festo Corporation", 26 },
	{ "ABB Industrial Systems", 46 }, { "Omron Corporation", 47 }, { "HMS Industrial Networks AB", 90 },
	{ "Beckhoff Automation GmbH", 108 }, { "Mitsubishi Electric Corporation", 161 },
	{ "Schneider Automation, Inc.", 243 }, { "Hilscher GmbH", 283 }, { "Keyence Corporation", 367 },
	{ "Phoenix Contact", 562 }, { 0 },
};
/* clang-format on */

static void describe_call(const struct cip_call *call, struct record *record)
{
	static const char *const segments[CIP_SEGMENTS] = { "class", "instance", "attribute" };

	record_name(record, "service", services, call->service);
	for (unsigned i = 0; i < CIP_SEGMENTS; i++) {
		if (call->path[i] == CIP_NONE)
			continue;
		record_open(record, "path[]");
		record_string(record, "segment_type", segments[i]);
		record_number(record, "value", call->path[i]);
		record_close(record);
	}
	record_string(record, "class_name", name_of_number(classes, call->path[CIP_CLASS]));
	if (call->status != CIP_NONE)
		record_name(record, "status", statuses, (uint32_t)call->status);
	if (call->extended_status != CIP_NONE)
		record_value(record, "status_extended",
			     (struct span){ (const uint8_t *)&call->extended_status, sizeof(uint16_t) },
			     as_hex);
}

static void describe_calls(const struct cip_calls *calls, bool is_request, struct record *record)
{
	const struct cip_call *first = calls->items;

	/* A call that travels the wrong way would not fit the record's schema. */
	if (!calls->count || is_request != (first->status == CIP_NONE))
		return;
	record_open(record, "cip");
	describe_call(first, record);
	for (const struct cip_call *call = first + 1; call < first + calls->count && call->depth; call++) {
		if (is_request != (call->status == CIP_NONE))
			continue;
		record_open(record, "multiple[]");
		describe_call(call, record);
		record_close(record);
	}
	record_close(record);
}

static void describe_identity(const struct enip_message *enip, struct record *record)
{
	const uint8_t *identity = enip->identity;
	uint8_t revision[sizeof "255.255"], *end = put_decimal(revision, identity[IDENTITY_AT_REVISION]);

	end = put_decimal(put_span(end, SPAN(".")), identity[IDENTITY_AT_REVISION + 1]);
	record_open(record, "identity");
	record_number(record, "protocol_version", load_le16(identity));
	record_text(record, "revision", (struct span){ revision, end - revision });
	record_name(record, "vendor_id", vendors, load_le16(identity + IDENTITY_AT_VENDOR));
	record_name(record, "device_type", devices, load_le16(identity + IDENTITY_AT_DEVICE_TYPE));
	record_number(record, "product_code", load_le16(identity + IDENTITY_AT_PRODUCT_CODE));
	record_number(record, "status", load_le16(identity + IDENTITY_AT_STATUS));
	record_number(record, "serial", load_le32(identity + IDENTITY_AT_SERIAL));
	record_text(record, "product_name", enip->product_name);
	if (enip->device_state)
		record_number(record, "state", *enip->device_state);
	record_close(record);
}

void enip_describe(const struct enip_message *enip, bool is_request, struct record *record)
{
	record_open(record, is_request ? "enip.request" : "enip.response");
	record_name(record, "command", enip_commands, enip->command);
	if (!is_request || enip->status)
		record_name(record, "status", enip_statuses, enip->status);
	if (enip->registration) {
		record_number(record, "register_session.protocol_version", load_le16(enip->registration));
		record_number(record, "register_session.options",
			      load_le16(enip->registration + REGISTRATION_AT_OPTIONS));
	}
	if (enip->service && !is_request) {
		record_number(record, "list_services.protocol_version", load_le16(enip->service));
		record_number(record, "list_services.capabilities",
			      load_le16(enip->service + SERVICE_AT_CAPABILITIES));
		record_text(record, "list_services.service_name", enip->service_name);
	}
	if (enip->identity && !is_request)
		describe_identity(enip, record);
	describe_calls(enip->calls, is_request, record);
	record_close(record);
}
