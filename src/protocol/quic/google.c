#include "protocol/quic/google.h"

#include <ctype.h>

#include "protocol/quic/initial.h"

enum {
	TAG_LEN = 4,
	ENTRY_LEN = 8,
	HELLO_HEADER_LEN = 8,
	MAX_HELLO_OFFSET = 96, /* the packet's header, hash and frame header come first */
	FLAG_VERSION = 0x01,
	FLAG_CONNECTION_ID = 0x08,
	CONNECTION_ID_LEN = 8,
};

struct span google_version(struct span datagram)
{
	const uint8_t flags = datagram.len ? datagram.data[0] : 0;
	const bool long_form = flags & QUIC_LONG_FORM;
	const struct span version =
		span_part(datagram, !long_form && flags & FLAG_CONNECTION_ID ? 1 + CONNECTION_ID_LEN : 1,
			  QUIC_VERSION_LEN);

	if ((long_form || flags & FLAG_VERSION) && version.len == QUIC_VERSION_LEN &&
	    (version.data[0] == 'Q' || version.data[0] == 'T') && version.data[1] == '0' &&
	    isdigit(version.data[2]) && isdigit(version.data[3]))
		return version;
	return (struct span){ 0 };
}

bool google_hello_find(struct span datagram, struct google_hello *hello)
{
	const uint8_t *start =
		memmem(datagram.data, min_u64(datagram.len, MAX_HELLO_OFFSET), "CHLO", TAG_LEN);
	struct span rest = span_from(datagram, start ? (size_t)(start - datagram.data) : SIZE_MAX);
	const uint8_t *header = span_take(&rest, HELLO_HEADER_LEN);

	if (!header)
		return false;
	hello->tags.len = (size_t)load_le16(header + TAG_LEN) * ENTRY_LEN;
	hello->tags.data = span_take(&rest, hello->tags.len);
	hello->values = rest;
	return hello->tags.data != NULL;
}

bool google_give_value(const struct google_hello *hello, const char tag[4], struct span *value)
{
	struct span entries = hello->tags;
	uint32_t start = 0;

	for (const uint8_t *entry; (entry = span_take(&entries, ENTRY_LEN));) {
		const uint32_t end = load_le32(entry + TAG_LEN);
		if (!memcmp(entry, tag, TAG_LEN))
			return end >= start && give_span(span_part(hello->values, start, end - start), value);
		start = end;
	}
	return false;
}

uint8_t *google_put_cyu(uint8_t *out, struct span tags, struct span version)
{
	struct span entries = tags;
	out = put_span(out, span_from(version, 2));
	for (const uint8_t *entry; (entry = span_take(&entries, ENTRY_LEN));) {
		*out++ = entry == tags.data ? ',' : '-';
		out = mempcpy(out, entry, strnlen((const char *)entry, TAG_LEN));
	}
	return out;
}

bool google_give_cyu(struct parse *parse, const struct google_hello *hello, struct span version,
		     struct span *value)
{
	uint8_t *text = hello->tags.len ? parse_scratch(parse, hello->tags.len) : NULL;
	return text &&
	       give_span((struct span){ text, google_put_cyu(text, hello->tags, version) - text }, value);
}
