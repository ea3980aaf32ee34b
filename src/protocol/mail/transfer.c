#include "protocol/mail/transfer.h"

#include <openssl/evp.h>

enum { BASE64_GROUP = 4 };

enum transfer_encoding transfer_encoding_named(struct span name)
{
	if (text_contains_nocase(name, SPAN("base64")))
		return TRANSFER_BASE64;
	return text_contains_nocase(name, SPAN("quoted-printable")) ? TRANSFER_QUOTED_PRINTABLE
								    : TRANSFER_PLAIN;
}

void transfer_flush(struct transfer *transfer, struct builder *out)
{
	if (transfer->encoding != TRANSFER_BASE64) {
		builder_add(out, (struct span){ transfer->held, transfer->held_len });
	} else if (transfer->held_len > 1) {
		memset(transfer->held + transfer->held_len, 'A', BASE64_GROUP - transfer->held_len);
		EVP_DecodeBlock(out->data + out->len, transfer->held, BASE64_GROUP);
		out->len += transfer->held_len - 1;
	}
	transfer->held_len = 0;
}

/* Bytes outside the alphabet are ignored (RFC 2045 6.8), which the library would not do. */
static void decode_base64_run(struct transfer *transfer, struct span run, struct builder *out)
{
	uint8_t clean[TRANSFER_ROOM];
	size_t len = transfer->held_len;

	memcpy(clean, transfer->held, sizeof transfer->held);
	for (size_t i = 0; i < run.len; i++) {
		uint8_t c = run.data[i];
		clean[len] = c;
		len += ((uint8_t)((c | 0x20) - 'a') < 26) | text_is_digit(c) | (c == '+') | (c == '/');
	}
	transfer->held_len = len % BASE64_GROUP;
	len -= transfer->held_len;
	memcpy(transfer->held, clean + len, transfer->held_len);
	if (len)
		out->len += (size_t)EVP_DecodeBlock(out->data + out->len, clean, (int)len);
}

/* Padding ends a group but not the data, since readers carry on after it. */
static void decode_base64(struct transfer *transfer, struct span bytes, struct builder *out)
{
	while (bytes.len) {
		struct span run = text_take(&bytes, text_find(bytes, '=') + 1);
		decode_base64_run(transfer, run, out);
		if (text_ends_with(run, '='))
			transfer_flush(transfer, out);
	}
}

/* Takes the next byte after an equals sign. False if it is no part of an escape or a soft line break. */
static bool continue_escape(struct transfer *transfer, uint8_t c, struct builder *out)
{
	bool after_digit = transfer->held_len > 1 && !text_is_space(transfer->held[1]);
	if (after_digit ? text_hex(c) >= 0 : c == '\n') {
		if (after_digit)
			builder_put(out, text_hex(transfer->held[1]) * 16 + text_hex(c));
		transfer->held_len = 0;
		return true;
	}
	if (after_digit || !(text_is_space(c) || (transfer->held_len == 1 && text_hex(c) >= 0)))
		return false;
	transfer->held[1] = c;
	transfer->held_len = 2;
	return true;
}

static void decode_quoted_printable(struct transfer *transfer, struct span bytes, struct builder *out)
{
	for (size_t i = 0; i < bytes.len; i++) {
		uint8_t c = bytes.data[i];
		if (transfer->held_len) {
			if (continue_escape(transfer, c, out))
				continue;
			transfer_flush(transfer, out);
		}
		if (c == '=')
			transfer->held[transfer->held_len++] = c;
		else
			builder_put(out, c);
	}
}

void transfer_decode(struct transfer *transfer, struct span bytes, struct builder *out)
{
	if (transfer->encoding == TRANSFER_BASE64)
		decode_base64(transfer, bytes, out);
	else
		decode_quoted_printable(transfer, bytes, out);
}
