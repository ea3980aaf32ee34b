/* The `quic` record: one hello. A worker only copies it, and the output thread reads it here. */
#include "protocol/quic/record.h"

#include <stdlib.h>

#include "base/heap.h"
#include "base/json.h"
#include "protocol/argument.h"
#include "protocol/quic/initial.h"

/* IANA's registry, but for `alpn`, which Suricata shortens. */
static const struct named_number extension_names[] = {
	{ "server_name", 0 },
	{ "max_fragment_length", 1 },
	{ "client_certificate_url", 2 },
	{ "trusted_ca_keys", 3 },
	{ "truncated_hmac", 4 },
	{ "status_request", 5 },
	{ "user_mapping", 6 },
	{ "client_authz", 7 },
	{ "server_authz", 8 },
	{ "cert_type", 9 },
	{ "supported_groups", 10 },
	{ "ec_point_formats", 11 },
	{ "srp", 12 },
	{ "signature_algorithms", 13 },
	{ "use_srtp", 14 },
	{ "heartbeat", 15 },
	{ "alpn", 16 },
	{ "status_request_v2", 17 },
	{ "signed_certificate_timestamp", 18 },
	{ "client_certificate_type", 19 },
	{ "server_certificate_type", 20 },
	{ "padding", 21 },
	{ "encrypt_then_mac", 22 },
	{ "extended_master_secret", 23 },
	{ "token_binding", 24 },
	{ "cached_info", 25 },
	{ "compress_certificate", 27 },
	{ "record_size_limit", 28 },
	{ "session_ticket", 35 },
	{ "pre_shared_key", 41 },
	{ "early_data", 42 },
	{ "supported_versions", 43 },
	{ "cookie", 44 },
	{ "psk_key_exchange_modes", 45 },
	{ "certificate_authorities", 47 },
	{ "oid_filters", 48 },
	{ "post_handshake_auth", 49 },
	{ "signature_algorithms_cert", 50 },
	{ "key_share", 51 },
	{ "quic_transport_parameters", 57 },
	{ "renegotiation_info", 0xff01 },
	{ 0 },
};

static void as_version(struct text *out, struct span bytes)
{
	if (bytes.data[0] == 'Q') {
		as_text(out, bytes);
		return;
	}
	json_open(out, NULL, '"');
	text_hex_number(out, load_be32(bytes.data), 1);
	json_close(out, '"');
}

static void put_extensions(struct text *out, const struct hello *hello)
{
	struct span rest = hello->extensions, body, name;
	uint16_t type;

	if (!hello_next_extension(&rest, &type, &body))
		return;
	json_open(out, "extensions", '[');
	do {
		const struct named_number *known = extension_names;
		while (known->name && known->number != type)
			known++;
		json_open(out, NULL, '{');
		if (known->name)
			json_put_string(out, "name", known->name);
		json_put_number(out, "type", type);
		/* As a hello that has only this extension, so that a repeated one shows its own values. */
		const struct hello alone = { .extensions = { body.data - 4, body.len + 4 } };
		if (type == EXTENSION_ALPN)
			hello_write_alpns(out, "values", &alone);
		if (type == EXTENSION_SERVER_NAME && hello_server_name(&alone, &name)) {
			json_open(out, "values", '[');
			json_put_bytes(out, NULL, name);
			json_close(out, ']');
		}
		json_close(out, '}');
	} while (hello_next_extension(&rest, &type, &body));
	json_close(out, ']');
}

static bool write_hello(struct text *out, const struct span *parts, const struct record_options *options)
{
	struct hello hello;
	struct span name;

	if (!hello_read(parts[0], *parts[0].data == HANDSHAKE_CLIENT_HELLO ? TO_SERVER : TO_CLIENT, &hello))
		return true;
	hello.over_quic = true;
	if (hello.from_client && hello_server_name(&hello, &name))
		json_put_bytes(out, "sni", name);
	hello_write_ja3(out, &hello);
	if (hello.from_client)
		hello_write_ja4(out, &hello);
	put_extensions(out, &hello);
	return true;
}

/* The parts are the version and the tags. */
static bool write_cyu(struct text *out, const struct span *parts, const struct record_options *options)
{
	uint8_t *text = heap_zalloc(1, parts[1].len), hash[MD5_TEXT_LEN];
	const struct span string = { text, google_put_cyu(text, parts[1], parts[0]) - text };

	put_md5(hash, string);
	json_open(out, "cyu", '[');
	json_open(out, NULL, '{');
	json_put_bytes(out, "hash", (struct span){ hash, sizeof hash });
	json_put_bytes(out, "string", string);
	json_close(out, '}');
	json_close(out, ']');
	free(text);
	return true;
}

static void describe(struct parse *parse, struct message *message, struct record *record)
{
	const struct quic_message *quic = CONTAINER_OF(message, struct quic_message, message);
	struct span value;

	record->tx_id = quic->number;
	record_open(record, "quic");
	if (quic->version.len == QUIC_VERSION_LEN)
		record_value(record, "version", quic->version, as_version);
	if (quic->hello.random)
		record_defer(record, write_hello, &quic->hello_bytes, 1);
	if (google_give_value(&quic->google, "SNI", &value))
		record_text(record, "sni", value);
	if (google_give_value(&quic->google, "UAID", &value))
		record_text(record, "ua", value);
	if (quic->google.tags.data && quic->google.tags.len)
		record_defer(record, write_cyu, (struct span[]){ quic->version, quic->google.tags }, 2);
	record_close(record);
}

const struct record_type quic_record = {
	"quic",
	.help = "each hello, and each side's first packet if that has none",
	.describe = describe,
	.names_sender = true,
};
