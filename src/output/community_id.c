/* https://github.com/corelight/community-id-spec */
#include <netinet/in.h>
#include <openssl/sha.h>

#include "output/format.h"

enum { MAX_HASHED_BYTES = 40 };

struct endpoint {
	address_t address;
	uint16_t port;
};

/* The ICMP type that answers, or is answered by, this one; -1 for a one-way message. */
static int icmp_counterpart(uint8_t ip_proto, uint8_t type)
{
	static const struct {
		uint8_t ip_proto, request, reply;
	} pairs[] = {
		{ IPPROTO_ICMP, 8, 0 },	      { IPPROTO_ICMP, 10, 9 },	    { IPPROTO_ICMP, 13, 14 },
		{ IPPROTO_ICMP, 15, 16 },     { IPPROTO_ICMP, 17, 18 },	    { IPPROTO_ICMPV6, 128, 129 },
		{ IPPROTO_ICMPV6, 130, 131 }, { IPPROTO_ICMPV6, 133, 134 }, { IPPROTO_ICMPV6, 135, 136 },
		{ IPPROTO_ICMPV6, 139, 140 }, { IPPROTO_ICMPV6, 144, 145 },
	};
	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		if (pairs[i].ip_proto == ip_proto && (type == pairs[i].request || type == pairs[i].reply))
			return type == pairs[i].request ? pairs[i].reply : pairs[i].request;
	return -1;
}

static uint8_t *put_big_endian(uint8_t *at, address_t value, unsigned len)
{
	while (len--)
		*at++ = (uint8_t)(value >> 8 * len);
	return at;
}

void community_id_format(struct text *text, const struct queued *event, uint16_t seed)
{
	struct endpoint ends[2] = { { event->source, event->source_port },
				    { event->destination, event->destination_port } };
	bool one_way = false;
	if (event->has_icmp) {
		int counterpart = icmp_counterpart(event->ip_proto, event->icmp_type);
		one_way = counterpart < 0;
		ends[0].port = event->icmp_type;
		ends[1].port = one_way ? event->icmp_code : (uint16_t)counterpart;
	}
	bool swap = !one_way && (ends[0].address == ends[1].address ? ends[0].port > ends[1].port
								    : ends[0].address > ends[1].address);
	unsigned address_len = event->ip_version == 4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);

	uint8_t hashed[MAX_HASHED_BYTES];
	uint8_t *at = put_big_endian(hashed, seed, sizeof seed);
	at = put_big_endian(at, ends[swap].address, address_len);
	at = put_big_endian(at, ends[!swap].address, address_len);
	*at++ = event->ip_proto;
	*at++ = 0;
	if (event->has_ports || event->has_icmp) {
		at = put_big_endian(at, ends[swap].port, sizeof(uint16_t));
		at = put_big_endian(at, ends[!swap].port, sizeof(uint16_t));
	}
	uint8_t digest[SHA_DIGEST_LENGTH];
	SHA1(hashed, (size_t)(at - hashed), digest);
	text_put(text, "1:");
	text_base64(text, (struct span){ digest, sizeof digest });
}
