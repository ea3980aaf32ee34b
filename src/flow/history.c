#include "flow/history.h"

#include <netinet/in.h>

void flow_history_begin(struct flow_history *history, const struct packet *packet, enum direction direction,
			bool is_new)
{
	struct sender_history *sender = &history->sender[direction];
	assert(packet->data);
	const uint8_t *macs = packet_macs(packet);

	if (is_new)
		*history = (struct flow_history){ .has_macs = macs };
	if (is_new && macs) {
		memcpy(history->mac[!direction], macs, MAC_BYTES);
		memcpy(history->mac[direction], macs + MAC_BYTES, MAC_BYTES);
	}
	sender->min_ttl = packet->ttl;
	if (packet->ip_proto == IPPROTO_ICMP || packet->ip_proto == IPPROTO_ICMPV6) {
		sender->icmp_type = packet->data[packet->l4];
		sender->icmp_code = packet->data[packet->l4 + 1];
	}
	if (is_new && packet->ip_proto == IPPROTO_ESP && packet->l4 + sizeof history->spi <= packet->len)
		history->spi = load_be32(packet->data + packet->l4);
}

void flow_history_reverse(struct flow_history *history)
{
	const struct flow_history before = *history;
	for (unsigned direction = 0; direction < 2; direction++) {
		history->sender[direction] = before.sender[!direction];
		memcpy(history->mac[direction], before.mac[!direction], MAC_BYTES);
	}
}
