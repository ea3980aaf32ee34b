#include "base/text.h"

#include <arpa/inet.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <time.h>

#include "base/heap.h"

enum { MAX_DIGITS = 20, MICROSECOND_DIGITS = 6, PROTOCOL_DIGITS = 3, MAX_TIME_BYTES = 64 };
enum { SECONDS_KEPT = 16 };

void text_fini(struct text *text)
{
	free(text->data);
	*text = (struct text){ 0 };
}

void text_grow(struct text *text, size_t len)
{
	text->capacity = 2 * (text->len + len + 1);
	char *larger = heap_zalloc(1, text->capacity);
	if (text->len)
		memcpy(larger, text->data, text->len);
	free(text->data);
	text->data = larger;
}

static void padded_number(struct text *text, uint64_t number, size_t width)
{
	char digits[MAX_DIGITS];
	size_t count = 0;
	for (; number || count < width; number /= 10)
		digits[sizeof digits - ++count] = (char)('0' + number % 10);
	text_add(text, digits + sizeof digits - count, count);
}

void text_number(struct text *text, uint64_t number)
{
	padded_number(text, number, 1);
}

void text_hex_number(struct text *text, uint64_t number, size_t width)
{
	char digits[MAX_DIGITS];
	size_t count = 0;
	for (; number || count < width; number >>= 4)
		digits[sizeof digits - ++count] = "0123456789abcdef"[number & 0xf];
	text_add(text, digits + sizeof digits - count, count);
}

void text_address(struct text *text, address_t address, unsigned ip_version)
{
	enum { MAX_IPV4_BYTES = sizeof "255.255.255.255." };
	if (ip_version != 4) {
		const uint64_t wire[2] = { htobe64((uint64_t)(address >> 64)), htobe64((uint64_t)address) };
		text->len += strlen(
			inet_ntop(AF_INET6, wire, text_room(text, INET6_ADDRSTRLEN), INET6_ADDRSTRLEN));
		return;
	}
	/* Nearly every event has two, and inet_ntop() goes through sprintf(). */
	char *out = text_room(text, MAX_IPV4_BYTES);
	for (unsigned shift = 32; shift;) {
		const uint8_t byte = (uint8_t)((uint32_t)address >> (shift -= 8));
		if (byte >= 100)
			*out++ = (char)('0' + byte / 100);
		if (byte >= 10)
			*out++ = (char)('0' + byte / 10 % 10);
		*out++ = (char)('0' + byte % 10);
		*out++ = '.';
	}
	text->len = (size_t)(out - text->data) - 1;
}

void text_protocol(struct text *text, uint8_t ip_proto)
{
	/* IANA's keywords. */
	static const char *const names[UINT8_MAX + 1] = {
		[IPPROTO_ICMP] = "ICMP",
		[IPPROTO_IGMP] = "IGMP",
		[IPPROTO_IPIP] = "IP-in-IP",
		[IPPROTO_TCP] = "TCP",
		[IPPROTO_UDP] = "UDP",
		[IPPROTO_IPV6] = "IPv6",
		[IPPROTO_GRE] = "GRE",
		[IPPROTO_ESP] = "ESP",
		[IPPROTO_AH] = "AH",
		[IPPROTO_ICMPV6] = "IPv6-ICMP",
		[IPPROTO_PIM] = "PIM",
		[IPPROTO_SCTP] = "SCTP",
		[IPPROTO_HOPOPTS] = "HOPOPT",
		[IPPROTO_EGP] = "EGP",
		[IPPROTO_ROUTING] = "IPv6-Route",
		[IPPROTO_FRAGMENT] = "IPv6-Frag",
		[IPPROTO_RSVP] = "RSVP",
		[IPPROTO_NONE] = "IPv6-NoNxt",
		[IPPROTO_DSTOPTS] = "IPv6-Opts",
		[IPPROTO_DCCP] = "DCCP",
		[IPPROTO_COMP] = "IPComp",
		[IPPROTO_UDPLITE] = "UDPLite",
		[88] = "EIGRP",
		[89] = "OSPFIGP",
		[112] = "VRRP",
		[113] = "PGM",
		[115] = "L2TP",
	};
	if (names[ip_proto])
		text_put(text, names[ip_proto]);
	else
		padded_number(text, ip_proto, PROTOCOL_DIGITS);
}

void text_base64(struct text *text, struct span bytes)
{
	uint8_t *room = (uint8_t *)text_room(text, (bytes.len + 2) / 3 * 4);
	text->len += (size_t)EVP_EncodeBlock(room, bytes.data, (int)bytes.len);
}

void text_time(struct text *text, uint64_t time_us, const char *before, const char *after)
{
	/* Events come many a second, and each has two or three times. */
	static _Thread_local struct second {
		time_t seconds;
		const char *format;
		char before[MAX_TIME_BYTES], after[MAX_TIME_BYTES];
	} recent[SECONDS_KEPT];
	time_t seconds = (time_t)(time_us / US_PER_S);
	struct second *second = &recent[(uint64_t)seconds % SECONDS_KEPT];
	if (second->seconds != seconds || second->format != before) {
		struct tm parts = { 0 };
		localtime_r(&seconds, &parts);
		*second = (struct second){ seconds, before };
		strftime(second->before, sizeof second->before, before, &parts);
		strftime(second->after, sizeof second->after, after, &parts);
	}
	text_put(text, second->before);
	padded_number(text, time_us % US_PER_S, MICROSECOND_DIGITS);
	text_put(text, second->after);
}
