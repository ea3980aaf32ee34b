/* DCE/RPC straight over TCP or UDP. */
#include <netinet/in.h>

#include "protocol/smb/rpc_fragments.h"

struct dcerpc {
	struct rpc rpc;
	struct rpc_fragments *fragments[2];
};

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
	if (parse->ip_proto == IPPROTO_TCP)
		rpc_read_stream(parse, &dcerpc->rpc, bytes);
	else
		rpc_fragments_take(parse, &dcerpc->rpc, &dcerpc->fragments[parse->direction], bytes);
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
}

static const struct field fields[] = { RPC_ROWS(0) };

const struct protocol dcerpc_protocol = {
	.name = "dcerpc",
	.rule_names = "dcerpc",
	.transports = ON_TCP | ON_UDP,
	.joins_datagrams = true,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.state_size = sizeof(struct dcerpc),
	.probe = dcerpc_probe,
	.parse = dcerpc_parse,
	.gap = dcerpc_gap,
	.finish = dcerpc_finish,
};
