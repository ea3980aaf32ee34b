#include "base/json.h"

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

/* Of a front part that needs no escapes; mostly that is all of it. */
static size_t plain_length(struct span bytes)
{
	size_t len = 0;
	for (size_t end = sizeof(uint64_t);
	     len < bytes.len && end <= bytes.len && is_plain(load_le64(bytes.data + end - sizeof(uint64_t)));
	     end = min_u64(end + sizeof(uint64_t), bytes.len))
		len = end;
	return len;
}

/* Writes the first character, escaped if need be, and removes it. */
static char *put_character(char *out, struct span *bytes)
{
	static const char hex[] = "0123456789abcdef";
	const uint8_t byte = *bytes->data;
	if (LIKELY(byte >= ' ' && byte < DELETE)) {
		if (byte == '"' || byte == '\\')
			*out++ = '\\';
		*out++ = (char)*span_take(bytes, 1);
		return out;
	}
	const size_t length = utf8_length(bytes->data, bytes->len);
	if (length)
		return mempcpy(out, span_take(bytes, length), length);
	span_take(bytes, 1);
	const char escape[] = { '\\', 'u', '0', '0', hex[byte >> 4], hex[byte & 0xf] };
	return mempcpy(out, escape, sizeof escape);
}

static void quote(struct text *text, struct span bytes)
{
	char *out = text_room(text, ESCAPE_BYTES * bytes.len + 2);
	*out++ = '"';
	while (bytes.len) {
		const size_t plain = plain_length(bytes);
		out = plain ? mempcpy(out, span_take(&bytes, plain), plain) : put_character(out, &bytes);
	}
	*out++ = '"';
	text->len = (size_t)(out - text->data);
}

static inline bool is_comma_due(const struct text *text)
{
	char last = text->len ? text->data[text->len - 1] : '\n';
	return last != '{' && last != '[' && last != ':' && last != '\n';
}

static ALWAYS_INLINE void begin_value(struct text *text, const char *key)
{
	const bool has_comma = is_comma_due(text);
	const size_t len = key ? strlen(key) : 0;
	char *out = text_room(text, len + sizeof ",\"\":");
	*out = ',';
	out += has_comma;
	if (key) {
		*out++ = '"';
		out = mempcpy(mempcpy(out, key, len), "\":", 2);
	}
	text->len = (size_t)(out - text->data);
}

void json_key(struct text *text, struct span key)
{
	json_put_bytes(text, NULL, key);
	text_put(text, ":");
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

void json_put_base64(struct text *text, const char *key, struct span bytes)
{
	json_open(text, key, '"');
	text_base64(text, bytes);
	json_close(text, '"');
}
