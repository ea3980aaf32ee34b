/*
 * tcpdump expressions on a decoded packet. libpcap's programs expect the transport header straight after the
 * IP header, so they are shown the packet without its link headers and extension headers.
 */
#include "base/heap.h"
#include "policy/filter.h"

enum { IPV4_LENGTH = 2, IPV4_PROTOCOL = 9, IPV6_LENGTH = 4, IPV6_NEXT = 6, IPV6_BYTES = 40 };

bool expression_compile(struct bpf_program *program, struct document *document, const yaml_node_t *value)
{
	const char *text = document_text(document, value);
	if (!text)
		return false;
	pcap_t *compiler = pcap_open_dead(DLT_RAW, UINT16_MAX);
	if (!compiler)
		heap_exhausted();
	bool compiled = pcap_compile(compiler, program, text, true, PCAP_NETMASK_UNKNOWN) == 0 ||
			document_refuse(document, value, "filter `%.100s`: %s%s", text, pcap_geterr(compiler),
					strstr(text, "vlan") ? "; write a list, as in {vlans: [10]}" : "");
	pcap_close(compiler);
	return compiled;
}

void expression_fini(struct bpf_program *program)
{
	pcap_freecode(program);
}

static struct span without_extensions(const struct packet *packet, size_t header_len, size_t end,
				      uint8_t *scratch)
{
	size_t rest = min_u64(end - packet->l4, UINT16_MAX - header_len);
	bool is_v4 = packet->ip_version == 4;
	uint16_t length = __builtin_bswap16((uint16_t)(is_v4 ? header_len + rest : rest));
	memcpy(scratch, packet->data + packet->l3, header_len);
	memcpy(scratch + header_len, packet->data + packet->l4, rest);
	memcpy(scratch + (is_v4 ? IPV4_LENGTH : IPV6_LENGTH), &length, sizeof length);
	scratch[is_v4 ? IPV4_PROTOCOL : IPV6_NEXT] = packet->ip_proto;
	return (struct span){ scratch, header_len + rest };
}

bool expression_fits(const struct bpf_program *program, const struct visit *visit)
{
	const struct packet *packet = visit->packet;
	const uint8_t *ip = packet->data + packet->l3;
	size_t header_len = packet->ip_version == 4 ? 4 * (ip[0] & 0xfU) : IPV6_BYTES;
	/* Link padding is left out, where the decoder has measured the payload. */
	size_t end = packet->flags & (PACKET_TUNNEL | PACKET_MALFORMED)
			     ? packet->len
			     : packet->payload + packet->payload_len;
	struct span bytes = { ip, end - packet->l3 };
	/* What follows a fragment's header may be no transport header at all. */
	if (UNLIKELY(packet->l4 > packet->l3 + header_len) && !(packet->flags & PACKET_FRAGMENT))
		bytes = without_extensions(packet, header_len, end, visit->scratch);
	struct pcap_pkthdr header = { .caplen = bytes.len, .len = bytes.len + packet->payload_lost };
	return pcap_offline_filter(program, &header, bytes.data);
}
