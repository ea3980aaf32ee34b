#define OPENSSL_SUPPRESS_DEPRECATED /* the EVP digests allocate and lock */
#include "protocol/tls/certificate.h"

#include <arpa/inet.h>
#include <openssl/sha.h>

#include "protocol/ber.h"

/* No attribute's text is longer than this many times its encoding. */
enum { NAME_TEXT_PER_BYTE = 5 };

#define X520(number) "\x55\x04" number
#define PKCS9(number) "\x2a\x86\x48\x86\xf7\x0d\x01\x09" number
#define PILOT(number) "\x09\x92\x26\x89\x93\xf2\x2c\x64\x01" number
#define JURISDICTION(number) "\x2b\x06\x01\x04\x01\x82\x37\x3c\x02\x01" number
#define ATTRIBUTE(oid, label)                                                                                \
	{                                                                                                    \
		{ (const uint8_t *)(oid), sizeof(oid) - 1 }, label                                           \
	}

/* The commonest first. */
static const struct {
	struct span oid;
	const char *label;
} attributes[] = {
	ATTRIBUTE(X520("\x03"), "CN"),
	ATTRIBUTE(X520("\x06"), "C"),
	ATTRIBUTE(X520("\x0a"), "O"),
	ATTRIBUTE(X520("\x0b"), "OU"),
	ATTRIBUTE(X520("\x07"), "L"),
	ATTRIBUTE(X520("\x08"), "ST"),
	ATTRIBUTE(PKCS9("\x01"), "Email"),
	ATTRIBUTE(PILOT("\x19"), "DC"),
	ATTRIBUTE(X520("\x00"), "objectClass"),
	ATTRIBUTE(X520("\x01"), "aliasedEntryName"),
	ATTRIBUTE(X520("\x02"), "knowledgeInformation"),
	ATTRIBUTE(X520("\x04"), "surname"),
	ATTRIBUTE(X520("\x05"), "serialNumber"),
	ATTRIBUTE(X520("\x09"), "streetAddress"),
	ATTRIBUTE(X520("\x0c"), "title"),
	ATTRIBUTE(X520("\x0d"), "description"),
	ATTRIBUTE(X520("\x0e"), "searchGuide"),
	ATTRIBUTE(X520("\x0f"), "businessCategory"),
	ATTRIBUTE(X520("\x10"), "postalAddress"),
	ATTRIBUTE(X520("\x11"), "postalCode"),
	ATTRIBUTE(X520("\x29"), "name"),
	ATTRIBUTE(X520("\x2a"), "givenName"),
	ATTRIBUTE(X520("\x2b"), "initials"),
	ATTRIBUTE(X520("\x2c"), "generationQualifier"),
	ATTRIBUTE(X520("\x2d"), "uniqueIdentifier"),
	ATTRIBUTE(X520("\x2e"), "dnQualifier"),
	ATTRIBUTE(PKCS9("\x02"), "unstructuredName"),
	ATTRIBUTE(PILOT("\x01"), "uid"),
	ATTRIBUTE(JURISDICTION("\x01"), "msJurisdictionLocality"),
	ATTRIBUTE(JURISDICTION("\x02"), "msJurisdictionStateOrProvince"),
	ATTRIBUTE(JURISDICTION("\x03"), "msJurisdictionCountry"),
};

bool certificate_read(struct span der, struct certificate *certificate)
{
	struct span outer, body, skipped;
	if (!ber_take(&der, BER_SEQUENCE, &outer) || !ber_take(&outer, BER_SEQUENCE, &body))
		return false;
	ber_take(&body, BER_CONTEXT, &skipped); /* the version, which is optional */
	const bool is_whole = ber_take(&body, BER_INTEGER, &certificate->serial) &&
			      ber_take(&body, BER_SEQUENCE, &skipped) &&
			      ber_take(&body, BER_SEQUENCE, &certificate->issuer) &&
			      ber_take(&body, BER_SEQUENCE, &certificate->validity) &&
			      ber_take(&body, BER_SEQUENCE, &certificate->subject);
	certificate->rest = body;
	return is_whole;
}

/* X.690, 8.19: arcs in base 128, the first two sharing one number. */
static uint8_t *put_oid(uint8_t *out, struct span oid)
{
	enum { MORE = 0x80, ARCS_PER_ROOT = 40, LAST_ROOT = 2 };
	bool first = true;
	uint32_t arc = 0;

	out = put_span(out, SPAN("OID("));
	for (size_t i = 0; i < oid.len; i++) {
		arc = arc << 7 | (oid.data[i] & ~MORE);
		if (oid.data[i] & MORE)
			continue;
		if (first) {
			uint32_t root = min_u64(arc / ARCS_PER_ROOT, LAST_ROOT);
			out = put_decimal(out, root);
			arc -= root * ARCS_PER_ROOT;
		}
		*out++ = '.';
		out = put_decimal(out, arc);
		first = false;
		arc = 0;
	}
	*out++ = ')';
	return out;
}

static uint8_t *put_label(uint8_t *out, struct span oid)
{
	for (size_t i = 0; i < COUNT_OF(attributes); i++)
		if (span_equal(oid, attributes[i].oid))
			return mempcpy(out, attributes[i].label, strlen(attributes[i].label));
	return put_oid(out, oid);
}

static uint8_t *put_value(uint8_t *out, uint8_t tag, struct span content)
{
	if (tag == BER_UTF8_STRING || (tag >= BER_NUMERIC_STRING && tag <= BER_GENERAL_STRING))
		return put_span(out, content);
	if (tag != BER_BMP_STRING)
		return put_hex(out, content, HEX_UPPER);
	for (const uint8_t *pair; (pair = span_take(&content, 2));)
		out = put_utf8(out, load_be16(pair));
	return out;
}

/* One relative distinguished name: usually a single attribute. */
static uint8_t *put_attributes(uint8_t *out, struct span set)
{
	const uint8_t *start = out;
	struct span pair, oid, content;
	uint8_t tag;

	while (ber_take(&set, BER_SEQUENCE, &pair) && ber_take(&pair, BER_OID, &oid) &&
	       ber_take_any(&pair, &tag, &content)) {
		if (out != start)
			out = put_span(out, SPAN(" + "));
		out = put_label(out, oid);
		*out++ = '=';
		out = put_value(out, tag, content);
	}
	return out;
}

size_t certificate_name_room(struct span name)
{
	return NAME_TEXT_PER_BYTE * name.len;
}

uint8_t *certificate_put_name(uint8_t *out, struct span name)
{
	const uint8_t *start = out;
	for (struct span set; ber_take(&name, BER_SET, &set);)
		out = put_attributes(out == start ? out : put_span(out, SPAN(", ")), set);
	return out;
}

/* RFC 5280, 4.2.1.6. */
struct span certificate_alt_names(const struct certificate *certificate)
{
	struct span rest = certificate->rest, content, list = { 0 }, names = { 0 }, extension, oid;
	uint8_t tag;

	while (ber_take_any(&rest, &tag, &content))
		if (tag == CERTIFICATE_EXTENSIONS_TAG)
			ber_take(&content, BER_SEQUENCE, &list);
	while (!names.len && ber_take(&list, BER_SEQUENCE, &extension)) {
		if (!ber_take(&extension, BER_OID, &oid) || !span_equal(oid, SPAN("\x55\x1d\x11")))
			continue;
		while (ber_take_any(&extension, &tag, &content))
			if (tag == BER_OCTET_STRING)
				ber_take(&content, BER_SEQUENCE, &names);
	}
	return names;
}

bool certificate_next_alt_name(struct span *names, uint8_t room[MAX_ALT_ADDRESS], struct span *name)
{
	enum { MAIL = 0x81, HOST = 0x82, URI = 0x86, ADDRESS = 0x87 };
	for (uint8_t tag; ber_take_any(names, &tag, name);) {
		if (tag == MAIL || tag == HOST || tag == URI)
			return true;
		if (tag != ADDRESS ||
		    (name->len != sizeof(struct in_addr) && name->len != sizeof(struct in6_addr)))
			continue;
		inet_ntop(name->len == sizeof(struct in_addr) ? AF_INET : AF_INET6, name->data, (char *)room,
			  MAX_ALT_ADDRESS);
		*name = (struct span){ room, strlen((char *)room) };
		return true;
	}
	return false;
}

void certificate_put_fingerprint(uint8_t out[CERTIFICATE_FINGERPRINT_LEN], struct span der)
{
	uint8_t digest[SHA_DIGEST_LENGTH];
	SHA_CTX context;
	SHA1_Init(&context);
	SHA1_Update(&context, der.data, der.len);
	SHA1_Final(digest, &context);
	put_hex(out, (struct span){ digest, sizeof digest }, HEX_COLONS);
}

int64_t date_seconds(const unsigned part[DATE_PARTS])
{
	/* Years are counted from March, which puts the leap day last. */
	enum { DAYS_BEFORE_1970 = 719468 };
	const int64_t year = (int64_t)part[0] - (part[1] <= 2), month = (part[1] + 9) % 12;
	const int64_t days =
		year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + part[2] - 1;
	return (((days - DAYS_BEFORE_1970) * 24 + part[3]) * 60 + part[4]) * 60 + part[5];
}

static unsigned take_two_digits(struct span *text)
{
	if (text->len < 2 || (uint8_t)(text->data[0] - '0') > 9 || (uint8_t)(text->data[1] - '0') > 9)
		return 0;
	const uint8_t *digits = span_take(text, 2);
	return (digits[0] - '0') * 10 + digits[1] - '0';
}

/* RFC 5280, 4.1.2.5. */
static bool take_time(struct span *input, int64_t *seconds)
{
	enum { FIRST_YEAR_OF_1900S = 50 };
	unsigned part[DATE_PARTS];
	struct span text;
	uint8_t tag;

	if (!ber_take_any(input, &tag, &text) || (tag != BER_UTC_TIME && tag != BER_GENERALIZED_TIME))
		return false;
	unsigned century = tag == BER_GENERALIZED_TIME ? take_two_digits(&text) : 0;
	for (size_t i = 0; i < DATE_PARTS; i++)
		part[i] = take_two_digits(&text);
	if (tag == BER_UTC_TIME)
		century = part[0] < FIRST_YEAR_OF_1900S ? 20 : 19;
	part[0] += 100 * century;
	*seconds = date_seconds(part);
	return true;
}

bool certificate_validity(const struct certificate *certificate, struct validity *validity)
{
	struct span times = certificate->validity;
	return take_time(&times, &validity->not_before) && take_time(&times, &validity->not_after);
}
