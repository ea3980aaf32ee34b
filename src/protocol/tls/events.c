#include "protocol/tls/events.h"

#include "protocol/ber.h"
#include "protocol/tls/certificate.h"

enum { MAX_HOST_NAME = 255, MAX_CERTIFICATE_VERSION = 2 };

const char *const tls_events[TLS_EVENT_COUNT] = {
#define X(name) #name,
	TLS_EVENT_LIST(X)
#undef X
};

/* RFC 6066, 3. */
static uint64_t audit_server_name(struct span body)
{
	struct span names, name;
	const uint8_t *type;
	if (!body.len)
		return 0;
	if (!span_take_vector(&body, 2, &names) || !(type = span_take(&names, 1)))
		return BIT(TLS_HANDSHAKE_INVALID_LENGTH);
	if (*type)
		return BIT(TLS_INVALID_SNI_TYPE);
	return span_take_vector(&names, 2, &name) && name.len && name.len <= MAX_HOST_NAME
		       ? 0
		       : BIT(TLS_INVALID_SNI_LENGTH);
}

uint64_t tls_audit_hello(const struct hello *hello)
{
	uint64_t found = 0;
	unsigned names = 0;
	for (struct span rest = hello->extensions, body; rest.len;) {
		uint16_t type;
		if (!hello_next_extension(&rest, &type, &body))
			return found | BIT(TLS_HANDSHAKE_INVALID_LENGTH);
		if (type == EXTENSION_SERVER_NAME && hello->from_client)
			found |= names++ ? BIT(TLS_MULTIPLE_SNI_EXTENSIONS) : audit_server_name(body);
	}
	return found;
}

/* Whether it is nothing but elements with this tag. */
static bool is_list_of(struct span list, uint8_t tag)
{
	for (struct span element; ber_take(&list, tag, &element);)
		continue;
	return !list.len;
}

static bool has_sound_extensions(struct span rest)
{
	struct span content, list;
	for (uint8_t tag; ber_take_any(&rest, &tag, &content);)
		if (tag == CERTIFICATE_EXTENSIONS_TAG)
			return ber_take(&content, BER_SEQUENCE, &list) && is_list_of(list, BER_SEQUENCE);
	return !rest.len;
}

/* The first part that is wrong (RFC 5280, 4.1), or TLS_EVENT_COUNT. */
static enum tls_event certificate_fault(struct span der)
{
	struct certificate parts;
	struct validity validity;
	struct span outer, body, part;
	uint64_t version;

	if (!ber_take(&der, BER_SEQUENCE, &outer) || !ber_take(&outer, BER_SEQUENCE, &body))
		return TLS_CERTIFICATE_INVALID_DER;
	if (ber_take(&body, BER_CONTEXT, &part) &&
	    (!ber_take_integer(&part, &version) || version > MAX_CERTIFICATE_VERSION))
		return TLS_CERTIFICATE_INVALID_VERSION;
	if (!ber_take(&body, BER_INTEGER, &part))
		return TLS_CERTIFICATE_INVALID_SERIAL;
	if (!ber_take(&body, BER_SEQUENCE, &part))
		return TLS_CERTIFICATE_INVALID_ALGORITHMIDENTIFIER;
	if (!ber_take(&body, BER_SEQUENCE, &parts.issuer))
		return TLS_CERTIFICATE_INVALID_ISSUER;
	if (!ber_take(&body, BER_SEQUENCE, &parts.validity))
		return TLS_CERTIFICATE_INVALID_VALIDITY;
	if (!certificate_validity(&parts, &validity))
		return TLS_CERTIFICATE_INVALID_DATE;
	if (!ber_take(&body, BER_SEQUENCE, &parts.subject))
		return TLS_CERTIFICATE_INVALID_SUBJECT;
	if (!is_list_of(parts.issuer, BER_SET) || !is_list_of(parts.subject, BER_SET))
		return TLS_CERTIFICATE_INVALID_X509NAME;
	return has_sound_extensions(body) ? TLS_EVENT_COUNT : TLS_CERTIFICATE_INVALID_EXTENSIONS;
}

uint64_t tls_audit_chain(struct span chain)
{
	struct span der;
	if (!chain.len)
		return 0;
	if (!span_take_vector(&chain, CERTIFICATE_PREFIX_LEN, &der))
		return BIT(TLS_INVALID_CERTIFICATE) | BIT(TLS_CERTIFICATE_INVALID_LENGTH) |
		       BIT(TLS_INVALID_HANDSHAKE_MESSAGE);
	const enum tls_event fault = certificate_fault(der);
	return fault == TLS_EVENT_COUNT ? 0 : BIT(TLS_INVALID_CERTIFICATE) | BIT(fault);
}
