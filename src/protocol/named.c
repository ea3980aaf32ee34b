/* Protocols that have no fields: they are only recognised, so that a rule's header can name them. */
#include <netinet/in.h>

#include "protocol/value.h"

static size_t pass_over(struct parse *parse, struct span bytes)
{
	return bytes.len;
}

static enum probe yes_if(bool recognised)
{
	return recognised ? PROBE_YES : PROBE_NO;
}

/* RFC 5905, 7.3. */
static enum probe ntp_probe(const struct parse *parse, struct span bytes)
{
	enum { PORT = 123, HEADER_LEN = 48 };
	const unsigned version = bytes.data[0] >> 3 & 7;
	return yes_if(on_port(parse, PORT) && bytes.len >= HEADER_LEN && (version == 3 || version == 4));
}

/* RFC 1350, 5: a request to read or write. */
static enum probe tftp_probe(const struct parse *parse, struct span bytes)
{
	enum { PORT = 69 };
	return yes_if(on_port(parse, PORT) &&
		      (span_starts(bytes, SPAN("\0\1")) || span_starts(bytes, SPAN("\0\2"))));
}

/* RFC 7296, 3.1. */
static enum probe ike_probe(const struct parse *parse, struct span bytes)
{
	enum { PORT = 500, AT_VERSION = 17, HEADER_LEN = 28, VERSION_1 = 0x10, VERSION_2 = 0x20 };
	return yes_if(on_port(parse, PORT) && bytes.len >= HEADER_LEN &&
		      (bytes.data[AT_VERSION] == VERSION_1 || bytes.data[AT_VERSION] == VERSION_2));
}

/* RFC 6143, 7.1.1. */
static enum probe rfb_probe(const struct parse *parse, struct span bytes)
{
	return probe_prefix(bytes, SPAN("RFB 00"));
}

/* A bencoded query or reply, which begins with the sender's id (BEP 5). */
static enum probe bittorrent_dht_probe(const struct parse *parse, struct span bytes)
{
	return yes_if(span_starts(bytes, SPAN("d1:ad2:id20:")) || span_starts(bytes, SPAN("d1:rd2:id20:")) ||
		      span_starts(bytes, SPAN("d2:ip6:")));
}

/* RFC 5531, 9: a call to the NFS program. On TCP a record mark comes first. */
static enum probe nfs_probe(const struct parse *parse, struct span bytes)
{
	enum { PORT = 2049, ID_LEN = 4, MARK_LEN = 4 };
	const struct span call = span_from(bytes, ID_LEN + (parse->ip_proto == IPPROTO_TCP ? MARK_LEN : 0));
	if (!on_port(parse, PORT))
		return PROBE_NO;
	const enum probe answer =
		call.len ? probe_prefix(call, SPAN("\0\0\0\0\0\0\0\2\0\1\x86\xa3")) : PROBE_MORE;
	return answer == PROBE_YES ? probe_sent_by(parse, true) : answer;
}

/* A CONNECT packet: a length of up to four bytes, then the protocol's name. */
static enum probe mqtt_probe(const struct parse *parse, struct span bytes)
{
	enum { CONNECT = 0x10, MORE_LENGTH = 0x80, MIN_CONNECT = 12, MAX_LENGTH = 4 };
	size_t at = 1;

	if (bytes.data[0] != CONNECT)
		return PROBE_NO;
	if (bytes.len < MIN_CONNECT)
		return PROBE_MORE;
	while (at < MAX_LENGTH && bytes.data[at] & MORE_LENGTH)
		at++;
	const struct span name = span_from(bytes, at + 1);
	return yes_if(span_starts(name, SPAN("\0\4MQTT")) || span_starts(name, SPAN("\0\6MQIs")));
}

#define NAMED(symbol, text, on)                                                                              \
	const struct protocol symbol##_protocol = { .name = (text),                                          \
						    .rule_names = (text),                                    \
						    .transports = (on),                                      \
						    .probe = symbol##_probe,                                 \
						    .parse = pass_over }

NAMED(ntp, "ntp", ON_UDP);
NAMED(tftp, "tftp", ON_UDP);
NAMED(ike, "ike", ON_UDP);
NAMED(rfb, "rfb", ON_TCP);
NAMED(bittorrent_dht, "bittorrent-dht", ON_UDP);
NAMED(nfs, "nfs", ON_TCP | ON_UDP);
NAMED(mqtt, "mqtt", ON_TCP);
