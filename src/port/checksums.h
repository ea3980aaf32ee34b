/* When a frame's checksums need no second look. */
#pragma once

#include "port/frame.h"

/* Takes NULL too. */
static inline bool frame_has_pending_checksum(const struct rte_mbuf *frame)
{
	return frame && frame->ol_flags & FRAME_CHECKSUM_PENDING;
}

/*
 * In a tunnel, a NIC's status speaks of whichever headers that NIC happens to know. Behind IPv6 extension
 * headers, some report as good a checksum that they have not checked.
 */
static inline bool nic_vouches(const struct rte_mbuf *frame, const struct packet *packet)
{
	enum { IPV6_HEADER_BYTES = 40 };
	uint32_t transport = frame->packet_type & RTE_PTYPE_L4_MASK;
	return (frame->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD &&
	       (packet->ip_version == 6
			? packet->l4 - packet->l3 == IPV6_HEADER_BYTES
			: (frame->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) == RTE_MBUF_F_RX_IP_CKSUM_GOOD) &&
	       (transport == RTE_PTYPE_L4_TCP || transport == RTE_PTYPE_L4_UDP) &&
	       !(frame->packet_type & RTE_PTYPE_TUNNEL_MASK);
}
