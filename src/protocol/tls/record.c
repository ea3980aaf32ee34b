/* The `tls` record. A worker only copies both sides' hellos and certificates, and they are read here. */
#include "protocol/tls/record.h"

#include <stdlib.h>

#include "base/heap.h"
#include "base/json.h"
#include "protocol/tls/certificate.h"
#include "protocol/tls/tls.h"

enum { OPTION_EXTENDED, OPTION_CUSTOM, OPTION_RESUMPTION, OPTION_OFFERED_VERSION };

/* What `custom` can name. Each word's place is its bit. */
#define CUSTOM_WORDS                                                                                         \
	"subject,issuer,session_resumed,serial,fingerprint,sni,version,not_before,not_after,subjectaltname," \
	"ja3,ja3s,ja4,client,client_alpns,server_alpns,certificate,chain,client_certificate,client_chain,"   \
	"client_handshake,server_handshake"

enum {
	SUBJECT,
	ISSUER,
	RESUMED,
	SERIAL,
	FINGERPRINT,
	SNI,
	VERSION,
	NOT_BEFORE,
	NOT_AFTER,
	ALT_NAMES,
	JA3,
	JA3S,
	JA4,
	CLIENT,
	CLIENT_ALPNS,
	SERVER_ALPNS,
	CERTIFICATE,
	CHAIN,
	CLIENT_CERTIFICATE,
	CLIENT_CHAIN,
	CLIENT_HANDSHAKE,
	SERVER_HANDSHAKE,
};

#define BASIC (BIT(SUBJECT) | BIT(ISSUER) | BIT(RESUMED) | BIT(ALT_NAMES))
#define EXTENDED FIELD_RANGE(SUBJECT, SERVER_ALPNS)

static const struct record_option options[] = {
	[OPTION_EXTENDED] = { "extended", "no",
			      "the server name, version, dates, serial, ALPN and fingerprints",
			      .main_preset = "yes", .is_on_in_alerts = true },
	[OPTION_CUSTOM] = { "custom", "", "only these fields", .choices = CUSTOM_WORDS },
	[OPTION_RESUMPTION] = { "session-resumption", "yes", "whether resumed sessions are logged" },
	[OPTION_OFFERED_VERSION] = { "offered-version", "no",
				     "until the server has answered, `version` is the client's and not "
				     "UNDETERMINED",
				     .main_preset = "yes" },
};

/* The record's parts. Hellos and chains come by direction. */
enum { PART_FACTS, PART_HELLO, PART_CHAIN = PART_HELLO + 2, PARTS = PART_CHAIN + 2 };

/* Both sides' together stay within a record. */
enum { MAX_LOGGED_HELLO = 16 * 1024, MAX_LOGGED_CHAIN = 30 * 1024 };

struct facts {
	uint16_t version[2];
	bool is_resumed;
};

static uint64_t chosen_fields(const struct record_options *given)
{
	if (!record_option_is_on(given, OPTION_CUSTOM))
		return record_option_is_on(given, OPTION_EXTENDED) ? EXTENDED : BASIC;
	uint64_t chosen = 0, bit = 1;
	for (struct span words = SPAN(CUSTOM_WORDS); words.len; bit <<= 1)
		if (record_list_has(given->text[OPTION_CUSTOM], span_take_until(&words, ',')))
			chosen |= bit;
	return chosen;
}

static void put_version(struct text *out, uint16_t version)
{
	enum { EARLY_DRAFTS = 16 };
	static const char *const names[] = { "SSLv3", "TLSv1", "TLS 1.1", "TLS 1.2", "TLS 1.3" };
	const unsigned mark = version >> 8, draft = version & UINT8_MAX;

	json_open(out, "version", '"');
	if (version >= VERSION_SSL_3 && version <= VERSION_TLS_1_3) {
		text_put(out, names[version - VERSION_SSL_3]);
	} else if (!version || version == VERSION_SSL_2) {
		text_put(out, version ? "SSLv2" : "UNDETERMINED");
	} else if (mark == VERSION_DRAFT_MARK || mark == VERSION_FACEBOOK_MARK) {
		text_put(out, draft < EARLY_DRAFTS ? "TLS 1.3 draft-<" : "TLS 1.3 draft-");
		text_number(out, max_u64(draft, EARLY_DRAFTS));
		text_put(out, mark == VERSION_FACEBOOK_MARK ? "-fb" : "");
	} else {
		text_put(out, "0x");
		text_hex_number(out, version, 4);
	}
	json_close(out, '"');
}

void hello_write_ja3(struct text *out, const struct hello *hello)
{
	json_open(out, hello->from_client ? "ja3" : "ja3s", '{');
	json_open(out, "string", '"');
	uint8_t *text = (uint8_t *)text_room(out, hello_ja3_room(hello)), hash[MD5_TEXT_LEN];
	const struct span string = { text, hello_put_ja3(text, hello) - text };
	put_md5(hash, string);
	out->len += string.len;
	json_close(out, '"');
	json_put_bytes(out, "hash", (struct span){ hash, sizeof hash });
	json_close(out, '}');
}

void hello_write_ja4(struct text *out, const struct hello *hello)
{
	uint8_t text[JA4_LEN];
	if (hello_put_ja4(text, hello))
		json_put_bytes(out, "ja4", (struct span){ text, sizeof text });
}

void hello_write_alpns(struct text *out, const char *key, const struct hello *hello)
{
	struct span offers = hello_list(hello, EXTENSION_ALPN, 2), offer;
	if (!span_take_vector(&offers, 1, &offer))
		return;
	json_open(out, key, '[');
	do
		json_put_bytes(out, NULL, offer);
	while (span_take_vector(&offers, 1, &offer));
	json_close(out, ']');
}

/* Adds to an array that is opened with its first number. */
static void put_listed(struct text *out, const char **key, uint16_t number)
{
	if (is_grease(number))
		return;
	if (*key)
		json_open(out, *key, '[');
	*key = NULL;
	json_put_number(out, NULL, number);
}

static void put_numbers(struct text *out, const char *key, struct span list)
{
	for (const uint8_t *at; (at = span_take(&list, 2));)
		put_listed(out, &key, load_be16(at));
	if (!key)
		json_close(out, ']');
}

static void put_handshake(struct text *out, const struct hello *hello)
{
	struct span extensions = hello->extensions, body;
	const char *key = "exts";

	json_open(out, hello->from_client ? "client_handshake" : "server_handshake", '{');
	put_version(out, hello_version(hello));
	if (hello->from_client)
		put_numbers(out, "ciphers", hello->ciphers);
	else
		json_put_number(out, "cipher", load_be16(hello->ciphers.data));
	for (uint16_t type; hello_next_extension(&extensions, &type, &body);)
		put_listed(out, &key, type);
	if (!key)
		json_close(out, ']');
	if (hello->from_client)
		put_numbers(out, "sig_algs", hello_list(hello, EXTENSION_SIGNATURE_ALGORITHMS, 2));
	json_close(out, '}');
}

static void put_hello(struct text *out, struct span bytes, enum direction direction, uint64_t chosen)
{
	const bool is_client = direction == TO_SERVER;
	struct hello hello;
	struct span name;

	if (!hello_read(bytes, direction, &hello))
		return;
	if (is_client && chosen & BIT(SNI) && hello_server_name(&hello, &name))
		json_put_bytes(out, "sni", name);
	if (chosen & BIT(is_client ? JA3 : JA3S))
		hello_write_ja3(out, &hello);
	if (is_client && chosen & BIT(JA4))
		hello_write_ja4(out, &hello);
	if (chosen & BIT(is_client ? CLIENT_ALPNS : SERVER_ALPNS))
		hello_write_alpns(out, is_client ? "client_alpns" : "server_alpns", &hello);
	if (chosen & BIT(is_client ? CLIENT_HANDSHAKE : SERVER_HANDSHAKE))
		put_handshake(out, &hello);
}

static void put_name(struct text *out, const char *key, struct span name)
{
	uint8_t *text = heap_zalloc(1, certificate_name_room(name) + 1);
	json_put_bytes(out, key, (struct span){ text, certificate_put_name(text, name) - text });
	free(text);
}

static void put_alt_names(struct text *out, const struct certificate *certificate)
{
	struct span names = certificate_alt_names(certificate), name;
	uint8_t room[MAX_ALT_ADDRESS];
	if (!certificate_next_alt_name(&names, room, &name))
		return;
	json_open(out, "subjectaltname", '[');
	do
		json_put_bytes(out, NULL, name);
	while (certificate_next_alt_name(&names, room, &name));
	json_close(out, ']');
}

static void put_date(struct text *out, const char *key, int64_t seconds)
{
	json_key(out, span_of(key));
	as_date(out, (struct span){ (const uint8_t *)&seconds, sizeof seconds });
}

static void put_certificate(struct text *out, struct span der, uint64_t chosen)
{
	struct certificate certificate;
	struct validity validity;
	uint8_t fingerprint[CERTIFICATE_FINGERPRINT_LEN];

	if (!certificate_read(der, &certificate))
		return;
	if (chosen & BIT(SUBJECT))
		put_name(out, "subject", certificate.subject);
	if (chosen & BIT(ISSUER))
		put_name(out, "issuerdn", certificate.issuer);
	if (chosen & BIT(ALT_NAMES))
		put_alt_names(out, &certificate);
	if (chosen & BIT(SERIAL)) {
		json_key(out, SPAN("serial"));
		as_upper_colon_hex(out, certificate.serial);
	}
	if (chosen & BIT(FINGERPRINT)) {
		certificate_put_fingerprint(fingerprint, der);
		json_put_bytes(out, "fingerprint", (struct span){ fingerprint, sizeof fingerprint });
	}
	if (!certificate_validity(&certificate, &validity))
		return;
	if (chosen & BIT(NOT_BEFORE))
		put_date(out, "notbefore", validity.not_before);
	if (chosen & BIT(NOT_AFTER))
		put_date(out, "notafter", validity.not_after);
}

static void put_chain(struct text *out, struct span chain, uint64_t chosen)
{
	struct span der;
	if (!span_take_vector(&chain, CERTIFICATE_PREFIX_LEN, &der))
		return;
	put_certificate(out, der, chosen);
	if (chosen & BIT(CERTIFICATE))
		json_put_base64(out, "certificate", der);
	if (!(chosen & BIT(CHAIN)))
		return;
	json_open(out, "chain", '[');
	do
		json_put_base64(out, NULL, der);
	while (span_take_vector(&chain, CERTIFICATE_PREFIX_LEN, &der));
	json_close(out, ']');
}

static bool write_tls(struct text *out, const struct span *parts, const struct record_options *given)
{
	const struct facts *facts = (const struct facts *)parts[PART_FACTS].data;
	const uint64_t chosen = chosen_fields(given);
	const bool shows_offer =
		!facts->version[TO_CLIENT] && record_option_is_on(given, OPTION_OFFERED_VERSION);

	if (facts->is_resumed && !record_option_is_on(given, OPTION_RESUMPTION))
		return false;
	put_chain(out, parts[PART_CHAIN + TO_CLIENT], chosen);
	if (facts->is_resumed && chosen & BIT(RESUMED))
		json_put_bool(out, "session_resumed", true);
	if (chosen & BIT(VERSION))
		put_version(out, facts->version[shows_offer ? TO_SERVER : TO_CLIENT]);
	put_hello(out, parts[PART_HELLO + TO_SERVER], TO_SERVER, chosen);
	put_hello(out, parts[PART_HELLO + TO_CLIENT], TO_CLIENT, chosen);
	if (parts[PART_CHAIN + TO_SERVER].len &&
	    chosen & (BIT(CLIENT) | BIT(CLIENT_CERTIFICATE) | BIT(CLIENT_CHAIN))) {
		json_open(out, "client", '{');
		put_chain(out, parts[PART_CHAIN + TO_SERVER],
			  EXTENDED | (chosen & BIT(CLIENT_CERTIFICATE) ? BIT(CERTIFICATE) : 0) |
				  (chosen & BIT(CLIENT_CHAIN) ? BIT(CHAIN) : 0));
		json_close(out, '}');
	}
	return true;
}

/* Only `custom` can ask for more than the first certificate. */
static struct span logged_chain(struct span chain, const struct record *record)
{
	struct span rest = chain, first;
	if (!(record->options & BIT(OPTION_CUSTOM)) &&
	    span_take_vector(&rest, CERTIFICATE_PREFIX_LEN, &first))
		chain.len -= rest.len;
	return span_part(chain, 0, MAX_LOGGED_CHAIN);
}

static void describe(struct parse *parse, struct message *message, struct record *record)
{
	const struct tls_session session = tls_session_of(parse);
	struct facts facts = { 0 };
	struct span parts[PARTS] = { [PART_FACTS] = { (const uint8_t *)&facts, sizeof facts } };

	facts.is_resumed = session.is_resumed;
	for (unsigned direction = 0; direction < 2; direction++) {
		facts.version[direction] = session.version[direction];
		parts[PART_HELLO + direction] = span_part(session.hello[direction], 0, MAX_LOGGED_HELLO);
		parts[PART_CHAIN + direction] = logged_chain(session.chain[direction], record);
	}
	record_open(record, "tls");
	record_defer(record, write_tls, parts, PARTS);
	record_close(record);
}

const struct record_type tls_record = {
	"tls",
	.help = "both sides' handshakes have ended, or the flow has",
	.describe = describe,
	.options = options,
	.option_count = COUNT_OF(options),
};
