/* The ClientHello and ServerHello (RFC 8446, 4.1), which TLS and QUIC share, and their fingerprints. */
#pragma once

#include "protocol/value.h"

enum { HANDSHAKE_HEADER_LEN = 4, HELLO_RANDOM_LEN = 32 };

enum handshake_type {
	HANDSHAKE_CLIENT_HELLO = 1,
	HANDSHAKE_SERVER_HELLO = 2,
	HANDSHAKE_CERTIFICATE = 11,
	HANDSHAKE_SERVER_KEY_EXCHANGE = 12,
	HANDSHAKE_CLIENT_KEY_EXCHANGE = 16,
};

enum tls_version {
	VERSION_SSL_2 = 0x0200,
	VERSION_SSL_3 = 0x0300,
	VERSION_TLS_1_0,
	VERSION_TLS_1_1,
	VERSION_TLS_1_2,
	VERSION_TLS_1_3,
};

/* The first byte of the drafts of TLS 1.3. */
enum { VERSION_DRAFT_MARK = 0x7f, VERSION_FACEBOOK_MARK = 0xfb };

enum hello_extension {
	EXTENSION_SERVER_NAME = 0,
	EXTENSION_GROUPS = 10,
	EXTENSION_POINT_FORMATS = 11,
	EXTENSION_SIGNATURE_ALGORITHMS = 13,
	EXTENSION_ALPN = 16,
	EXTENSION_VERSIONS = 43,
};

/* The first rows of both protocols' field tables. */
enum {
	HELLO_SNI,
	HELLO_JA3_HASH,
	HELLO_JA3_STRING,
	HELLO_JA4_HASH,
	HELLO_JA3S_HASH,
	HELLO_JA3S_STRING,
	HELLO_FIELDS
};

/* clang-format off */
#define FINGERPRINT_ROWS \
	[HELLO_JA3_HASH] = { "ja3.hash", { "ja3.hash ja3_hash" }, .directions = ON_TO_SERVER, \
			     .help = "MD5 of ja3.string" }, \
	[HELLO_JA3_STRING] = { "ja3.string", { "ja3.string ja3_string" }, .directions = ON_TO_SERVER, \
			       .help = "the version, ciphers, extensions and curves that a client offers" }, \
	[HELLO_JA4_HASH] = { "ja4.hash", { "ja4.hash ja4_hash" }, .directions = ON_TO_SERVER, \
			     .help = "a client's JA4 fingerprint" }, \
	[HELLO_JA3S_HASH] = { "ja3s.hash", .directions = ON_TO_CLIENT, \
			      .help = "MD5 of ja3s.string" }, \
	[HELLO_JA3S_STRING] = { "ja3s.string", .directions = ON_TO_CLIENT, \
				.help = "the version, cipher and extensions that a server chose" }
/* clang-format on */

/* Points into the message it was read from. */
struct hello {
	const uint8_t *random;
	struct span ciphers, extensions;
	uint16_t legacy_version;
	bool from_client;
	bool over_quic;
};

static inline uint32_t handshake_len(const uint8_t *header)
{
	return HANDSHAKE_HEADER_LEN + (load_be32(header) & 0xffffff);
}

/* Reserved values that clients scatter to keep servers tolerant (RFC 8701). */
static inline bool is_grease(uint16_t value)
{
	return (value & 0x0f0f) == 0x0a0a && value >> 8 == (value & 0xff);
}

static inline uint64_t hello_fields(enum direction direction)
{
	return direction == TO_SERVER ? FIELD_RANGE(HELLO_SNI, HELLO_JA4_HASH)
				      : FIELD_RANGE(HELLO_JA3S_HASH, HELLO_JA3S_STRING);
}

/* `message` includes its header. False unless it is a hello of the side that sends in `direction`. */
bool hello_read(struct span message, enum direction direction, struct hello *hello);
bool hello_next_extension(struct span *extensions, uint16_t *type, struct span *body);
/* The list that is an extension's body, its length being `width` bytes. No data if there is none. */
struct span hello_list(const struct hello *hello, enum hello_extension type, unsigned width);
/* The version that a client prefers, or a server chose. */
uint16_t hello_version(const struct hello *hello);
bool hello_get(struct parse *parse, const struct hello *hello, unsigned field, struct span *value);

bool hello_server_name(const struct hello *hello, struct span *name);

/* JA3, or JA3S for a server's hello. The second returns the end of what it wrote. */
size_t hello_ja3_room(const struct hello *hello);
uint8_t *hello_put_ja3(uint8_t *out, const struct hello *hello);

enum { JA4_LEN = sizeof "t13d1516h2_8daaf6152771_02713d6af862" - 1 };
/* False if a list is too long to sort. */
bool hello_put_ja4(uint8_t out[JA4_LEN], const struct hello *hello);
