#include "datasets/entry.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>
#include <openssl/evp.h>

#include "base/syntax.h"
#include "base/text.h"
#include "datasets/table.h"

enum { MAPPED_PREFIX_BITS = 96, BASE64_GROUP = 4, ASCII_END = 0x80 };

const char *set_type_name(enum set_type type)
{
	static const char *const names[] = { "string", "md5", "sha1", "sha256", "ipv4", "ip", "domain" };
	return names[type];
}

size_t set_type_digest_len(enum set_type type)
{
	static const uint8_t lengths[SET_DOMAIN + 1] = { [SET_MD5] = 16, [SET_SHA1] = 20, [SET_SHA256] = 32 };
	return lengths[type];
}

struct span address_unmapped(struct span address)
{
	const struct span mapped = SPAN("\0\0\0\0\0\0\0\0\0\0\xff\xff");
	if (address.len == IPV6_ADDRESS_BYTES && span_starts(address, mapped))
		span_take(&address, mapped.len);
	return address;
}

struct span address_key(struct span address, unsigned prefix_len, uint8_t room[MAX_ADDRESS_KEY])
{
	const size_t whole = prefix_len / CHAR_BIT;
	memset(room, 0, MAX_ADDRESS_KEY);
	memcpy(room, address.data, whole);
	if (prefix_len % CHAR_BIT)
		room[whole] = address.data[whole] & ~(UINT8_MAX >> prefix_len % CHAR_BIT);
	room[address.len] = (uint8_t)prefix_len;
	return (struct span){ room, address.len + 1 };
}

static bool parse_address(enum set_type type, struct span text, uint8_t *room, struct span *key,
			  struct error *error)
{
	char copy[INET6_ADDRSTRLEN + sizeof "/128"] = "", *length = copy;
	uint8_t bytes[IPV6_ADDRESS_BYTES];
	memcpy(copy, text.data, text.len < sizeof copy ? text.len : 0);
	strsep(&length, "/");
	const bool is_v6 = strchr(copy, ':');
	if (inet_pton(is_v6 ? AF_INET6 : AF_INET, copy, bytes) != 1)
		return error_set(error, "it is not an IP address");
	struct span address = { bytes, is_v6 ? IPV6_ADDRESS_BYTES : IPV4_ADDRESS_BYTES };
	int64_t bits = (int64_t)address.len * CHAR_BIT;
	if (length && !syntax_number(length, 0, bits, &bits, error))
		return false;
	if (is_v6 && bits >= MAPPED_PREFIX_BITS && address_unmapped(address).len == IPV4_ADDRESS_BYTES) {
		address = address_unmapped(address);
		bits -= MAPPED_PREFIX_BITS;
	}
	*key = address_key(address, (unsigned)bits, room);
	return type == SET_IP || address.len == IPV4_ADDRESS_BYTES ||
	       error_set(error, "IPv6 needs `type ip`");
}

static bool parse_digest(enum set_type type, struct span text, uint8_t *room, struct span *key,
			 struct error *error)
{
	*key = (struct span){ room, set_type_digest_len(type) };
	bool good = text.len == 2 * key->len;
	for (size_t i = 0; good && i < key->len; i++) {
		const int high = hex_value(text.data[2 * i]), low = hex_value(text.data[2 * i + 1]);
		good = high >= 0 && low >= 0;
		room[i] = (uint8_t)((unsigned)high << 4 | (unsigned)low);
	}
	return good || error_set(error, "%s takes %zu hexadecimal digits", set_type_name(type), 2 * key->len);
}

/* Lists write `*.example.com`, `.example.com`, `example.com.` and, for ad blockers, `||example.com^`. */
static struct span domain_undecorated(struct span text)
{
	if (span_starts(text, SPAN("||")) && text.data[text.len - 1] == '^')
		text = (struct span){ text.data + 2, text.len - 3 };
	span_take(&text, span_starts(text, SPAN("*.")) ? 2 : span_starts(text, SPAN(".")));
	text.len -= text.len && text.data[text.len - 1] == '.';
	return text;
}

bool domain_is_plain(struct span key)
{
	bool good = key.len && key.len <= MAX_DOMAIN_BYTES && key.data[key.len - 1] != '.';
	for (size_t i = 0; good && i < key.len; i++) {
		const uint8_t c = key.data[i];
		good = isalnum(c) || c == '-' || c == '_' || (c == '.' && i && key.data[i - 1] != '.');
	}
	return good;
}

static bool parse_domain(struct span text, uint8_t *room, struct span *key, struct error *error)
{
	text = domain_undecorated(text);
	*key = (struct span){ room, min_u64(text.len, MAX_DOMAIN_BYTES + 1) };
	for (size_t i = 0; i < key->len; i++)
		if ((room[i] = ascii_lower(text.data[i])) >= ASCII_END)
			return error_set(error, "write an international name as it is sent, with xn--");
	return domain_is_plain(*key) || error_set(error, "it is not a domain name");
}

static bool parse_string(struct span text, bool is_plain, uint8_t *room, struct span *key,
			 struct error *error)
{
	if ((is_plain ? text.len : (text.len + BASE64_GROUP - 1) / BASE64_GROUP * 3) > MAX_ENTRY_KEY)
		return error_set(error, "it is longer than %d bytes", MAX_ENTRY_KEY);
	if (is_plain) {
		*key = (struct span){ memcpy(room, text.data, text.len), text.len };
		return true;
	}
	int len = EVP_DecodeBlock(room, text.data, (int)text.len);
	/* OpenSSL counts the padding. */
	for (size_t i = 1; len > 0 && i <= 2 && text.data[text.len - i] == '='; i++)
		len--;
	*key = (struct span){ room, len < 0 ? 0 : (size_t)len };
	return len >= 0 ||
	       error_set(error, "it is not base64; a plain list needs `type domain` or `format text`");
}

bool entry_parse(enum set_type type, struct span text, bool is_plain, uint8_t *room, struct span *key,
		 struct error *error)
{
	if (type == SET_STRING)
		return parse_string(text, is_plain, room, key, error);
	if (type == SET_DOMAIN)
		return parse_domain(text, room, key, error);
	return set_type_is_address(type) ? parse_address(type, text, room, key, error)
					 : parse_digest(type, text, room, key, error);
}

static void print_address(struct span key, FILE *out)
{
	char text[INET6_ADDRSTRLEN];
	const size_t len = key.len - 1;
	fputs(inet_ntop(len == IPV4_ADDRESS_BYTES ? AF_INET : AF_INET6, key.data, text, sizeof text), out);
	if (key.data[len] != len * CHAR_BIT)
		fprintf(out, "/%u", key.data[len]);
}

void entry_print(enum set_type type, struct span key, bool is_plain, FILE *out)
{
	if (set_type_is_address(type)) {
		print_address(key, out);
	} else if (set_type_digest_len(type)) {
		for (size_t i = 0; i < key.len; i++)
			fprintf(out, "%02x", key.data[i]);
	} else if (type == SET_DOMAIN || is_plain) {
		fwrite(key.data, 1, key.len, out);
	} else {
		struct text text = { 0 };
		text_base64(&text, key);
		fwrite(text.data, 1, text.len, out);
		text_fini(&text);
	}
}
