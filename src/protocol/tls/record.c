/* The `tls` record: both sides of a handshake. */
#include "base/json.h"
#include "protocol/tls/tls.h"

static void as_version(struct text *out, struct span bytes)
{
	static const char *const names[] = { "SSLv3", "TLSv1", "TLS 1.1", "TLS 1.2", "TLS 1.3" };
	const uint64_t version = load_le64(bytes.data);
	json_put_string(out, NULL,
			version - VERSION_SSL_3 < COUNT_OF(names) ? names[version - VERSION_SSL_3]
			: version == VERSION_SSL_2		  ? "SSLv2"
								  : "UNDETERMINED");
}

void tls_describe_side(struct parse *parse, struct message *message, struct record *record)
{
	static const struct {
		const char *key;
		unsigned field;
		record_format_fn *format;
	} rows[] = {
		{ "tls.sni", HELLO_SNI, as_text },
		{ "tls.ja3.hash", HELLO_JA3_HASH, as_text },
		{ "tls.ja3s.hash", HELLO_JA3S_HASH, as_text },
		{ "tls.subject", TLS_SUBJECT, as_text },
		{ "tls.issuerdn", TLS_ISSUER, as_text },
		{ "tls.serial", TLS_SERIAL, as_text },
		{ "tls.fingerprint", TLS_FINGERPRINT, as_text },
		{ "tls.notbefore", TLS_NOT_BEFORE, as_date },
		{ "tls.notafter", TLS_NOT_AFTER, as_date },
	};
	struct span value;
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		if (message->ready & BIT(rows[i].field) &&
		    (message->direction == TO_CLIENT || rows[i].field < HELLO_FIELDS ||
		     record->is_for_alert) &&
		    tls_get(parse, message, &(struct field_request){ rows[i].field }, &value))
			record_value(record, rows[i].key, value, rows[i].format);
}

static void describe(struct parse *parse, struct message *message, struct record *record)
{
	if (record->is_for_alert) {
		tls_describe_side(parse, message, record);
		record_number_as(record, "tls.version",
				 CONTAINER_OF(message, struct handshake, message)->version, as_version);
		return;
	}
	const struct tls_log *log = CONTAINER_OF(message, struct tls_log, message);
	record_append(record, kept_span(&log->sides[TO_SERVER]));
	record_append(record, kept_span(&log->sides[TO_CLIENT]));
	record_number_as(record, "tls.version", log->version, as_version);
}

const struct record_type tls_record = {
	"tls",
	.help = "both sides' handshakes have ended, or the flow has",
	.describe = describe,
};
