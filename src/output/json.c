#include "output/json.h"

enum { ESCAPE_BYTES = sizeof "\\u0000" - 1, DELETE = 0x7f };

/* The length of the multi-byte character that starts `bytes`, or 0 if it is ill-formed: RFC 3629, section 4.
 */
static size_t utf8_length(const uint8_t *bytes, size_t len)
{
	uint8_t lead = bytes[0];
	size_t length = 2 + (lead >= 0xe0) + (lead >= 0xf0);
	if (lead < 0xc2 || lead > 0xf4 || length > len)
		return 0;
	for (size_t i = 1; i < length; i++)
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
	bool overlong = (lead == 0xe0 && bytes[1] < 0xa0) || (lead == 0xf0 && bytes[1] < 0x90);
	bool surrogate = lead == 0xed && bytes[1] > 0x9f;
	bool too_large = lead == 0xf4 && bytes[1] > 0x8f;
	return overlong || surrogate || too_large ? 0 : length;
}

/* Whether none of eight bytes needs a look. A byte that is too low borrows, and one that is too high has its
 * top bit. */
static bool is_plain(uint64_t bytes)
{
	const uint64_t ones = UINT64_MAX / UINT8_MAX;
	return !(((bytes - ones * ' ') | (bytes + ones) | bytes | ((bytes ^ ones * '"') - ones) |
		  ((bytes ^ ones * '\\') - ones)) &
		 ones * 0x80);
}

static void quote(struct text *text, struct span bytes)
{
	static const char hex[] = "0123456789abcdef";
	char *out = text_room(text, ESCAPE_BYTES * bytes.len + 2);
	*out++ = '"';
	for (size_t i = 0; i < bytes.len; i++) {
		for (; i + sizeof(uint64_t) < bytes.len && is_plain(load_le64(bytes.data + i));
		     i += sizeof(uint64_t))
			out = mempcpy(out, bytes.data + i, sizeof(uint64_t));
		uint8_t byte = bytes.data[i];
		if (LIKELY(byte >= ' ' && byte < DELETE)) {
			if (byte == '"' || byte == '\\')
				*out++ = '\\';
			*out++ = (char)byte;
			continue;
		}
		size_t length = utf8_length(bytes.data + i, bytes.len - i);
		if (length) {
			out = mempcpy(out, bytes.data + i, length);
			i += length - 1;
		} else {
			const char escape[] = { '\\', 'u', '0', '0', hex[byte >> 4], hex[byte & 0xf] };
			out = mempcpy(out, escape, sizeof escape);
		}
	}
	*out++ = '"';
	text->len = (size_t)(out - text->data);
}

static void separate(struct text *text)
{
	if (!text->len)
		return;
	char last = text->data[text->len - 1];
	if (last != '{' && last != '[' && last != ':' && last != '\n')
		text_put(text, ",");
}

void json_key(struct text *text, struct span key)
{
	separate(text);
	quote(text, key);
	text_put(text, ":");
}

static void begin_value(struct text *text, const char *key)
{
	if (key)
		json_key(text, span_of(key));
	else
		separate(text);
}

void json_open(struct text *text, const char *key, char bracket)
{
	begin_value(text, key);
	text_add(text, &bracket, 1);
}

void json_close(struct text *text, char bracket)
{
	text_add(text, &bracket, 1);
}

void json_put_number(struct text *text, const char *key, uint64_t number)
{
	begin_value(text, key);
	text_number(text, number);
}

void json_put_bytes(struct text *text, const char *key, struct span bytes)
{
	begin_value(text, key);
	quote(text, bytes);
}

void json_put_string(struct text *text, const char *key, const char *string)
{
	json_put_bytes(text, key, span_of(string ? string : ""));
}

void json_put_bool(struct text *text, const char *key, bool value)
{
	begin_value(text, key);
	text_put(text, value ? "true" : "false");
}

void json_put_address(struct text *text, const char *key, address_t address, unsigned ip_version)
{
	json_open(text, key, '"');
	text_address(text, address, ip_version);
	json_close(text, '"');
}
