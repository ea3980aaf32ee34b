/* The TLS keywords, and their values. Nothing is worked out until a rule asks. */
#include "protocol/argument.h"
#include "protocol/gather.h"
#include "protocol/tls/certificate.h"
#include "protocol/tls/tls.h"

enum { RANDOM_TIME_LEN = 4 };

static uint16_t final_version(uint16_t version)
{
	return version >> 8 == VERSION_DRAFT_MARK || version >> 8 == VERSION_FACEBOOK_MARK ? VERSION_TLS_1_3
											   : version;
}

static uint32_t version_bit(uint16_t version)
{
	version = final_version(version);
	if (version >= VERSION_SSL_3 && version <= VERSION_TLS_1_3)
		return 2U << (version - VERSION_SSL_3);
	return version == VERSION_SSL_2;
}

static bool give_certificate(struct span chain, unsigned index, struct span *value)
{
	while (span_take_vector(&chain, CERTIFICATE_PREFIX_LEN, value))
		if (!index--)
			return true;
	return false;
}

static unsigned chain_len(struct span chain)
{
	struct span certificate;
	unsigned len = 0;
	while (span_take_vector(&chain, CERTIFICATE_PREFIX_LEN, &certificate))
		len++;
	return len;
}

static bool give_validity(struct parse *parse, const struct certificate *certificate, unsigned field,
			  struct span *value)
{
	const int64_t now = (int64_t)(parse->time_us / 1000000);
	struct validity validity;

	if (!certificate_validity(certificate, &validity))
		return false;
	if (field == TLS_NOT_BEFORE || field == TLS_NOT_AFTER)
		return give_number(parse, field == TLS_NOT_BEFORE ? validity.not_before : validity.not_after,
				   value);
	bool valid = now >= validity.not_before && now <= validity.not_after;
	return give_number(parse, valid == (field == TLS_VALID), value);
}

static bool give_name(struct parse *parse, struct span name, struct span *value)
{
	uint8_t *text = parse_scratch(parse, certificate_name_room(name));
	return text && give_span((struct span){ text, certificate_put_name(text, name) - text }, value);
}

static bool give_fingerprint(struct parse *parse, struct span der, struct span *value)
{
	uint8_t text[CERTIFICATE_FINGERPRINT_LEN];
	certificate_put_fingerprint(text, der);
	return give_copy(parse, text, sizeof text, value);
}

static struct span list_of(const struct handshake *handshake, unsigned field)
{
	struct certificate certificate;
	struct span der;
	if (field == TLS_ALPN)
		return hello_list(&handshake->hello, EXTENSION_ALPN, 2);
	return give_certificate(kept_span(&handshake->chain), 0, &der) && certificate_read(der, &certificate)
		       ? certificate_alt_names(&certificate)
		       : (struct span){ 0 };
}

static bool give_listed(struct parse *parse, struct handshake *handshake, const struct field_request *request,
			struct span *value)
{
	uint8_t room[MAX_ALT_ADDRESS];
	if (handshake->list_field != request->field || handshake->list_index > request->index) {
		handshake->list_rest = list_of(handshake, request->field);
		handshake->list_field = request->field;
		handshake->list_index = 0;
	}
	for (; handshake->list_index <= request->index; handshake->list_index++)
		if (request->field == TLS_ALPN
			    ? !span_take_vector(&handshake->list_rest, 1, value)
			    : !certificate_next_alt_name(&handshake->list_rest, room, value))
			return false;
	return value->data != room || give_copy(parse, room, value->len, value);
}

/* A field of the chain's first certificate, which is the sender's own. */
static bool give_leaf_field(struct parse *parse, struct span chain, unsigned field, struct span *value)
{
	struct certificate certificate;
	struct span der;

	if (!give_certificate(chain, 0, &der) || !certificate_read(der, &certificate))
		return false;
	switch (field) {
	case TLS_SUBJECT:
	case TLS_SUBJECT_TEST:
		return give_name(parse, certificate.subject, value);
	case TLS_ISSUER:
	case TLS_ISSUER_TEST:
		return give_name(parse, certificate.issuer, value);
	case TLS_SERIAL:
		return give_hex(parse, certificate.serial, HEX_UPPER_COLONS, value);
	case TLS_FINGERPRINT:
	case TLS_FINGERPRINT_TEST:
		return give_fingerprint(parse, der, value);
	default:
		return give_validity(parse, &certificate, field, value);
	}
}

bool tls_get(struct parse *parse, struct message *message, const struct field_request *request,
	     struct span *value)
{
	struct handshake *handshake = CONTAINER_OF(message, struct handshake, message);
	const struct span random = { handshake->hello.random, HELLO_RANDOM_LEN };
	const struct span chain = kept_span(&handshake->chain);

	if (request->field < HELLO_FIELDS)
		return hello_get(parse, &handshake->hello, request->field, value);
	switch (request->field) {
	case TLS_RANDOM:
		return give_span(random, value);
	case TLS_RANDOM_TIME:
		return give_span(span_part(random, 0, RANDOM_TIME_LEN), value);
	case TLS_RANDOM_BYTES:
		return give_span(span_from(random, RANDOM_TIME_LEN), value);
	case TLS_ALPN:
	case TLS_ALT_NAMES:
		return give_listed(parse, handshake, request, value);
	case TLS_EVENTS:
		return event_field_get(parse, message, value);
	case TLS_VERSION:
		return give_number(parse, handshake->version, value);
	case TLS_VERSION_CHOICE:
		return give_number(parse, version_bit(handshake->version), value);
	case TLS_STATE:
		return give_number(parse, handshake->steps ? handshake->steps : STEP_UNKNOWN, value);
	case TLS_CERTS:
		if (request->index < MAX_CHAIN)
			return give_certificate(chain, request->index, value);
		if (chain_len(chain) > MAX_CHAIN)
			parse_over_limit(parse);
		return false;
	case TLS_CHAIN_LEN:
		return give_number(parse, chain_len(chain), value);
	default:
		return give_leaf_field(parse, chain, request->field, value);
	}
}

struct version_argument {
	uint32_t version;
	bool exact; /* given in hexadecimal, so that a draft is not its final version */
};

static bool version_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	static const struct named_number names[] = {
		{ "1.0", VERSION_TLS_1_0 },
		{ "1.1", VERSION_TLS_1_1 },
		{ "1.2", VERSION_TLS_1_2 },
		{ "1.3", VERSION_TLS_1_3 },
		{ 0 },
	};
	struct version_argument *wanted = argument;
	const struct span word = argument_text(text);

	wanted->exact = span_starts(word, SPAN("0x"));
	return wanted->exact ? argument_number(word, UINT16_MAX, &wanted->version, error)
			     : argument_name(word, names, &wanted->version, error);
}

static bool version_test(const void *argument, struct span value)
{
	const struct version_argument *wanted = argument;
	const uint16_t version = (uint16_t)load_le64(value.data);
	return wanted->version == (wanted->exact ? version : final_version(version));
}

static bool version_choice_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	const struct named_number names[] = {
		{ "sslv2", version_bit(VERSION_SSL_2) },
		{ "sslv3", version_bit(VERSION_SSL_3) },
		{ "tls1.0", version_bit(VERSION_TLS_1_0) },
		{ "tls1.1", version_bit(VERSION_TLS_1_1) },
		{ "tls1.2", version_bit(VERSION_TLS_1_2) },
		{ "tls1.3", version_bit(VERSION_TLS_1_3) },
		{ 0 },
	};
	return bit_choice_parse(text, names, argument, error);
}

static bool state_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	static const struct named_number names[] = {
		{ "client_hello", STEP_CLIENT_HELLO },
		{ "server_hello", STEP_SERVER_HELLO },
		{ "client_keyx", STEP_CLIENT_KEY_EXCHANGE },
		{ "server_keyx", STEP_SERVER_KEY_EXCHANGE },
		{ "unknown", STEP_UNKNOWN },
		{ 0 },
	};
	return bit_choice_parse(text, names, argument, error);
}

/* Takes a date from `2024` to `2024-01-31T12:00:00`, or seconds since 1970. */
static bool take_date(struct span *text, int64_t *seconds, struct error *error)
{
	static const uint32_t most[DATE_PARTS] = { UINT32_MAX, 12, 31, 23, 59, 60 };
	enum { MAX_YEAR = 9999 };
	unsigned part[DATE_PARTS] = { 0, 1, 1 };
	struct span date = span_take_until(text, '<');
	struct span item = argument_next(&date, "-T:");
	size_t count = 0;

	do {
		if (count == DATE_PARTS || !argument_number(item, most[count], &part[count], error))
			return error_set(error, "needs a date such as 2024-01-31T12:00:00");
		count++;
		item = argument_next(&date, "-T:");
	} while (item.len);
	*seconds = count == 1 && (part[0] > MAX_YEAR || !part[0]) ? part[0] : date_seconds(part);
	return true;
}

/* `DATE`, `<DATE`, `>DATE` or `DATE<>DATE`, as the first and last seconds that match. */
static bool dates_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	struct validity *range = argument;
	struct span rest = argument_text(text);
	const bool before = argument_take(&rest, "<");
	const bool after = !before && argument_take(&rest, ">");
	int64_t date = 0;

	if (!take_date(&rest, &date, error))
		return false;
	*range = (struct validity){ before ? INT64_MIN : date, after ? INT64_MAX : date };
	if (!before && !after && argument_take(&rest, ">") && !take_date(&rest, &range->not_after, error))
		return false;
	if (rest.len || range->not_after < range->not_before)
		return error_set(error, "needs DATE, <DATE, >DATE or EARLIER<>LATER");
	return true;
}

static bool dates_test(const void *argument, struct span value)
{
	const struct validity *range = argument;
	const int64_t date = (int64_t)load_le64(value.data);
	return date >= range->not_before && date <= range->not_after;
}

static bool fingerprint_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	struct text_argument *wanted = argument;
	if (!text_argument_parse(text, dialect, wanted, error))
		return false;
	for (size_t i = 0; i < wanted->len; i++)
		wanted->text[i] = ascii_lower(wanted->text[i]);
	return true;
}

static bool truth_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	*(uint32_t *)argument = true;
	return !argument_text(text).len || error_set(error, "takes no argument");
}

#define BUFFER .kind = FIELD_TEXT, .directions = ON_BOTH
#define TEST(parser, tester) .kind = FIELD_TEST, .directions = ON_BOTH, .parse = (parser), .test = (tester)

/* clang-format off */
const struct field tls_fields[TLS_FIELDS] = {
	[HELLO_SNI] = { "tls.sni", { "tls.sni tls_sni" }, .directions = ON_TO_SERVER,
			.help = "the server name that a client asks for" },
	FINGERPRINT_ROWS,
	[TLS_RANDOM] = { "tls.random", BUFFER, .help = "a hello's 32 random bytes" },
	[TLS_RANDOM_TIME] = { "tls.random_time", BUFFER, .help = "the first 4 bytes of tls.random" },
	[TLS_RANDOM_BYTES] = { "tls.random_bytes", BUFFER, .help = "the last 28 bytes of tls.random" },
	[TLS_ALPN] = { "tls.alpn", .kind = FIELD_LIST, .directions = ON_BOTH,
		       .help = "each protocol that a client offers, or the one that a server chose" },
	[TLS_ALT_NAMES] = { "tls.subjectaltname", .kind = FIELD_LIST, .directions = ON_BOTH,
			    .help = "each alternative name of the certificate's subject" },
	[TLS_EVENTS] = EVENT_FIELD_ROW,
	[TLS_VERSION] = { "tls.version", TEST(version_parse, version_test),
			  .help = "the version that a client prefers or a server chose: 1.2, 0x7f12" },
	[TLS_VERSION_CHOICE] = { "ssl_version", { "ssl_version", "ssl_version", "ssl_version" },
				 TEST(version_choice_parse, bit_choice_test),
				 .help = "one of these versions: sslv3,tls1.0" },
	[TLS_STATE] = { "ssl_state", { "ssl_state", "ssl_state", "ssl_state" },
			TEST(state_parse, bit_choice_test),
			.help = "one of these handshake steps: client_hello,server_keyx" },
	[TLS_CERTS] = { "tls.certs", .kind = FIELD_LIST, .directions = ON_BOTH,
			.help = "each certificate of a chain, in DER" },
	[TLS_CHAIN_LEN] = { "tls.cert_chain_len", .kind = FIELD_NUMBER, .directions = ON_BOTH,
			    .help = "how many certificates were sent" },
	[TLS_SUBJECT] = { "tls.cert_subject", { "tls.cert_subject tls_cert_subject" }, BUFFER,
			  .help = "the certificate's subject" },
	[TLS_ISSUER] = { "tls.cert_issuer", { "tls.cert_issuer tls_cert_issuer" }, BUFFER,
			 .help = "the certificate's issuer" },
	[TLS_SERIAL] = { "tls.cert_serial", { "tls.cert_serial tls_cert_serial" }, BUFFER,
			 .help = "the certificate's serial number, as 5C:19" },
	[TLS_FINGERPRINT] = { "tls.cert_fingerprint", { "tls.cert_fingerprint tls_cert_fingerprint" }, BUFFER,
			      .help = "the certificate's SHA-1, as 4a:a3" },
	[TLS_SUBJECT_TEST] = { "tls.subject", TEST(text_argument_parse, text_argument_is_within),
			       .help = "the certificate's subject holds this text" },
	[TLS_ISSUER_TEST] = { "tls.issuerdn", TEST(text_argument_parse, text_argument_is_within),
			      .help = "the certificate's issuer holds this text" },
	[TLS_FINGERPRINT_TEST] = { "tls.fingerprint", TEST(fingerprint_parse, text_argument_is_within),
				   .help = "the certificate's SHA-1 holds this text" },
	[TLS_NOT_BEFORE] = { "tls_cert_notbefore", TEST(dates_parse, dates_test),
			     .help = "when the certificate becomes valid: >2024-01-31" },
	[TLS_NOT_AFTER] = { "tls_cert_notafter", TEST(dates_parse, dates_test),
			    .help = "when the certificate expires: 2020<>2024" },
	[TLS_EXPIRED] = { "tls_cert_expired", TEST(truth_parse, argument_equals),
			  .help = "the certificate is outside its dates" },
	[TLS_VALID] = { "tls_cert_valid", TEST(truth_parse, argument_equals),
			.help = "the certificate is within its dates" },
};
/* clang-format on */
