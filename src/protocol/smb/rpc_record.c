#include "protocol/smb/rpc_record.h"

#include "base/json.h"

enum { MAX_INTERFACES = 256 };

struct interface {
	struct rpc_context context;
	uint16_t result, reason;
};

/* clang-format off */
static const struct named_number types[] = {
	{ "REQUEST", RPC_TYPE_REQUEST }, { "PING", 1 }, { "RESPONSE", RPC_TYPE_RESPONSE },
	{ "FAULT", RPC_TYPE_FAULT }, { "WORKING", 4 }, { "NOCALL", 5 }, { "REJECT", 6 }, { "ACK", 7 },
	{ "CL_CANCEL", 8 }, { "FACK", 9 }, { "CANCEL_ACK", 10 }, { "BIND", RPC_TYPE_BIND },
	{ "BINDACK", RPC_TYPE_BIND_ACK }, { "BINDNAK", RPC_TYPE_BIND_NAK },
	{ "ALTER_CONTEXT", RPC_TYPE_ALTER_CONTEXT }, { "ALTER_CONTEXT_RESP", RPC_TYPE_ALTER_CONTEXT_ACK },
	{ "AUTH3", RPC_TYPE_AUTH3 }, { "SHUTDOWN", 17 }, { "CO_CANCEL", 18 }, { "ORPHANED", 19 }, { "RTS", 20 },
	{ 0 },
};
/* clang-format on */

static bool is_datagram(struct span packet)
{
	return packet.data[0] == DATAGRAM_VERSION;
}

/* Suricata reads it as little-endian, whatever the datagram says, and records must agree with its records. */
static struct rpc_context activity_of(struct span datagram)
{
	static const uint8_t header[RPC_HEADER_LEN] = { [RPC_AT_FORMAT] = RPC_FORMAT_LITTLE_ENDIAN };

	return rpc_read_interface(header, datagram.data + DATAGRAM_ACTIVITY,
				  datagram.data + DATAGRAM_INTERFACE_VERSION);
}

static uint32_t rpc_call_id(struct span packet)
{
	return rpc_load32(packet.data,
			  packet.data + (is_datagram(packet) ? DATAGRAM_SEQUENCE : RPC_AT_CALL_ID));
}

bool rpc_summary_awaits(const struct rpc_summary *summary, struct span packet)
{
	if (summary->is_complete || summary->call_id != rpc_call_id(packet) ||
	    (is_datagram(packet) && memcmp(summary->activity, activity_of(packet).uuid, UUID_LEN) != 0))
		return false;
	return !rpc_is_from_client(packet.data) ||
	       (summary->request.fragments && !summary->has_whole_request);
}

static void add_interface(struct parse *parse, struct rpc_summary *summary, struct rpc_context context)
{
	struct interface interface = { context };

	interface.context.answered = false;
	record_keep(parse, &summary->interfaces,
		    (struct span){ (const uint8_t *)&interface, sizeof interface },
		    MAX_INTERFACES * sizeof interface);
}

static void add_offered(struct parse *parse, struct rpc_summary *summary, struct span packet)
{
	struct span rest = span_from(packet, RPC_AT_BODY);
	const uint8_t *list = span_take(&rest, LIST_HEADER_LEN), *item;

	for (unsigned i = 0; list && i < *list && (item = span_take(&rest, 4 + SYNTAX_LEN)); i++) {
		add_interface(parse, summary, rpc_read_interface(packet.data, item + 4, item + 4 + UUID_LEN));
		rest = span_from(rest, (size_t)item[2] * SYNTAX_LEN);
	}
}

static void add_results(struct rpc_summary *summary, struct span packet)
{
	struct interface *interfaces = (struct interface *)summary->interfaces.data;
	struct span rest = rpc_bind_results(packet);
	const uint8_t *result;

	for (size_t i = 0;
	     i < summary->interfaces.len / sizeof *interfaces && (result = span_take(&rest, RESULT_LEN));
	     i++) {
		interfaces[i].context.answered = true;
		interfaces[i].result = rpc_load16(packet.data, result);
		interfaces[i].reason = rpc_load16(packet.data, result + 2);
	}
}

static void add_called(struct parse *parse, struct rpc_summary *summary, const struct rpc *rpc, uint16_t id)
{
	const struct rpc_context *contexts = (const struct rpc_context *)rpc->contexts.data;

	for (size_t i = 0; i < rpc->contexts.len / sizeof *contexts; i++)
		if (contexts[i].id == id)
			add_interface(parse, summary, contexts[i]);
}

static void add_datagram(struct rpc_summary *summary, struct rpc_half *half, struct span packet)
{
	memcpy(summary->activity, activity_of(packet).uuid, UUID_LEN);
	summary->operation = rpc_load16(packet.data, packet.data + DATAGRAM_OPERATION);
	half->type = packet.data[DATAGRAM_TYPE];
	half->stub_bytes += rpc_datagram_body(packet).len;
}

static void add_packet(struct parse *parse, struct rpc_summary *summary, const struct rpc *rpc,
		       struct rpc_half *half, struct span packet)
{
	summary->minor_version = packet.data[1];
	half->type = packet.data[RPC_AT_TYPE];
	/* Outside SMB, Suricata counts a response from the end of the common header. */
	half->stub_bytes += span_from(packet, half == &summary->response && !rpc->smb_version ? RPC_HEADER_LEN
											      : RPC_AT_BODY)
				    .len;
	if (half->type == RPC_TYPE_BIND) {
		add_offered(parse, summary, packet);
	} else if (half->type == RPC_TYPE_BIND_ACK) {
		add_results(summary, packet);
	} else if (half->type == RPC_TYPE_REQUEST && half->fragments == 1 && packet.len >= RPC_AT_BODY) {
		summary->operation = rpc_load16(packet.data, packet.data + RPC_AT_OPERATION);
		add_called(parse, summary, rpc, rpc_load16(packet.data, packet.data + RPC_AT_CONTEXT));
	}
}

void rpc_summary_add(struct parse *parse, struct rpc_summary *summary, const struct rpc *rpc,
		     struct span packet)
{
	const bool is_request = rpc_is_from_client(packet.data);
	struct rpc_half *half = is_request ? &summary->request : &summary->response;
	const bool is_last =
		is_datagram(packet)
			? (packet.data[DATAGRAM_FLAGS] & (DATAGRAM_FLAG_FRAGMENT | DATAGRAM_FLAG_LAST)) !=
				  DATAGRAM_FLAG_FRAGMENT
			: packet.data[RPC_AT_FLAGS] & RPC_FLAG_LAST;

	summary->call_id = rpc_call_id(packet);
	summary->version = packet.data[0];
	half->fragments++;
	if (is_datagram(packet))
		add_datagram(summary, half, packet);
	else
		add_packet(parse, summary, rpc, half, packet);
	summary->has_whole_request |= is_request && is_last;
	summary->is_complete = is_last && !is_request;
}

static void describe_version(struct record *record, const char *key, uint16_t major, uint16_t minor)
{
	uint8_t text[sizeof "65535.65535"];

	record_text(record, key,
		    (struct span){ text, put_decimal(put_span(put_decimal(text, major), SPAN(".")), minor) -
						 text });
}

static void describe_interfaces(const struct rpc_summary *summary, bool in_smb, struct record *record)
{
	const struct interface *interfaces = (const struct interface *)summary->interfaces.data;

	for (size_t i = 0; i < summary->interfaces.len / sizeof *interfaces; i++) {
		const struct rpc_context *context = &interfaces[i].context;

		record_open(record, "interfaces[]");
		record_value(record, "uuid", (struct span){ context->uuid, UUID_LEN }, as_uuid);
		describe_version(record, "version", context->version, context->minor_version);
		if (context->answered)
			record_number(record, "ack_result", interfaces[i].result);
		if (context->answered && in_smb)
			record_number(record, "ack_reason", interfaces[i].reason);
		record_close(record);
	}
}

void rpc_summary_describe(const struct rpc_summary *summary, bool in_smb, struct record *record)
{
	const struct rpc_half *request = &summary->request, *response = &summary->response;

	record_open(record, in_smb ? "smb.dcerpc" : "dcerpc");
	record_string(record, "request",
		      request->fragments ? name_of_number(types, request->type) : "REQUEST_LOST");
	if (request->fragments && request->type == RPC_TYPE_REQUEST) {
		record_number(record, in_smb ? "opnum" : "req.opnum", summary->operation);
		record_number(record, "req.frag_cnt", request->fragments);
		record_number(record, "req.stub_data_size", request->stub_bytes);
	}
	describe_interfaces(summary, in_smb, record);
	record_string(record, "response",
		      response->fragments ? name_of_number(types, response->type) : "UNREPLIED");
	if (response->fragments && response->type == RPC_TYPE_RESPONSE) {
		record_number(record, "res.frag_cnt", response->fragments);
		record_number(record, "res.stub_data_size", response->stub_bytes);
	}
	if (summary->version == DATAGRAM_VERSION)
		record_value(record, "activityuuid", (struct span){ summary->activity, UUID_LEN }, as_uuid);
	record_number(record, summary->version == DATAGRAM_VERSION ? "seqnum" : "call_id", summary->call_id);
	if (!in_smb)
		describe_version(record, "rpc_version", summary->version, summary->minor_version);
	record_close(record);
}
