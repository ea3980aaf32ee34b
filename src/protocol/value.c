/* OpenSSL's EVP digests allocate and lock; its older calls do neither. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "protocol/value.h"

#include <openssl/md5.h>

void message_whole(struct parse *parse, struct message *message, field_get_fn *get, uint64_t fields)
{
	message_begin(parse, message, parse->direction, get);
	message_fields(parse, message, fields);
	message_end(parse, message);
}

uint8_t *put_hex(uint8_t *out, struct span bytes, enum hex_style style)
{
	const bool colons = style == HEX_COLONS || style == HEX_UPPER_COLONS;
	const char *digits = style >= HEX_UPPER ? "0123456789ABCDEF" : "0123456789abcdef";
	for (size_t i = 0; i < bytes.len; i++) {
		if (i && colons)
			*out++ = ':';
		*out++ = digits[bytes.data[i] >> 4];
		*out++ = digits[bytes.data[i] & 0xf];
	}
	return out;
}

uint8_t *put_decimal(uint8_t *out, uint32_t number)
{
	size_t len = 1;
	for (uint32_t rest = number; rest >= 10; rest /= 10)
		len++;
	for (size_t i = len; i--; number /= 10)
		out[i] = '0' + number % 10;
	return out + len;
}

bool give_copy(struct parse *parse, const void *bytes, size_t len, struct span *value)
{
	uint8_t *copy = parse_scratch(parse, len);
	if (copy)
		memcpy(copy, bytes, len);
	return give_span((struct span){ copy, len }, value);
}

bool give_number(struct parse *parse, uint64_t number, struct span *value)
{
	return give_copy(parse, &number, sizeof number, value);
}

bool give_hex(struct parse *parse, struct span bytes, enum hex_style style, struct span *value)
{
	uint8_t *text = parse_scratch(parse, 3 * bytes.len);
	return text && give_span((struct span){ text, put_hex(text, bytes, style) - text }, value);
}

void put_md5(uint8_t out[MD5_TEXT_LEN], struct span text)
{
	uint8_t digest[MD5_DIGEST_LENGTH];
	MD5_CTX context;
	MD5_Init(&context);
	MD5_Update(&context, text.data, text.len);
	MD5_Final(digest, &context);
	put_hex(out, (struct span){ digest, sizeof digest }, HEX_PLAIN);
}

bool give_md5(struct parse *parse, struct span text, struct span *value)
{
	uint8_t hash[MD5_TEXT_LEN];
	put_md5(hash, text);
	return give_copy(parse, hash, sizeof hash, value);
}

uint8_t *put_utf8(uint8_t *out, uint16_t unit)
{
	if (unit < 0x80) {
		*out++ = unit;
		return out;
	}
	if (unit < 0x800) {
		*out++ = 0xc0 | unit >> 6;
	} else {
		*out++ = 0xe0 | unit >> 12;
		*out++ = 0x80 | (unit >> 6 & 0x3f);
	}
	*out++ = 0x80 | (unit & 0x3f);
	return out;
}

bool give_utf16(struct parse *parse, struct span text, struct span *value)
{
	uint8_t *start = text.data ? parse_scratch(parse, text.len / 2 * 3) : NULL;
	uint8_t *out = start;

	if (!start)
		return false;
	for (const uint8_t *pair; (pair = span_take(&text, 2)) && load_le16(pair);)
		out = put_utf8(out, load_le16(pair));
	return give_span((struct span){ start, out - start }, value);
}
