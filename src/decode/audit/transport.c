/* Events in TCP, UDP, SCTP and ESP headers. */
#include "decode/audit/audit.h"
#include "decode/tcp_options.h"

enum { ESP_BYTES = 8 };

static bool has_valid_len(struct span option)
{
	enum { SACK_BLOCK = 8, MIN_COOKIE = 4, MAX_COOKIE = 16, EXPERIMENT_ID = 2, OLD_COOKIE = 8 };
	const size_t len = option.len - 2;
	switch (option.data[0]) {
	case TCP_OPTION_MSS:
		return len == sizeof(uint16_t);
	case TCP_OPTION_SCALE:
		return len == 1;
	case TCP_OPTION_SACK_PERMITTED:
		return len == 0;
	case TCP_OPTION_SACK:
		return len % SACK_BLOCK == 0;
	case TCP_OPTION_TIMESTAMPS:
		return len == 2 * sizeof(uint32_t);
	case TCP_OPTION_MD5:
		return len == 16;
	case TCP_OPTION_AUTHENTICATION:
		return len >= 2;
	case TCP_OPTION_FAST_OPEN:
		return len == 0 || (len >= MIN_COOKIE && len <= MAX_COOKIE && len % 2 == 0);
	case TCP_OPTION_EXPERIMENT_1: /* as Fast Open used them, before it had a number */
	case TCP_OPTION_EXPERIMENT_2:
		return len == EXPERIMENT_ID || len == EXPERIMENT_ID + OLD_COOKIE;
	default:
		return true;
	}
}

static void audit_tcp_options(struct packet_events *events, struct span options)
{
	const uint64_t single = BIT(TCP_OPTION_MSS) | BIT(TCP_OPTION_SCALE) | BIT(TCP_OPTION_SACK_PERMITTED) |
				BIT(TCP_OPTION_SACK) | BIT(TCP_OPTION_TIMESTAMPS) | BIT(TCP_OPTION_FAST_OPEN);
	uint64_t seen = 0;
	for (struct span option; tcp_option_take(&options, &option);) {
		const uint64_t bit = option.data[0] < 64 ? BIT(option.data[0]) & single : 0;
		if (!has_valid_len(option))
			RAISE(events, tcp_opt_invalid_len);
		else if (seen & bit)
			RAISE(events, tcp_opt_duplicate);
		else
			seen |= bit;
	}
	if (options.len >= 2)
		RAISE(events, tcp_opt_invalid_len);
}

static void audit_tcp(struct packet_events *events, struct span tcp)
{
	if (tcp.len < TCP_BYTES)
		RAISE(events, tcp_pkt_too_small);
	else if (tcp_header_len(tcp.data) > tcp.len)
		RAISE(events, tcp_hlen_too_small);
	else if (tcp_header_len(tcp.data) < TCP_BYTES)
		RAISE(events, tcp_invalid_optlen);
	else
		audit_tcp_options(events, tcp_options(tcp.data));
}

static void audit_udp(const struct audit *audit, struct span udp)
{
	const size_t len = udp.len < UDP_BYTES ? 0 : load_be16(udp.data + UDP_LENGTH);
	if (udp.len < UDP_BYTES)
		RAISE(audit->events, udp_hlen_too_small);
	else if (len > udp.len)
		RAISE(audit->events, udp_pkt_too_small);
	else if (len < UDP_BYTES)
		RAISE(audit->events, udp_len_invalid);
	else
		audit_udp_tunnel(audit, load_be16(udp.data + 2),
				 (struct span){ udp.data + UDP_BYTES, len - UDP_BYTES });
}

bool audit_transport(const struct audit *audit, uint8_t protocol, struct span bytes)
{
	if (protocol == IPPROTO_TCP)
		audit_tcp(audit->events, bytes);
	else if (protocol == IPPROTO_UDP)
		audit_udp(audit, bytes);
	else if (protocol == IPPROTO_GRE)
		audit_gre(audit, bytes);
	else if (protocol == IPPROTO_SCTP && bytes.len < SCTP_BYTES)
		RAISE(audit->events, sctp_pkt_too_small);
	else if (protocol == IPPROTO_ESP && bytes.len < ESP_BYTES)
		RAISE(audit->events, esp_pkt_too_small);
	else
		return protocol == IPPROTO_SCTP || protocol == IPPROTO_ESP;
	return true;
}
