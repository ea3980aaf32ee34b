#define OPENSSL_SUPPRESS_DEPRECATED /* the EVP digests allocate and lock */
#include "protocol/quic/initial.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "base/heap.h"

enum {
	SALT_LEN = 20,
	SECRET_LEN = SHA256_DIGEST_LENGTH,
	AES_BLOCK_LEN = 16,
	NONCE_LEN = 12,
	TAG_LEN = 16,
	MAX_NUMBER_LEN = 4,
	TYPE_SHIFT = 4,
	TYPE_MASK = 3,
	TYPE_RETRY = 3, /* counting from the Initial type */
};

struct quic_version {
	uint32_t first, last;
	const char *salt;
	const char *label;
	uint8_t initial_type;
};

#define SALT_1 "\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a"
#define SALT_2 "\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9"
#define SALT_GOOGLE "\x50\x45\x74\xef\xd0\x66\xfe\x2f\x9d\x94\x5c\xfc\xdb\xd3\xa7\xf0\xd3\xb5\x6b\x45"
#define SALT_DRAFT_29 "\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99"
#define SALT_DRAFT_23 "\xc3\xee\xf7\x12\xc7\x2e\xbb\x5a\x11\xa7\xd2\x43\x2b\xb4\x63\x65\xbe\xf9\xf5\x02"
#define SALT_DRAFT_21 "\x7f\xbc\xdb\x0e\x7c\x66\xbb\xe9\x19\x3a\x96\xcd\x21\x51\x9e\xbd\x7a\x02\x64\x4a"

static const struct quic_version versions[] = {
	{ 0x00000001, 0x00000001, SALT_1, "quic " },	    /* RFC 9001 */
	{ 0x6b3343cf, 0x6b3343cf, SALT_2, "quicv2 ", 1 },   /* RFC 9369 */
	{ 0xff000021, 0xff000022, SALT_1, "quic " },	    /* drafts 33 and 34 */
	{ 0xff00001d, 0xff000020, SALT_DRAFT_29, "quic " }, /* 29 to 32 */
	{ 0xff000017, 0xff00001c, SALT_DRAFT_23, "quic " }, /* 23 to 28 */
	{ 0xff000016, 0xff000016, SALT_DRAFT_21, "quic " }, /* 22 */
	{ 0x51303530, 0x51303530, SALT_GOOGLE, "quic " },   /* Q050 */
	{ 0xfaceb001, 0xfaceb001, SALT_DRAFT_21, "quic " }, /* Facebook's mvfst */
	{ 0xfaceb002, 0xfaceb00e, SALT_DRAFT_23, "quic " },
};

struct quic_ciphers {
	EVP_CIPHER_CTX *header, *payload;
	uint8_t packet[MAX_QUIC_INITIAL];
};

struct keys {
	uint8_t payload[SECRET_LEN], nonce[SECRET_LEN], header[SECRET_LEN];
};

static EVP_CIPHER_CTX *context_for(const EVP_CIPHER *cipher, bool encrypts)
{
	EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
	if (!context || !EVP_CipherInit_ex2(context, cipher, NULL, NULL, encrypts, NULL))
		abort(); /* out of memory at start, as with heap_zalloc() */
	return context;
}

struct quic_ciphers *quic_ciphers_create(void)
{
	struct quic_ciphers *ciphers = heap_zalloc(1, sizeof *ciphers);
	ciphers->header = context_for(EVP_aes_128_ecb(), true);
	ciphers->payload = context_for(EVP_aes_128_gcm(), false);
	return ciphers;
}

void quic_ciphers_destroy(struct quic_ciphers *ciphers)
{
	EVP_CIPHER_CTX_free(ciphers->header);
	EVP_CIPHER_CTX_free(ciphers->payload);
	free(ciphers);
}

static const struct quic_version *find_version(uint32_t number)
{
	for (size_t i = 0; i < COUNT_OF(versions); i++)
		if (number >= versions[i].first && number <= versions[i].last)
			return &versions[i];
	return NULL;
}

bool quic_knows_version(uint32_t number)
{
	return find_version(number) != NULL;
}

bool quic_take_number(struct span *input, uint64_t *number)
{
	const size_t len = input->len ? (size_t)1 << (input->data[0] >> 6) : 1;
	const uint8_t *bytes = span_take(input, len);
	if (!bytes)
		return false;
	*number = bytes[0] & 0x3f;
	for (size_t i = 1; i < len; i++)
		*number = *number << 8 | bytes[i];
	return true;
}

bool quic_take_counted(struct span *input, struct span *bytes)
{
	uint64_t len;
	return quic_take_number(input, &len) && give_span((struct span){ span_take(input, len), len }, bytes);
}

bool quic_take_packet(struct span *datagram, struct quic_packet *packet)
{
	struct span rest = *datagram, skipped, body;
	const uint8_t *start = span_take(&rest, 1 + QUIC_VERSION_LEN);

	packet->version = start && *start & QUIC_LONG_FORM ? find_version(load_be32(start + 1)) : NULL;
	if (!packet->version || !span_take_vector(&rest, 1, &packet->destination) ||
	    packet->destination.len > MAX_QUIC_ID || !span_take_vector(&rest, 1, &skipped))
		return false;
	const unsigned type = ((*start >> TYPE_SHIFT) - packet->version->initial_type) & TYPE_MASK;
	packet->initial = !type;
	if (type == TYPE_RETRY || (packet->initial && !quic_take_counted(&rest, &skipped)) ||
	    !quic_take_counted(&rest, &body))
		return false;
	packet->number_offset = body.data - start;
	packet->bytes = (struct span){ start, datagram->len - rest.len };
	*datagram = rest;
	return true;
}

/* RFC 2104, for keys no longer than a block. */
static void hmac(struct span key, struct span text, uint8_t digest[SECRET_LEN])
{
	static const uint8_t pads[] = { 0x36, 0x5c };
	uint8_t block[SHA256_CBLOCK];
	SHA256_CTX context;

	for (size_t pass = 0; pass < COUNT_OF(pads); pass++) {
		memset(block, pads[pass], sizeof block);
		for (size_t i = 0; i < key.len; i++)
			block[i] ^= key.data[i];
		SHA256_Init(&context);
		SHA256_Update(&context, block, sizeof block);
		SHA256_Update(&context, text.data, text.len);
		SHA256_Final(digest, &context);
		text = (struct span){ digest, SECRET_LEN };
	}
}

/* HKDF-Expand-Label (RFC 8446, 7.1) with no context, for one block. */
static void expand(const uint8_t secret[SECRET_LEN], const char *prefix, const char *label, uint8_t len,
		   uint8_t out[SECRET_LEN])
{
	enum { AT_LABEL = 3 };
	char info[SECRET_LEN] = { 0, (char)len };
	char *end = stpcpy(stpcpy(stpcpy(info + AT_LABEL, "tls13 "), prefix), label);

	info[AT_LABEL - 1] = (char)(end - info - AT_LABEL);
	end[1] = 1; /* the block's number, after the empty context */
	hmac((struct span){ secret, SECRET_LEN }, (struct span){ (uint8_t *)info, end + 2 - info }, out);
}

static void derive_keys(const struct quic_version *version, struct span id, enum direction direction,
			struct keys *keys)
{
	uint8_t shared[SECRET_LEN], secret[SECRET_LEN];
	hmac((struct span){ (const uint8_t *)version->salt, SALT_LEN }, id, shared);
	expand(shared, direction == TO_SERVER ? "client " : "server ", "in", SECRET_LEN, secret);
	expand(secret, version->label, "key", AES_BLOCK_LEN, keys->payload);
	expand(secret, version->label, "iv", NONCE_LEN, keys->nonce);
	expand(secret, version->label, "hp", AES_BLOCK_LEN, keys->header);
}

/* RFC 9001, 5.4. Puts the packet number into the nonce, and returns the header's length, or 0. */
static size_t unmask_header(struct quic_ciphers *ciphers, size_t number_offset, struct keys *keys)
{
	uint8_t *number = ciphers->packet + number_offset;
	uint8_t mask[2 * AES_BLOCK_LEN];
	int len;

	if (!EVP_EncryptInit_ex2(ciphers->header, NULL, keys->header, NULL, NULL) ||
	    !EVP_EncryptUpdate(ciphers->header, mask, &len, number + MAX_NUMBER_LEN, AES_BLOCK_LEN))
		return 0;
	ciphers->packet[0] ^= mask[0] & 0x0f;
	const size_t number_len = (ciphers->packet[0] & (MAX_NUMBER_LEN - 1)) + 1;
	for (size_t i = 0; i < number_len; i++) {
		number[i] ^= mask[1 + i];
		keys->nonce[NONCE_LEN - number_len + i] ^= number[i];
	}
	return number_offset + number_len;
}

bool quic_open(struct quic_ciphers *ciphers, const struct quic_packet *packet, struct span id,
	       enum direction direction, struct span *frames)
{
	EVP_CIPHER_CTX *context = ciphers->payload;
	struct keys keys;
	int written;

	if (packet->bytes.len > sizeof ciphers->packet ||
	    packet->bytes.len < packet->number_offset + MAX_NUMBER_LEN + AES_BLOCK_LEN)
		return false;
	put_span(ciphers->packet, packet->bytes);
	derive_keys(packet->version, id, direction, &keys);
	const size_t header_len = unmask_header(ciphers, packet->number_offset, &keys);
	uint8_t *payload = ciphers->packet + header_len;
	uint8_t *tag = ciphers->packet + packet->bytes.len - TAG_LEN;

	*frames = (struct span){ payload, tag - payload };
	/* The tag is checked, or a forged packet that the server ignores could supply a harmless name. */
	return header_len && EVP_DecryptInit_ex2(context, NULL, keys.payload, keys.nonce, NULL) &&
	       EVP_DecryptUpdate(context, NULL, &written, ciphers->packet, (int)header_len) &&
	       EVP_DecryptUpdate(context, payload, &written, payload, (int)frames->len) &&
	       EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, TAG_LEN, tag) &&
	       EVP_DecryptFinal_ex(context, tag, &written) > 0;
}
