/* DCE/RPC straight over TCP or UDP. */
#include <netinet/in.h>

#include "protocol/record/exchange.h"
#include "protocol/smb/rpc_fragments.h"
#include "protocol/smb/rpc_record.h"

struct dcerpc {
	struct rpc rpc;
	struct rpc_fragments *fragments[2];
	struct exchange_list waiting;
	struct logged_call *latest; /* that of the packet being read */
};

struct logged_call {
	struct exchange exchange;
	struct rpc_summary summary;
};

static bool complete(struct parse *parse, struct exchange *exchange, struct record *record)
{
	struct rpc_summary *summary = &CONTAINER_OF(exchange, struct logged_call, exchange)->summary;

	rpc_summary_describe(summary, false, record);
	kept_clear(parse, &summary->interfaces);
	return true;
}

/* A call stays open until rules have seen its last packet, so that their alerts can show it. */
static void close_latest(struct parse *parse, struct dcerpc *dcerpc)
{
	if (dcerpc->latest && dcerpc->latest->summary.is_complete)
		exchange_close(parse, &dcerpc->waiting, &dcerpc->latest->exchange);
	dcerpc->latest = NULL;
}

static void observe(struct parse *parse, const struct rpc *rpc, struct span packet)
{
	struct dcerpc *dcerpc = parse->state;

	close_latest(parse, dcerpc);
	/* Some clients give every call one number, so the latest that fits is taken. */
	for (struct exchange *each = dcerpc->waiting.first; each; each = each->next)
		if (rpc_summary_awaits(&CONTAINER_OF(each, struct logged_call, exchange)->summary, packet))
			dcerpc->latest = CONTAINER_OF(each, struct logged_call, exchange);
	dcerpc->waiting.complete = complete;
	if (!dcerpc->latest)
		dcerpc->latest = exchange_open(parse, &dcerpc->waiting, 0, sizeof *dcerpc->latest);
	if (dcerpc->latest)
		rpc_summary_add(parse, &dcerpc->latest->summary, rpc, packet);
}

static void describe(struct parse *parse, struct message *message, struct record *record)
{
	const struct logged_call *call = ((const struct dcerpc *)parse->state)->latest;

	if (!call)
		return;
	record->tx_id = call->exchange.tx_id;
	rpc_summary_describe(&call->summary, false, record);
}

static enum probe dcerpc_probe(const struct parse *parse, struct span bytes)
{
	if (parse->ip_proto != IPPROTO_TCP)
		return rpc_is_datagram(bytes) ? probe_sent_by(parse, rpc_is_from_client(bytes.data))
					      : PROBE_NO;
	if (bytes.len < RPC_HEADER_LEN)
		return probe_prefix(bytes, SPAN("\x05")) == PROBE_NO ? PROBE_NO : PROBE_MORE;
	if (!rpc_is_header(bytes.data))
		return PROBE_NO;
	return parse->midstream ? probe_sent_by(parse, rpc_is_from_client(bytes.data)) : PROBE_YES;
}

static size_t dcerpc_parse(struct parse *parse, struct span bytes)
{
	struct dcerpc *dcerpc = parse->state;
	dcerpc->rpc.observe = record_is_logged(parse) ? observe : NULL;
	if (parse->ip_proto != IPPROTO_TCP && record_is_logged(parse) && rpc_is_datagram(bytes) &&
	    rpc_datagram_is_call(bytes.data))
		observe(parse, &dcerpc->rpc, bytes);
	if (parse->ip_proto == IPPROTO_TCP)
		rpc_read_stream(parse, &dcerpc->rpc, bytes);
	else
		rpc_fragments_take(parse, &dcerpc->rpc, &dcerpc->fragments[parse->direction], bytes);
	close_latest(parse, dcerpc);
	return bytes.len;
}

static void dcerpc_gap(struct parse *parse, uint64_t len)
{
	rpc_gap(parse, &((struct dcerpc *)parse->state)->rpc, len);
}

static void dcerpc_finish(struct parse *parse)
{
	struct dcerpc *dcerpc = parse->state;
	for (unsigned direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
		parse->direction = (uint8_t)direction;
		rpc_fragments_finish(parse, &dcerpc->rpc, &dcerpc->fragments[direction]);
	}
	rpc_finish(parse, &dcerpc->rpc);
	exchange_close_all(parse, &dcerpc->waiting);
}

static const struct field fields[] = { RPC_ROWS(0) };

static const struct record_type record_type = { "dcerpc",
						.help = "each bind or call outside SMB, with its answer",
						.describe = describe };

const struct protocol dcerpc_protocol = {
	.name = "dcerpc",
	.rule_names = "dcerpc",
	.transports = ON_TCP | ON_UDP,
	.joins_datagrams = true,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.record = &record_type,
	.state_size = sizeof(struct dcerpc),
	.probe = dcerpc_probe,
	.parse = dcerpc_parse,
	.gap = dcerpc_gap,
	.finish = dcerpc_finish,
};
