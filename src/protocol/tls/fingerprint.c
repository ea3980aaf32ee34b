/* JA3, JA3S and JA4: summaries of a hello that tell one TLS library from another. */
#define OPENSSL_SUPPRESS_DEPRECATED /* the EVP digests allocate and lock */
#include <ctype.h>
#include <openssl/sha.h>

#include "protocol/tls/hello.h"

enum {
	JA3_TEXT_PER_BYTE = 4,
	JA3_TEXT_FIXED = sizeof "65535,,,,",
	JA4_DIGEST_LEN = 6,
	MAX_JA4_COUNT = 99,
	MAX_JA4_LIST = 512, /* bounds the sorting; fewer ciphers than that are registered */
};

static uint8_t *put_ja3_item(uint8_t *out, uint16_t item)
{
	if (is_grease(item))
		return out;
	if (out[-1] != ',')
		*out++ = '-';
	return put_decimal(out, item);
}

static uint8_t *put_ja3_list(uint8_t *out, struct span list, unsigned width)
{
	*out++ = ',';
	for (const uint8_t *at; (at = span_take(&list, width));)
		out = put_ja3_item(out, width == 1 ? *at : load_be16(at));
	return out;
}

size_t hello_ja3_room(const struct hello *hello)
{
	return JA3_TEXT_FIXED + JA3_TEXT_PER_BYTE * (hello->ciphers.len + hello->extensions.len);
}

uint8_t *hello_put_ja3(uint8_t *out, const struct hello *hello)
{
	struct span extensions = hello->extensions, body;

	out = put_ja3_list(put_decimal(out, hello->legacy_version), hello->ciphers, 2);
	*out++ = ',';
	for (uint16_t type; hello_next_extension(&extensions, &type, &body);)
		out = put_ja3_item(out, type);
	if (hello->from_client) {
		out = put_ja3_list(out, hello_list(hello, EXTENSION_GROUPS, 2), 2);
		out = put_ja3_list(out, hello_list(hello, EXTENSION_POINT_FORMATS, 1), 1);
	}
	return out;
}

struct ja4_list {
	uint16_t item[MAX_JA4_LIST];
	unsigned count;
	bool sorted;
};

static bool list_add(struct ja4_list *list, uint16_t item)
{
	if (is_grease(item))
		return true;
	if (list->count == MAX_JA4_LIST)
		return false;
	unsigned place = list->count++;
	for (; list->sorted && place && list->item[place - 1] > item; place--)
		list->item[place] = list->item[place - 1];
	list->item[place] = item;
	return true;
}

static bool list_add_all(struct ja4_list *list, struct span items)
{
	for (const uint8_t *at; (at = span_take(&items, 2));)
		if (!list_add(list, load_be16(at)))
			return false;
	return true;
}

static void hash_list(SHA256_CTX *context, const struct ja4_list *list)
{
	for (unsigned i = 0; i < list->count; i++) {
		const uint8_t item[] = { list->item[i] >> 8, list->item[i] & 0xff };
		uint8_t text[sizeof ",0000"] = ",";
		const uint8_t *start = i ? text : text + 1;
		SHA256_Update(context, start, put_hex(text + 1, (struct span){ item, 2 }, HEX_PLAIN) - start);
	}
}

static uint8_t *put_digest(uint8_t *out, const struct ja4_list *list, const struct ja4_list *more)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];
	SHA256_CTX context;

	SHA256_Init(&context);
	hash_list(&context, list);
	if (more) {
		SHA256_Update(&context, "_", 1);
		hash_list(&context, more);
	}
	SHA256_Final(digest, &context);
	*out++ = '_';
	return put_hex(out, (struct span){ digest, JA4_DIGEST_LEN }, HEX_PLAIN);
}

static uint8_t *put_version(uint8_t *out, uint16_t version)
{
	static const char names[][2] = { "s3", "10", "11", "12", "13" };
	bool known = version >= VERSION_SSL_3 && version <= VERSION_TLS_1_3;
	return mempcpy(out, known ? names[version - VERSION_SSL_3] : "00", 2);
}

static uint8_t *put_count(uint8_t *out, unsigned count)
{
	if (count < 10)
		*out++ = '0';
	return put_decimal(out, min_u64(count, MAX_JA4_COUNT));
}

/* The first and last characters of the first protocol offered. */
static uint8_t *put_alpn(uint8_t *out, const struct hello *hello)
{
	struct span offers = hello_list(hello, EXTENSION_ALPN, 2), first;
	if (!span_take_vector(&offers, 1, &first) || !first.len)
		return put_span(out, SPAN("00"));
	uint8_t ends[] = { first.data[0], first.data[first.len - 1] };
	if (isalnum(ends[0]) && isalnum(ends[1]))
		return put_span(out, (struct span){ ends, 2 });
	ends[0] = (ends[0] & 0xf0) | (ends[1] & 0x0f);
	return put_hex(out, (struct span){ ends, 1 }, HEX_PLAIN);
}

bool hello_put_ja4(uint8_t out[JA4_LEN], const struct hello *hello)
{
	struct ja4_list ciphers = { .sorted = true }, extensions = { .sorted = true }, algorithms = { 0 };
	struct span rest = hello->extensions, body;
	unsigned unlisted = 0;
	bool has_name = false;

	for (uint16_t type; hello_next_extension(&rest, &type, &body);) {
		has_name |= type == EXTENSION_SERVER_NAME;
		if (type == EXTENSION_SERVER_NAME || type == EXTENSION_ALPN)
			unlisted++;
		else if (!list_add(&extensions, type))
			return false;
	}
	if (!list_add_all(&ciphers, hello->ciphers) ||
	    !list_add_all(&algorithms, hello_list(hello, EXTENSION_SIGNATURE_ALGORITHMS, 2)))
		return false;
	*out++ = hello->over_quic ? 'q' : 't';
	out = put_version(out, hello_version(hello));
	*out++ = has_name ? 'd' : 'i';
	out = put_count(put_count(out, ciphers.count), extensions.count + unlisted);
	out = put_digest(put_alpn(out, hello), &ciphers, NULL);
	put_digest(out, &extensions, &algorithms);
	return true;
}
