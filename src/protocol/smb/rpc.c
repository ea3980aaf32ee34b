#include "protocol/smb/rpc.h"

enum { MAX_CONTEXTS = 4096, MAX_BODY = ARENA_LARGEST, BODY_END_KEPT = 64 * 1024 };

struct fragment {
	struct span body;
	uint16_t prefix_len, trailer_len; /* at its ends */
	uint16_t context, operation;
	bool first, last, named, big_endian;
};

static struct rpc_context *contexts_of(const struct rpc *rpc, size_t *count)
{
	*count = rpc->contexts.len / sizeof(struct rpc_context);
	return (struct rpc_context *)rpc->contexts.data;
}

static bool add_context(struct parse *parse, struct rpc *rpc, const struct rpc_context *context)
{
	return kept_append(parse, &rpc->contexts, (struct span){ (const uint8_t *)context, sizeof *context },
			   MAX_CONTEXTS * sizeof *context);
}

/* Every interface that the number may stand for: servers differ over which of two binds wins. */
static bool give_interfaces(struct parse *parse, const struct rpc_call *call, struct span *value)
{
	size_t count, found = 0;
	const struct rpc_context *contexts = contexts_of(call->rpc, &count);
	uint8_t *matching = count ? parse_scratch(parse, count * sizeof *contexts) : NULL;

	for (size_t i = 0; matching && i < count; i++)
		if (contexts[i].id == call->context)
			memcpy(matching + found++ * sizeof *contexts, &contexts[i], sizeof *contexts);
	return found && give_span((struct span){ matching, found * sizeof *contexts }, value);
}

static bool rpc_get(struct parse *parse, struct message *message, const struct field_request *request,
		    struct span *value)
{
	const struct rpc_call *call = CONTAINER_OF(message, struct rpc_call, message);
	const unsigned field = request->field - call->rpc->first_field;

	if (field == RPC_SMB_VERSION)
		return give_number(parse, call->rpc->smb_version, value);
	if (field == RPC_BODY)
		return give_span(kept_span(&call->body), value);
	if (field == RPC_STUB)
		return give_span(
			span_from((struct span){ call->body.data, call->body.len - call->trailer_len },
				  call->prefix_len),
			value);
	if (!call->named)
		return false;
	if (field == RPC_OPERATION)
		return give_number(parse, call->operation, value);
	return give_interfaces(parse, call, value);
}

static void show_body(struct parse *parse, struct rpc_call *call)
{
	if (call->unseen)
		message_fields(parse, &call->message,
			       FIELD_RANGE(RPC_BODY, RPC_STUB) << call->rpc->first_field);
}

static void end_call(struct parse *parse, struct rpc_call *call)
{
	show_body(parse, call);
	if (call->open)
		message_end(parse, &call->message);
	kept_clear(parse, &call->body);
	call->open = false;
	call->unseen = false;
}

/* A long call keeps its start, which offsets count from, and its end, where a match may have begun. */
static void drop_middle(struct parse *parse, struct rpc_call *call)
{
	show_body(parse, call);
	memcpy(call->body.data + BODY_END_KEPT, call->body.data + call->body.len - BODY_END_KEPT,
	       BODY_END_KEPT);
	call->body.len = 2 * BODY_END_KEPT;
}

/* What lies between two fragments' stubs is left out, or it would part a pattern that spans them. */
static bool extend_call(struct parse *parse, struct rpc_call *call, const struct fragment *fragment)
{
	call->body.len -= call->trailer_len;
	call->trailer_len = 0;
	if (call->body.len + fragment->body.len > MAX_BODY)
		drop_middle(parse, call);
	if (!kept_append(parse, &call->body,
			 span_from(fragment->body, call->body.len ? fragment->prefix_len : 0), MAX_BODY))
		return false;
	call->trailer_len = fragment->trailer_len;
	return true;
}

/* Rules run on a call's first fragment and again on the whole, which keeps the work linear. */
static void add_fragment(struct parse *parse, struct rpc *rpc, const struct fragment *fragment)
{
	struct rpc_call *call = &rpc->call[parse->direction];

	if (fragment->first || (call->open && !extend_call(parse, call, fragment)))
		end_call(parse, call);
	call->unseen = call->open;
	if (!call->open) {
		*call = (struct rpc_call){ .rpc = rpc,
					   .prefix_len = fragment->prefix_len,
					   .context = fragment->context,
					   .operation = fragment->operation,
					   .named = fragment->named,
					   .open = true };
		extend_call(parse, call, fragment);
		message_begin(parse, &call->message, parse->direction, rpc_get);
		call->message.big_endian = fragment->big_endian;
		message_fields(parse, &call->message,
			       FIELD_RANGE(RPC_INTERFACE, rpc->smb_version ? RPC_SMB_VERSION : RPC_STUB)
				       << rpc->first_field);
	}
	if (fragment->last)
		end_call(parse, call);
}

/* The signature, its header and the padding before that. */
static size_t trailer_len(const uint8_t *header, struct span stub)
{
	enum { AT_PADDING_LENGTH = 2 };
	const size_t len = AUTH_HEADER_LEN + rpc_load16(header, header + RPC_AT_AUTH_LENGTH);
	if (len == AUTH_HEADER_LEN || len > stub.len)
		return 0;
	return min_u64(len + stub.data[stub.len - len + AT_PADDING_LENGTH], stub.len);
}

static void read_call(struct parse *parse, struct rpc *rpc, struct span packet)
{
	const uint8_t *header = packet.data;
	const struct rpc_call *request = &rpc->call[TO_SERVER];
	const bool is_request = header[RPC_AT_TYPE] == RPC_TYPE_REQUEST;
	const size_t object_len = is_request && header[RPC_AT_FLAGS] & RPC_FLAG_OBJECT ? UUID_LEN : 0;
	/* Outside SMB, Suricata's buffer for a response begins right after the common header. */
	const size_t start = is_request || rpc->smb_version ? RPC_AT_BODY : RPC_HEADER_LEN;
	const struct fragment fragment = {
		.body = span_from(packet, start),
		.prefix_len = RPC_AT_BODY + object_len - start,
		.trailer_len = trailer_len(header, span_from(packet, RPC_AT_BODY + object_len)),
		.context = rpc_load16(header, header + RPC_AT_CONTEXT),
		.operation = is_request ? rpc_load16(header, header + RPC_AT_OPERATION) : request->operation,
		.first = header[RPC_AT_FLAGS] & RPC_FLAG_FIRST,
		.last = header[RPC_AT_FLAGS] & RPC_FLAG_LAST,
		.named = is_request || request->named,
		.big_endian = rpc_is_big_endian(header),
	};
	add_fragment(parse, rpc, &fragment);
}

static bool is_among(const struct rpc_context *context, const struct rpc_context *others, size_t count)
{
	for (const struct rpc_context *other = others; other < others + count; other++)
		if (other->id == context->id && other->version == context->version &&
		    other->in_first_fragment == context->in_first_fragment &&
		    !memcmp(other->uuid, context->uuid, UUID_LEN))
			return true;
	return false;
}

/* Contexts count at once, so that calls are still named if the server's answer is never seen. */
static void read_bind(struct parse *parse, struct rpc *rpc, struct span packet)
{
	struct span rest = span_from(packet, RPC_AT_BODY);
	const uint8_t *list = span_take(&rest, LIST_HEADER_LEN), *item;

	for (unsigned i = 0; list && i < *list && (item = span_take(&rest, 4 + SYNTAX_LEN)); i++) {
		struct rpc_context context = rpc_read_interface(packet.data, item + 4, item + 4 + UUID_LEN);
		context.id = rpc_load16(packet.data, item);
		context.in_first_fragment = packet.data[RPC_AT_FLAGS] & RPC_FLAG_FIRST;
		size_t count;
		const struct rpc_context *known = contexts_of(rpc, &count);
		const bool is_needed =
			parse_sees_both_sides(parse) || !count || !is_among(&context, known, count);
		if ((is_needed && !add_context(parse, rpc, &context)) ||
		    !span_take(&rest, (size_t)item[2] * SYNTAX_LEN))
			return;
	}
}

/* Forgets the contexts that the server refused, and repeats. Its results are in the order of asking. */
static void read_bind_ack(struct rpc *rpc, struct span packet)
{
	struct span rest = rpc_bind_results(packet);
	size_t count, kept = 0;
	struct rpc_context *contexts = contexts_of(rpc, &count);

	for (size_t i = 0; i < count; i++) {
		const uint8_t *result = contexts[i].answered ? NULL : span_take(&rest, RESULT_LEN);
		contexts[i].answered |= result != NULL;
		if (!result || (!load_le16(result) && !is_among(&contexts[i], contexts, kept)))
			contexts[kept++] = contexts[i];
	}
	rpc->contexts.len = (uint32_t)(kept * sizeof *contexts);
}

static bool is_format(uint8_t format)
{
	return !(format & ~(RPC_FORMAT_LITTLE_ENDIAN | RPC_FORMAT_EBCDIC));
}

bool rpc_is_header(const uint8_t *header)
{
	return header[0] == CONNECTION_VERSION && header[1] <= 1 && header[RPC_AT_TYPE] <= RPC_MAX_TYPE &&
	       is_format(header[RPC_AT_FORMAT]) &&
	       rpc_load16(header, header + RPC_AT_LENGTH) >= RPC_HEADER_LEN;
}

bool rpc_is_from_client(const uint8_t *header)
{
	const uint8_t type = header[header[0] == DATAGRAM_VERSION ? DATAGRAM_TYPE : RPC_AT_TYPE];
	return type != RPC_TYPE_RESPONSE && type != RPC_TYPE_FAULT && type != RPC_TYPE_BIND_ACK &&
	       type != RPC_TYPE_BIND_NAK && type != RPC_TYPE_ALTER_CONTEXT_ACK;
}

static struct record_size measure_packet(const uint8_t *header)
{
	const uint32_t whole =
		rpc_is_header(header) ? rpc_load16(header, header + RPC_AT_LENGTH) : GATHER_MALFORMED;
	return (struct record_size){ whole, whole };
}

static const struct framing framing = { RPC_HEADER_LEN, measure_packet, .seeks = true };

void rpc_read_stream(struct parse *parse, struct rpc *rpc, struct span bytes)
{
	struct span packet;
	while (gather_next(parse, &rpc->gather[parse->direction], &framing, &bytes, &packet) ==
	       GATHERED_RECORD) {
		const uint8_t type = packet.data[RPC_AT_TYPE];
		if (rpc->observe && type != RPC_TYPE_AUTH3)
			rpc->observe(parse, rpc, packet);
		if (packet.len < RPC_AT_BODY)
			continue;
		if (type == RPC_TYPE_REQUEST || type == RPC_TYPE_RESPONSE)
			read_call(parse, rpc, packet);
		else if (type == RPC_TYPE_BIND || type == RPC_TYPE_ALTER_CONTEXT)
			read_bind(parse, rpc, packet);
		else if ((type == RPC_TYPE_BIND_ACK || type == RPC_TYPE_ALTER_CONTEXT_ACK) &&
			 parse->direction == TO_CLIENT)
			read_bind_ack(rpc, packet);
	}
}

void rpc_gap(struct parse *parse, struct rpc *rpc, uint64_t len)
{
	end_call(parse, &rpc->call[parse->direction]);
	gather_gap(parse, &rpc->gather[parse->direction], &framing, len);
}

bool rpc_is_datagram(struct span bytes)
{
	return bytes.len >= RPC_DATAGRAM_HEADER_LEN && bytes.data[0] == DATAGRAM_VERSION &&
	       bytes.data[DATAGRAM_TYPE] <= MAX_DATAGRAM_TYPE && is_format(bytes.data[RPC_AT_FORMAT]);
}

bool rpc_datagram_is_call(const uint8_t *header)
{
	return header[DATAGRAM_TYPE] == RPC_TYPE_REQUEST || header[DATAGRAM_TYPE] == RPC_TYPE_RESPONSE;
}

uint16_t rpc_datagram_number(const uint8_t *header)
{
	return rpc_load16(header, header + DATAGRAM_FRAGMENT_NUMBER);
}

struct span rpc_datagram_body(struct span bytes)
{
	return span_part(bytes, RPC_DATAGRAM_HEADER_LEN,
			 rpc_load16(bytes.data, bytes.data + DATAGRAM_BODY_LENGTH));
}

/* Each datagram names its own interface. */
void rpc_read_datagram(struct parse *parse, struct rpc *rpc, struct span bytes)
{
	const uint8_t *header = bytes.data;
	const bool whole = !(header[DATAGRAM_FLAGS] & DATAGRAM_FLAG_FRAGMENT);
	const struct fragment fragment = {
		.body = rpc_datagram_body(bytes),
		.operation = rpc_load16(header, header + DATAGRAM_OPERATION),
		.first = whole || !rpc_datagram_number(header),
		.last = whole || header[DATAGRAM_FLAGS] & DATAGRAM_FLAG_LAST,
		.named = true,
		.big_endian = rpc_is_big_endian(header),
	};
	struct rpc_context context =
		rpc_read_interface(header, header + DATAGRAM_INTERFACE, header + DATAGRAM_INTERFACE_VERSION);
	context.in_first_fragment = fragment.first;
	if (fragment.first)
		end_call(parse, &rpc->call[parse->direction]);
	rpc->contexts.len = 0;
	add_context(parse, rpc, &context);
	add_fragment(parse, rpc, &fragment);
}

void rpc_finish(struct parse *parse, struct rpc *rpc)
{
	for (unsigned direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
		end_call(parse, &rpc->call[direction]);
		gather_reset(parse, &rpc->gather[direction]);
	}
	kept_clear(parse, &rpc->contexts);
}
