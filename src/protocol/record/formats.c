/* The value formats that records share. They run on the output thread. */
#include <time.h>

#include "base/json.h"
#include "protocol/record/record.h"
#include "protocol/text.h"

enum { MAX_DATE_BYTES = 64, IPV4_BYTES = 4, IPV6_BYTES = 16, MAX_HEX_GROWTH = 3 };

void as_text(struct text *out, struct span bytes)
{
	json_put_bytes(out, NULL, bytes);
}

static void put_hex_string(struct text *out, struct span bytes, enum hex_style style)
{
	json_open(out, NULL, '"');
	uint8_t *room = (uint8_t *)text_room(out, bytes.len * MAX_HEX_GROWTH);
	out->len += (size_t)(put_hex(room, bytes, style) - room);
	json_close(out, '"');
}

void as_hex(struct text *out, struct span bytes)
{
	put_hex_string(out, bytes, HEX_PLAIN);
}

void as_colon_hex(struct text *out, struct span bytes)
{
	put_hex_string(out, bytes, HEX_COLONS);
}

void as_upper_colon_hex(struct text *out, struct span bytes)
{
	put_hex_string(out, bytes, HEX_UPPER_COLONS);
}

void as_base64(struct text *out, struct span bytes)
{
	json_put_base64(out, NULL, bytes);
}

void as_address(struct text *out, struct span bytes)
{
	const unsigned version = bytes.len == IPV4_BYTES ? 4 : 6;
	if (bytes.len == IPV4_BYTES || bytes.len == IPV6_BYTES)
		json_put_address(out, NULL, address_load(bytes.data, version), version);
	else
		as_hex(out, bytes);
}

void as_uuid(struct text *out, struct span bytes)
{
	static const uint8_t groups[] = { 4, 2, 2, 2, 6 };
	uint8_t text[sizeof "00000000-0000-0000-0000-000000000000"], *end = text;

	for (size_t i = 0; i < COUNT_OF(groups); i++)
		end = put_hex(put_span(end, i ? SPAN("-") : SPAN("")), text_take(&bytes, groups[i]),
			      HEX_PLAIN);
	as_text(out, (struct span){ text, end - text });
}

void as_utf16(struct text *out, struct span bytes)
{
	uint8_t text[MAX_RECORD_TEXT / 2 * 3], *end = text;

	for (size_t at = 0; at + 2 <= min_u64(bytes.len, MAX_RECORD_TEXT) && load_le16(bytes.data + at);
	     at += 2)
		end = put_utf8(end, load_le16(bytes.data + at));
	as_text(out, (struct span){ text, end - text });
}

void as_decimal(struct text *out, struct span bytes)
{
	uint64_t number;
	json_put_number(out, NULL, text_take_number(&bytes, &number) ? number : 0);
}

void as_number(struct text *out, struct span bytes)
{
	json_put_number(out, NULL, load_le64(bytes.data));
}

void as_bool(struct text *out, struct span bytes)
{
	json_put_bool(out, NULL, load_le64(bytes.data));
}

void as_date(struct text *out, struct span bytes)
{
	const time_t seconds = (time_t)load_le64(bytes.data);
	struct tm parts;
	char date[MAX_DATE_BYTES];
	const bool is_known =
		gmtime_r(&seconds, &parts) && strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", &parts);
	json_put_string(out, NULL, is_known ? date : "");
}

bool record_list_has(const char *list, struct span word)
{
	for (struct span rest = span_of(list); rest.len;)
		if (span_equal_nocase(text_trim(span_take_until(&rest, ',')), word))
			return true;
	return false;
}
