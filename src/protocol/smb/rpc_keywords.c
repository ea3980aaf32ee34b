/* dce_iface and dce_opnum, in the syntax of all three dialects. */
#include <openssl/crypto.h>

#include "protocol/argument.h"
#include "protocol/smb/rpc.h"

enum { UUID_TEXT_LEN = 36, MAX_RANGES = 63 };

struct interface_argument {
	uint8_t uuid[UUID_LEN];
	int32_t least, most; /* versions */
	bool negated;
	bool any_fragment;
};

struct operations_argument {
	uint16_t count;
	struct {
		uint16_t first, last;
	} range[MAX_RANGES];
};

static_assert(sizeof(struct operations_argument) <= FIELD_ARGUMENT_SIZE, "it is a keyword's argument");

static bool parse_uuid(struct span text, uint8_t uuid[UUID_LEN], struct error *error)
{
	char terminated[UUID_TEXT_LEN + 1] = "";
	size_t len = 0;

	if (text.len == UUID_TEXT_LEN)
		memcpy(terminated, text.data, text.len);
	if (!OPENSSL_hexstr2buf_ex(uuid, UUID_LEN, &len, terminated, '-') || len != UUID_LEN)
		return error_set(error, "'%.*s' is not a UUID", SPAN_PRINTED(text));
	return true;
}

/* A number, perhaps after a comparison; blanks may part the two, leaving the number in `rest`. */
static bool parse_version(struct span item, struct span *rest, struct interface_argument *wanted,
			  struct error *error)
{
	const bool below = argument_take(&item, "<");
	const bool above = !below && argument_take(&item, ">");
	uint32_t version = 0;

	wanted->negated = !below && !above && argument_take(&item, "!");
	const bool strict = !argument_take(&item, "=") && (below || above);
	if (!argument_number(item.len ? item : argument_next(rest, ","), UINT16_MAX, &version, error))
		return false;
	wanted->least = below ? 0 : (int32_t)version + strict;
	wanted->most = above ? UINT16_MAX : (int32_t)version - strict;
	return true;
}

bool rpc_interface_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	struct interface_argument *wanted = argument;
	struct span rest = argument_text(text), item;

	/* Snort's "first fragment" is a call's, where every message here begins; Suricata's is the bind's. */
	wanted->any_fragment = dialect != DIALECT_SURICATA;
	wanted->most = UINT16_MAX;
	argument_take(&rest, "uuid");
	if (!parse_uuid(argument_next(&rest, ","), wanted->uuid, error))
		return false;
	while ((item = argument_next(&rest, ",")).len) {
		if (span_equal(item, SPAN("any_frag")))
			wanted->any_fragment = true;
		else if (!span_equal(item, SPAN("version")) && !parse_version(item, &rest, wanted, error))
			return false;
	}
	return true;
}

bool rpc_interface_test(const void *argument, struct span value)
{
	const struct interface_argument *wanted = argument;
	struct rpc_context context;

	for (const uint8_t *at; (at = span_take(&value, sizeof context));) {
		memcpy(&context, at, sizeof context);
		if (!memcmp(context.uuid, wanted->uuid, UUID_LEN) &&
		    (wanted->any_fragment || context.in_first_fragment) &&
		    (context.version >= wanted->least && context.version <= wanted->most) != wanted->negated)
			return true;
	}
	return false;
}

bool rpc_operations_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	struct operations_argument *wanted = argument;
	struct span rest = argument_text(text);
	struct span item = argument_next(&rest, ",");

	do {
		const bool is_range = memchr(item.data, '-', item.len) != NULL;
		const struct span from = span_take_until(&item, '-');
		uint32_t first = 0, last = 0;
		if (!argument_number(from, UINT16_MAX, &first, error) ||
		    !argument_number(is_range ? item : from, UINT16_MAX, &last, error))
			return false;
		if (last < first || wanted->count == MAX_RANGES)
			return error_set(error, "needs at most %d numbers or rising ranges", MAX_RANGES);
		wanted->range[wanted->count].first = (uint16_t)first;
		wanted->range[wanted->count++].last = (uint16_t)last;
		item = argument_next(&rest, ",");
	} while (item.len);
	return true;
}

bool rpc_operations_test(const void *argument, struct span value)
{
	const struct operations_argument *wanted = argument;
	const uint64_t operation = load_le64(value.data);
	for (unsigned i = 0; i < wanted->count; i++)
		if (operation >= wanted->range[i].first && operation <= wanted->range[i].last)
			return true;
	return false;
}
