/*
 * The MAC is AES-256-GMAC (NIST SP 800-38D), since an HMAC of a full packet costs more than inspecting it.
 * A nonce must never repeat under one key, so each worker counts on from 96 random bits of its own.
 */
#include "policy/token_keys.h"

#include <openssl/evp.h>
#include <openssl/modes.h>
#include <openssl/rand.h>
#include <sys/stat.h>

#include "base/heap.h"
#include "base/syntax.h"
#include "decode/wire.h"
#include "rules/text.h"

/* The parts of a token. */
enum { KEY_ID_AT = 0, TIME_AT = 4, NONCE_AT = 8, NONCE_BYTES = 12, TAG_AT = 20, TAG_BYTES = 16 };
static_assert(TAG_AT + TAG_BYTES == TOKEN_BYTES, "they fill it");
enum { KEY_BYTES = 32, MAX_KEYS = 8, MAX_SIGNERS = 64 + 32, MAX_TRANSPORT_HEADER = 60 };

struct signer {
	EVP_CIPHER_CTX *ciphers[MAX_KEYS];
	GCM128_CONTEXT *contexts[MAX_KEYS];
	uint64_t nonce[2];
	uint8_t apart[CACHE_LINE]; /* from the next worker's */
};

struct token_keys {
	unsigned count;
	uint32_t ids[MAX_KEYS];
	uint8_t secrets[MAX_KEYS][KEY_BYTES];
	struct signer signers[MAX_SIGNERS];
};

static unsigned find_key(const struct token_keys *keys, uint32_t id)
{
	unsigned key = 0;
	while (key < keys->count && keys->ids[key] != id)
		key++;
	return key;
}

/* No message quotes the line. */
static bool read_key(struct token_keys *keys, char *line, struct error *error)
{
	const char *word = strsep(&line, " \t");
	int64_t id;
	size_t len = 0;
	if (keys->count == MAX_KEYS)
		return error_set(error, "a file holds at most %d keys", MAX_KEYS);
	if (!line || !syntax_number(word, 0, UINT32_MAX, &id, error) ||
	    !OPENSSL_hexstr2buf_ex(keys->secrets[keys->count], KEY_BYTES, &len, syntax_trim(line), '\0') ||
	    len != KEY_BYTES)
		return error_set(error, "expected a number, and then a key of %d hexadecimal digits",
				 2 * KEY_BYTES);
	if (find_key(keys, (uint32_t)id) < keys->count)
		return error_set(error, "an earlier key has the same number");
	keys->ids[keys->count++] = (uint32_t)id;
	return true;
}

static bool read_keys(struct token_keys *keys, const char *path, char *rest, struct error *error)
{
	struct stat status;
	if (stat(path, &status) == 0 && status.st_mode & (S_IROTH | S_IWOTH))
		return error_set(error, "%s is open to every user; run `chmod o-rw` on it", path);
	for (unsigned number = 1; rest; number++) {
		char *line = strsep(&rest, "\n");
		line[strcspn(line, "#")] = '\0';
		line = syntax_trim(line);
		if (*line && !read_key(keys, line, error))
			return error_prefix(error, "%s:%u: ", path, number);
	}
	return keys->count || error_set(error, "%s holds no key", path);
}

static void encrypt_block(const uint8_t in[TAG_BYTES], uint8_t out[TAG_BYTES], const void *cipher)
{
	int len;
	if (!EVP_EncryptUpdate((EVP_CIPHER_CTX *)cipher, out, &len, in, TAG_BYTES))
		abort(); /* one block under a key that is set cannot fail, and no tag may be made without it
			  */
}

/* EVP's own GCM looks parameters up by name at each step, which takes longer than the MAC of a full packet.
 */
static bool prepare(const struct token_keys *keys, struct signer *signer)
{
	for (unsigned key = 0; key < keys->count; key++) {
		EVP_CIPHER_CTX *cipher = signer->ciphers[key] = EVP_CIPHER_CTX_new();
		if (!cipher ||
		    !EVP_EncryptInit_ex2(cipher, EVP_aes_256_ecb(), keys->secrets[key], NULL, NULL) ||
		    !(signer->contexts[key] = CRYPTO_gcm128_new(cipher, encrypt_block)))
			return false;
	}
	return RAND_bytes((uint8_t *)signer->nonce, sizeof signer->nonce) == 1;
}

struct token_keys *token_keys_read(const char *path, struct error *error)
{
	size_t len;
	char *text = text_read(path, &len, error);
	if (!text) {
		error_prefix(error, "cannot read ");
		return NULL;
	}
	struct token_keys *keys = heap_zalloc(1, sizeof *keys);
	bool good = text_clean_lines(path, text, len, error) && read_keys(keys, path, text, error);
	explicit_bzero(text, len);
	free(text);
	for (unsigned i = 0; good && i < MAX_SIGNERS; i++)
		good = prepare(keys, &keys->signers[i]) ||
		       error_set(error, "OpenSSL cannot set up AES-256-GMAC");
	if (good)
		return keys;
	token_keys_destroy(keys);
	return NULL;
}

void token_keys_destroy(struct token_keys *keys)
{
	if (!keys)
		return;
	for (unsigned i = 0; i < MAX_SIGNERS; i++)
		for (unsigned key = 0; key < keys->count; key++) {
			CRYPTO_gcm128_release(keys->signers[i].contexts[key]);
			EVP_CIPHER_CTX_free(keys->signers[i].ciphers[key]);
		}
	explicit_bzero(keys, sizeof *keys);
	free(keys);
}

bool token_keys_equal(const struct token_keys *a, const struct token_keys *b)
{
	return a->count == b->count && memcmp(a->ids, b->ids, sizeof a->ids) == 0 &&
	       CRYPTO_memcmp(a->secrets, b->secrets, sizeof a->secrets) == 0;
}

/* It covers what no router changes. The transport checksum is left out, since a card may fill that in later.
 */
static void compute_tag(GCM128_CONTEXT *context, const struct packet *packet, const uint8_t *token,
			uint8_t *tag)
{
	struct {
		uint8_t stamp[NONCE_AT], ip_version, ip_proto, addresses[2 * sizeof(struct in6_addr)];
		uint8_t transport[MAX_TRANSPORT_HEADER];
	} head = { .ip_version = packet->ip_version, .ip_proto = packet->ip_proto };
	const size_t header_len = (size_t)packet->payload - packet->l4;
	memcpy(head.stamp, token, sizeof head.stamp);
	memcpy(head.addresses, packet->data + packet->l3 + ip_source_offset(packet),
	       2 * ip_address_len(packet));
	memcpy(head.transport, packet->data + packet->l4, header_len);
	wire_put16(head.transport + (packet->ip_proto == IPPROTO_TCP ? TCP_CHECKSUM : UDP_CHECKSUM), 0);
	CRYPTO_gcm128_setiv(context, token + NONCE_AT, NONCE_BYTES);
	CRYPTO_gcm128_aad(context, (const uint8_t *)&head, sizeof head - sizeof head.transport + header_len);
	CRYPTO_gcm128_aad(context, packet_payload(packet).data, packet->payload_len);
	CRYPTO_gcm128_tag(context, tag, TAG_BYTES);
}

void token_make(struct token_keys *keys, unsigned worker, const struct packet *packet,
		uint8_t token[TOKEN_BYTES])
{
	assert(worker < MAX_SIGNERS);
	struct signer *signer = &keys->signers[worker];
	signer->nonce[0]++;
	wire_put32(token + KEY_ID_AT, keys->ids[0]);
	wire_put32(token + TIME_AT, (uint32_t)(packet->time_us / US_PER_S));
	memcpy(token + NONCE_AT, signer->nonce, NONCE_BYTES);
	compute_tag(signer->contexts[0], packet, token, token + TAG_AT);
}

enum token_state token_check(struct token_keys *keys, unsigned worker, const struct packet *packet,
			     const uint8_t token[TOKEN_BYTES], uint32_t max_age_s)
{
	assert(worker < MAX_SIGNERS);
	const unsigned key = find_key(keys, load_be32(token + KEY_ID_AT));
	if (key == keys->count)
		return TOKEN_UNKNOWN_KEY;
	uint8_t tag[TAG_BYTES];
	compute_tag(keys->signers[worker].contexts[key], packet, token, tag);
	if (CRYPTO_memcmp(tag, token + TAG_AT, TAG_BYTES) != 0)
		return TOKEN_FORGED;
	/* The signer's clock may be ahead. */
	const uint32_t age_s = (uint32_t)(packet->time_us / US_PER_S) - load_be32(token + TIME_AT);
	return min_u64(age_s, -age_s) <= max_age_s ? TOKEN_GOOD : TOKEN_STALE;
}
