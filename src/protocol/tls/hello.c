#include "protocol/tls/hello.h"

#include "protocol/gather.h"

/* Drafts of TLS 1.3 up to 21 left the session and the compression method out of the ServerHello. The earliest
 * had no number. */
enum { FIRST_SHORT_DRAFT = 0x7f00, LAST_SHORT_DRAFT = 0x7f15 };

static bool take_choices(struct span *body, struct hello *hello)
{
	struct span skipped;
	if (hello->from_client)
		return span_take_vector(body, 1, &skipped) && span_take_vector(body, 2, &hello->ciphers) &&
		       span_take_vector(body, 1, &skipped);

	bool short_form =
		hello->legacy_version >= FIRST_SHORT_DRAFT && hello->legacy_version <= LAST_SHORT_DRAFT;
	if (!short_form && !span_take_vector(body, 1, &skipped))
		return false;
	hello->ciphers = (struct span){ span_take(body, 2), 2 };
	return hello->ciphers.data && (short_form || span_take(body, 1));
}

/* Whether a ServerHello goes on with a session's length, and not with a cipher. */
static bool has_session(struct span body)
{
	return body.len && (!*body.data || *body.data == HELLO_RANDOM_LEN);
}

bool hello_read(struct span message, enum direction direction, struct hello *hello)
{
	const uint8_t *header = span_take(&message, HANDSHAKE_HEADER_LEN);
	const uint8_t *fixed = span_take(&message, 2 + HELLO_RANDOM_LEN);
	const bool from_client = direction == TO_SERVER;

	if (!header || !fixed || *header != (from_client ? HANDSHAKE_CLIENT_HELLO : HANDSHAKE_SERVER_HELLO))
		return false;
	*hello = (struct hello){ .random = fixed + 2,
				 .legacy_version = load_be16(fixed),
				 .from_client = from_client };
	if (!from_client && hello->legacy_version == VERSION_TLS_1_3 && !has_session(message))
		hello->legacy_version = FIRST_SHORT_DRAFT;
	if (!take_choices(&message, hello))
		return false;
	if (message.len >= 2)
		hello->extensions = span_part(message, 2, load_be16(message.data));
	return true;
}

bool hello_next_extension(struct span *extensions, uint16_t *type, struct span *body)
{
	const uint8_t *header = span_take(extensions, 2);
	if (!header)
		return false;
	*type = load_be16(header);
	return span_take_vector(extensions, 2, body);
}

static struct span find_extension(const struct hello *hello, enum hello_extension wanted)
{
	struct span rest = hello->extensions, body;
	uint16_t type;
	while (hello_next_extension(&rest, &type, &body))
		if (type == wanted)
			return body;
	return (struct span){ 0 };
}

struct span hello_list(const struct hello *hello, enum hello_extension type, unsigned width)
{
	struct span body = find_extension(hello, type), list = { 0 };
	span_take_vector(&body, width, &list);
	return list;
}

uint16_t hello_version(const struct hello *hello)
{
	struct span versions = hello->from_client ? hello_list(hello, EXTENSION_VERSIONS, 1)
						  : find_extension(hello, EXTENSION_VERSIONS);
	for (const uint8_t *at; (at = span_take(&versions, 2));)
		if (!is_grease(load_be16(at)))
			return load_be16(at);
	return hello->legacy_version;
}

/* RFC 6066, 3. */
bool hello_server_name(const struct hello *hello, struct span *name)
{
	enum { HOST_NAME = 0 };
	struct span names = hello_list(hello, EXTENSION_SERVER_NAME, 2);
	for (const uint8_t *type; (type = span_take(&names, 1)) && span_take_vector(&names, 2, name);)
		if (*type == HOST_NAME)
			return true;
	return false;
}

static bool give_ja3(struct parse *parse, const struct hello *hello, struct span *value)
{
	uint8_t *text = parse_scratch(parse, hello_ja3_room(hello));
	return text && give_span((struct span){ text, hello_put_ja3(text, hello) - text }, value);
}

static bool give_ja4(struct parse *parse, const struct hello *hello, struct span *value)
{
	uint8_t text[JA4_LEN];
	if (hello_put_ja4(text, hello))
		return give_copy(parse, text, sizeof text, value);
	parse_over_limit(parse);
	return false;
}

bool hello_get(struct parse *parse, const struct hello *hello, unsigned field, struct span *value)
{
	switch (field) {
	case HELLO_SNI:
		return hello_server_name(hello, value);
	case HELLO_JA3_STRING:
	case HELLO_JA3S_STRING:
		return give_ja3(parse, hello, value);
	case HELLO_JA4_HASH:
		return give_ja4(parse, hello, value);
	default:
		return give_ja3(parse, hello, value) && give_md5(parse, *value, value);
	}
}
