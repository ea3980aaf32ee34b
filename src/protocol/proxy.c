/* The header that a load balancer puts before a client's bytes (HAProxy's PROXY protocol, versions 1 and 2).
 */
#include "protocol/text.h"

enum { MAX_LINE_LEN = 107, AT_VERSION = 12, AT_LENGTH = 14, FIXED_LEN = 16, VERSION_2 = 2 };

static enum probe probe_line(struct span bytes, size_t *len)
{
	static const char *const starts[] = { "PROXY TCP4 ", "PROXY TCP6 ", "PROXY UNKNOWN", NULL };
	const enum probe answer = text_probe(bytes, starts);
	if (answer != PROBE_YES)
		return answer;
	const struct span line = text_take(&bytes, MAX_LINE_LEN);
	*len = text_find(line, '\n') + 1;
	return *len <= line.len ? PROBE_YES : line.len < MAX_LINE_LEN ? PROBE_MORE : PROBE_NO;
}

enum probe proxy_header_probe(struct span bytes, size_t *len)
{
	if (*bytes.data == 'P')
		return probe_line(bytes, len);
	const enum probe answer = probe_prefix(bytes, SPAN("\r\n\r\n\0\r\nQUIT\n"));
	if (answer != PROBE_YES)
		return answer;
	if (bytes.len < FIXED_LEN)
		return PROBE_MORE;
	*len = FIXED_LEN + load_be16(bytes.data + AT_LENGTH);
	return bytes.data[AT_VERSION] >> 4 == VERSION_2 ? PROBE_YES : PROBE_NO;
}

ALWAYS_INLINE struct span proxy_header_strip(struct span datagram)
{
	size_t len;
	if (datagram.len > FIXED_LEN && UNLIKELY(*datagram.data == '\r') &&
	    proxy_header_probe(datagram, &len) == PROBE_YES && len < datagram.len)
		span_take(&datagram, len);
	return datagram;
}
