/* Sizes and field offsets of the headers that more than one file reads. */
#pragma once

#include <netinet/in.h>

#include "decode/packet.h"

enum ether_type {
	ETHER_NONE = 0,
	MAX_ETHER_LENGTH = 1500, /* up to here the field is an 802.3 length */
	ETHER_IPV4 = 0x0800,
	ETHER_BRIDGED = 0x6558, /* a whole Ethernet frame follows */
	ETHER_VLAN = 0x8100,
	ETHER_IPV6 = 0x86dd,
	ETHER_PPP = 0x880b,
	ETHER_MPLS = 0x8847,
	ETHER_MPLS_MULTICAST = 0x8848,
	ETHER_PPPOE = 0x8864,
	ETHER_QINQ = 0x88a8,
	ETHER_ERSPAN = 0x88be,
	ETHER_ERSPAN3 = 0x22eb,
	ETHER_BACKBONE = 0x88e7,
	ETHER_FABRIC_PATH = 0x8903,
	ETHER_VN_TAG = 0x8926,
	ETHER_E_TAG = 0x893f,
	ETHER_NSH = 0x894f,
	ETHER_QINQ_OLD = 0x9100,
};

enum { MAC_BYTES = 6, ETHERNET_TYPE = 12, ETHERNET_BYTES = 14 };
enum { PPPOE_LENGTH = 4, PPPOE_BYTES = 6, PPP_PROTOCOL_BYTES = 2 };

enum {
	IPV4_LENGTH = 2,
	IPV4_ID = 4,
	IPV4_FRAGMENT = 6,
	IPV4_TTL = 8,
	IPV4_PROTOCOL = 9,
	IPV4_CHECKSUM = 10,
	IPV4_SOURCE = 12,
	IPV4_BYTES = 20,
	IPV4_PLAIN = 0x45, /* the first byte when there are no options */
	IPV4_MORE = 0x2000,
	IPV4_OFFSET = 0x1fff,
};

enum { IPV6_LENGTH = 4, IPV6_NEXT = 6, IPV6_HOPS = 7, IPV6_SOURCE = 8, IPV6_BYTES = 40 };
enum { FRAGMENT6_PLACE = 2, FRAGMENT6_ID = 4, FRAGMENT6_BYTES = 8 };
enum { FRAGMENT6_MORE = 0x0001, FRAGMENT6_OFFSET = 0xfff8 };

enum { TCP_SEQ = 4, TCP_ACK_SEQ = 8, TCP_WORDS = 12, TCP_FLAGS = 13, TCP_CHECKSUM = 16, TCP_BYTES = 20 };
enum { UDP_LENGTH = 4, UDP_CHECKSUM = 6, UDP_BYTES = 8 };
enum { SCTP_CHECKSUM = 8, SCTP_BYTES = 12 };
enum { ICMP_CHECKSUM = 2, ICMP_BYTES = 8 };
enum { GRE_CHECKSUM = 4, GRE_BYTES = 4, GRE_HAS_CHECKSUM = 0x8000 };

static inline void wire_put16(uint8_t *at, uint16_t value)
{
	at[0] = value >> 8;
	at[1] = value & 0xff;
}

static inline void wire_put32(uint8_t *at, uint32_t value)
{
	wire_put16(at, value >> 16);
	wire_put16(at + 2, value & 0xffff);
}

static inline size_t ipv4_header_len(const uint8_t *ip)
{
	return (ip[0] & 0x0f) * 4;
}

static inline size_t tcp_header_len(const uint8_t *tcp)
{
	return (tcp[TCP_WORDS] >> 4) * 4;
}

static inline size_t ip_address_len(const struct packet *packet)
{
	return packet->ip_version == 4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

/* Where the source address lies in the IP header. The destination follows it. */
static inline size_t ip_source_offset(const struct packet *packet)
{
	return packet->ip_version == 4 ? IPV4_SOURCE : IPV6_SOURCE;
}

/* Writes the length field of an IP packet that is `len` bytes long in all. False if it does not fit. */
static inline bool ip_put_length(uint8_t *ip, size_t len)
{
	bool is_v4 = ip[0] >> 4 == 4;
	size_t field = is_v4 ? len : len - IPV6_BYTES;
	if (field > UINT16_MAX)
		return false;
	wire_put16(ip + (is_v4 ? IPV4_LENGTH : IPV6_LENGTH), field);
	return true;
}
