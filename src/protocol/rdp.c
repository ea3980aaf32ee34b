/* RDP's connection request and confirmation (MS-RDPBCGR 2.2.1), after which TLS usually takes over. */
#include "protocol/gather.h"
#include "protocol/value.h"

enum {
	RDP_PORT = 3389,
	TPKT_VERSION = 3,
	TPKT_HEADER_LEN = 4,
	AT_CODE = 5,
	CONNECTION_REQUEST = 0xe0,
	TLS_HANDSHAKE = 22
};

static struct record_size measure_packet(const uint8_t *header)
{
	return (struct record_size){ header[0] == TPKT_VERSION ? load_be16(header + 2) : GATHER_MALFORMED };
}

struct rdp {
	struct gather gather[2];
	bool without_tls;
};

static size_t rdp_parse(struct parse *parse, struct span bytes)
{
	static const struct framing framing = { TPKT_HEADER_LEN, measure_packet };
	struct rdp *rdp = parse->state;
	struct gather *gather = &rdp->gather[parse->direction];
	struct span rest = bytes, header;

	while (!rdp->without_tls) {
		gather_rest(gather, &rest);
		if (!rest.len)
			break;
		if (gather_between_records(gather) && rest.data[0] == TLS_HANDSHAKE) {
			parse->hand_over = true;
			parse->next_protocol = "tls";
			return bytes.len - rest.len;
		}
		rdp->without_tls = gather_next(parse, gather, &framing, &rest, &header) == GATHERED_GARBAGE;
	}
	return bytes.len;
}

static enum probe rdp_probe(const struct parse *parse, struct span bytes)
{
	if (!on_port(parse, RDP_PORT) || bytes.data[0] != TPKT_VERSION)
		return PROBE_NO;
	if (bytes.len <= AT_CODE)
		return PROBE_MORE;
	return bytes.data[AT_CODE] == CONNECTION_REQUEST ? probe_sent_by(parse, true) : PROBE_NO;
}

const struct protocol rdp_protocol = {
	.name = "rdp",
	.port = RDP_PORT,
	.rule_names = "rdp",
	.transports = ON_TCP,
	.state_size = sizeof(struct rdp),
	.probe = rdp_probe,
	.parse = rdp_parse,
	.finish = gather_finish_pair,
};
