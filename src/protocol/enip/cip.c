#include "protocol/enip/cip.h"

enum {
	GET_ATTRIBUTE_LIST = 0x03,
	SET_ATTRIBUTE_LIST = 0x04,
	MULTIPLE_SERVICES = 0x0a,
	UNCONNECTED_SEND = 0x52
};
enum { SERVICE_RESPONSE = 0x80, CLASS_CONNECTION_MANAGER = 6, REQUEST_LEN = 2, RESPONSE_LEN = 4 };

/* The parts of a path segment's first byte. */
enum {
	SEGMENT_KIND = 0xe0,
	SEGMENT_PORT = 0x00,
	SEGMENT_LOGICAL = 0x20,
	LOGICAL_TYPE = 0x1c,
	LOGICAL_WIDTH = 0x03,
	LOGICAL_CLASS = 0x00,
	LOGICAL_INSTANCE = 0x04,
	LOGICAL_ATTRIBUTE = 0x10,
	PORT_HAS_LONG_LINK = 0x10,
	PORT_NUMBER = 0x0f,
	ELECTRONIC_KEY = 0x34,
	ELECTRONIC_KEY_LEN = 10,
	SIMPLE_DATA = 0x80,
	EXTENDED_SYMBOL = 0x91,
};

/* Of the segment that begins with these two bytes, before padding; 0 if it is not known. */
static size_t segment_len(const uint8_t *segment)
{
	static const uint8_t logical_lens[] = { 2, 4, 6, 0 };
	const uint8_t type = segment[0];

	if (type == ELECTRONIC_KEY)
		return ELECTRONIC_KEY_LEN;
	if ((type & SEGMENT_KIND) == SEGMENT_LOGICAL)
		return logical_lens[type & LOGICAL_WIDTH];
	if ((type & SEGMENT_KIND) == SEGMENT_PORT)
		return 2 + (type & PORT_HAS_LONG_LINK ? segment[1] : 0) +
		       ((type & PORT_NUMBER) == PORT_NUMBER ? 2 : 0);
	if (type == SIMPLE_DATA)
		return 2 + 2 * (size_t)segment[1];
	return type == EXTENDED_SYMBOL ? 2 + (size_t)segment[1] : 0;
}

static void read_path(struct cip_call *call, struct span path)
{
	while (path.len >= 2) {
		const size_t len = segment_len(path.data);
		const uint8_t *segment = len ? span_take(&path, len + len % 2) : NULL;

		if (!segment)
			return;
		if ((*segment & SEGMENT_KIND) != SEGMENT_LOGICAL)
			continue;

		const uint32_t value = len == 2	  ? segment[1]
				       : len == 4 ? load_le16(segment + 2)
						  : load_le32(segment + 2);

		if ((*segment & LOGICAL_TYPE) == LOGICAL_CLASS)
			call->path[CIP_CLASS] = value;
		else if ((*segment & LOGICAL_TYPE) == LOGICAL_INSTANCE)
			call->path[CIP_INSTANCE] = value;
		else if ((*segment & LOGICAL_TYPE) == LOGICAL_ATTRIBUTE)
			call->path[CIP_ATTRIBUTE] = value;
	}
}

/* Leaves `message` at the service's own data. */
static bool read_head(struct cip_call *call, struct span *message)
{
	const bool is_response = message->len && message->data[0] & SERVICE_RESPONSE;
	const size_t len = is_response ? RESPONSE_LEN : REQUEST_LEN;
	const uint8_t *head = span_take(message, len);
	const size_t tail_len = head ? 2 * (size_t)head[len - 1] : 0;
	const struct span tail = { head ? span_take(message, tail_len) : NULL, tail_len };

	if (!tail.data)
		return false;
	call->service = head[0] & ~SERVICE_RESPONSE;
	if (is_response) {
		call->status = head[2];
		call->extended_status = tail.len ? load_le16(tail.data) : CIP_NONE;
	} else {
		read_path(call, tail);
	}
	return true;
}

// NOLINTNEXTLINE(misc-no-recursion): to MAX_CIP_DEPTH
static void read_call(struct cip_calls *calls, struct span message, uint8_t depth)
{
	if (calls->count == MAX_CIP_CALLS || depth > MAX_CIP_DEPTH) {
		calls->is_over_limit = true;
		return;
	}

	struct cip_call *call = &calls->items[calls->count];

	*call = (struct cip_call){ { CIP_NONE, CIP_NONE, CIP_NONE }, CIP_NONE, CIP_NONE, .depth = depth };
	if (!read_head(call, &message)) {
		calls->is_malformed = true;
		return;
	}
	calls->count++;

	const bool is_request = call->status == CIP_NONE;
	const size_t count = message.len >= 2 ? load_le16(message.data) : 0;
	const struct span list = span_part(message, 2, 2 * count);

	if (call->service == MULTIPLE_SERVICES) {
		calls->is_over_limit |= count > MAX_CIP_CALLS;
		for (size_t at = 0; at + 2 <= list.len && !calls->is_over_limit; at += 2) {
			const size_t start = load_le16(list.data + at);
			const size_t next = at + 4 <= list.len ? load_le16(list.data + at + 2) : 0;

			read_call(calls, span_part(message, start, next > start ? next - start : SIZE_MAX),
				  depth + 1);
		}
	} else if (is_request && call->service == UNCONNECTED_SEND &&
		   call->path[CIP_CLASS] == CLASS_CONNECTION_MANAGER && message.len >= 4) {
		read_call(calls, span_part(message, 4, load_le16(message.data + 2)), depth + 1);
	} else if (is_request && call->service == GET_ATTRIBUTE_LIST) {
		call->attributes = list;
	} else if (is_request && call->service == SET_ATTRIBUTE_LIST) {
		/* Only the device knows how long each value is, and so where the second attribute lies. */
		call->attributes = span_part(list, 0, 2);
	}
}

void cip_read(struct cip_calls *calls, struct span message)
{
	read_call(calls, message, 0);
}
