#include "port/nfqueue/rejects.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <stddef.h>
#include <unistd.h>

#include "decode/decode.h"

bool rejects_init(struct rejects *rejects, struct error *error)
{
	hash_key_init(&rejects->key);
	rejects->ipv6 = socket(AF_INET6, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_RAW);
	rejects->ipv4 = socket(AF_INET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_RAW);
	return rejects->ipv4 >= 0 ||
	       error_set(error, "cannot open a raw socket: %m; weir must start as root");
}

void rejects_fini(struct rejects *rejects)
{
	if (rejects->ipv4 >= 0)
		close(rejects->ipv4);
	if (rejects->ipv6 >= 0)
		close(rejects->ipv6);
}

static bool is_ipv4(struct span packet)
{
	return packet.data[0] >> 4 == 4;
}

/* From the addresses on. The kernel fills in some of the fields before them. */
static uint64_t hash_of(const struct rejects *rejects, struct span packet)
{
	size_t start = is_ipv4(packet) ? offsetof(struct iphdr, saddr) : offsetof(struct ip6_hdr, ip6_src);
	return hash_bytes(&rejects->key, packet.data + start, packet.len - start);
}

bool rejects_send(struct rejects *rejects, struct span packet)
{
	uint64_t hash = hash_of(rejects, packet);
	rejects->sent[hash % REMEMBERED_REJECTS] = hash;
	if (is_ipv4(packet)) {
		struct sockaddr_in to = { .sin_family = AF_INET };
		memcpy(&to.sin_addr, packet.data + offsetof(struct iphdr, daddr), sizeof to.sin_addr);
		return sendto(rejects->ipv4, packet.data, packet.len, 0, (struct sockaddr *)&to, sizeof to) >=
		       0;
	}
	struct sockaddr_in6 to = { .sin6_family = AF_INET6 };
	memcpy(&to.sin6_addr, packet.data + offsetof(struct ip6_hdr, ip6_dst), sizeof to.sin6_addr);
	return sendto(rejects->ipv6, packet.data, packet.len, 0, (struct sockaddr *)&to, sizeof to) >= 0;
}

/* Spares nearly every packet the hash. */
static bool looks_like_reject(struct span packet)
{
	if (packet.len < sizeof(struct ip6_hdr) || packet.len > MAX_REJECT_BYTES)
		return false;
	uint8_t protocol = packet.data[is_ipv4(packet) ? offsetof(struct iphdr, protocol)
						       : offsetof(struct ip6_hdr, ip6_nxt)];
	size_t header_len = is_ipv4(packet) ? sizeof(struct iphdr) : sizeof(struct ip6_hdr);
	return protocol == IPPROTO_TCP ? packet.len == header_len + sizeof(struct tcphdr)
				       : protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6;
}

bool rejects_recognise(struct rejects *rejects, struct span packet)
{
	if (!looks_like_reject(packet))
		return false;
	uint64_t hash = hash_of(rejects, packet);
	return rejects->sent[hash % REMEMBERED_REJECTS] == hash;
}
