/* QUIC: the TLS hellos inside Initial packets, put together from CRYPTO frames in any order. */
#include "protocol/events.h"
#include "protocol/quic/initial.h"
#include "protocol/quic/record.h"
#include "protocol/worker.h"

enum { QUIC_PORT = 443, MIN_SHORT_PACKET = 21, MAX_HELLO = 16 * 1024, HELLO_USUAL = 2048 };
/* One socket may begin many connections, and their hellos interleave. */
enum { MAX_SUSPENDED = 64, SUSPENDED_US = 60 * 1000 * 1000 };
enum frame_type { FRAME_PADDING, FRAME_PING, FRAME_ACK, FRAME_ACK_ECN, FRAME_CRYPTO = 6 };
enum {
	QUIC_VERSION = HELLO_FIELDS,
	QUIC_USER_AGENT,
	QUIC_CYU_HASH,
	QUIC_CYU_STRING,
	QUIC_EVENTS,
	QUIC_FIELDS
};
enum { FAILED_DECRYPT, ERROR_ON_DATA, CRYPTO_FRAG_TOO_LONG };

static const char *const events[] = { [FAILED_DECRYPT] = "failed_decrypt",
				      [ERROR_ON_DATA] = "error_on_data",
				      [CRYPTO_FRAG_TOO_LONG] = "crypto_frag_too_long" };

/* The start of one side's handshake stream. */
struct crypto_stream {
	uint32_t room, whole; /* `whole` bytes from the start have all arrived */
	uint8_t arrived[MAX_HELLO / 8];
	uint8_t bytes[];
};

struct side {
	struct crypto_stream *stream;
	uint32_t read; /* bytes of the stream that were hellos already offered */
	bool met;
};

/* A client's unfinished hello, set aside for another connection's packet. */
struct suspended {
	struct suspended *next;
	struct side client;
	uint64_t since_us;
	uint8_t id[MAX_QUIC_ID], id_len;
};

struct quic {
	struct side side[2];
	struct suspended *suspended; /* the latest first */
	uint8_t id[MAX_QUIC_ID];     /* what the Initial keys come from */
	uint8_t id_len;
	bool has_id;
	uint32_t messages;
};

static bool quic_get(struct parse *parse, struct message *message, const struct field_request *request,
		     struct span *value)
{
	const struct quic_message *quic = CONTAINER_OF(message, struct quic_message, message);

	if (request->field == QUIC_VERSION)
		return give_span(quic->version, value);
	if (quic->hello.random)
		return request->field < HELLO_FIELDS && hello_get(parse, &quic->hello, request->field, value);
	switch (request->field) {
	case HELLO_SNI:
		return google_give_value(&quic->google, "SNI", value);
	case QUIC_USER_AGENT:
		return google_give_value(&quic->google, "UAID", value);
	case QUIC_CYU_STRING:
		return google_give_cyu(parse, &quic->google, quic->version, value);
	case QUIC_CYU_HASH:
		return google_give_cyu(parse, &quic->google, quic->version, value) &&
		       give_md5(parse, *value, value);
	default:
		return false;
	}
}

static void offer(struct parse *parse, struct side *side, struct quic_message *message)
{
	side->met = true;
	message->number = ((struct quic *)parse->state)->messages++;
	message_whole(parse, &message->message, quic_get,
		      hello_fields(parse->direction) | FIELD_RANGE(QUIC_VERSION, QUIC_CYU_STRING));
	record_log(parse, &message->message);
}

static void free_stream(struct parse *parse, struct side *side)
{
	if (side->stream)
		arena_free(parse->arena, side->stream);
	side->stream = NULL;
}

static bool make_room(struct parse *parse, struct side *side, size_t len)
{
	if (side->stream && len <= side->stream->room)
		return true;
	const size_t room = len <= HELLO_USUAL ? HELLO_USUAL : MAX_HELLO;
	struct crypto_stream *stream = parse_zalloc(parse, sizeof *stream + room);
	if (!stream)
		return false;
	if (side->stream)
		memcpy(stream, side->stream, sizeof *stream + side->stream->room);
	free_stream(parse, side);
	side->stream = stream;
	stream->room = (uint32_t)room;
	return true;
}

/* Servers differ over which version they keep. */
static bool contradicts(const struct crypto_stream *stream, size_t start, struct span bytes)
{
	for (size_t at = start; at < start + bytes.len; at++)
		if ((at < stream->whole || stream->arrived[at / 8] & BIT(at % 8)) &&
		    stream->bytes[at] != bytes.data[at - start])
			return true;
	return false;
}

static void mark_arrived(struct crypto_stream *stream, size_t start, size_t end)
{
	if (start <= stream->whole)
		stream->whole = (uint32_t)max_u64(stream->whole, end);
	else
		for (size_t at = start; at < end; at++)
			stream->arrived[at / 8] |= BIT(at % 8);
	while (stream->whole < MAX_HELLO && stream->arrived[stream->whole / 8] & BIT(stream->whole % 8))
		stream->whole++;
}

/* Offers the hello at the front of `bytes`, if it is all there. */
static bool read_hello(struct parse *parse, struct side *side, struct span version, struct span bytes)
{
	struct quic_message message = { .version = version };

	if (bytes.len < HANDSHAKE_HEADER_LEN || bytes.len < handshake_len(bytes.data))
		return false;
	bytes.len = handshake_len(bytes.data);
	side->read += bytes.len;
	if (hello_read(bytes, parse->direction, &message.hello)) {
		message.hello_bytes = bytes;
		message.hello.over_quic = true;
		offer(parse, side, &message);
	} else {
		COUNT(parse->counters, protocol_malformed);
		parse_event(parse, ERROR_ON_DATA);
	}
	return true;
}

/* Offsets in the buffer count from the end of the last hello: a second one follows a HelloRetryRequest. */
static void add_crypto(struct parse *parse, struct side *side, struct span version, uint64_t offset,
		       struct span bytes)
{
	if (offset + bytes.len <= side->read)
		return;
	if (offset < side->read)
		span_take(&bytes, side->read - offset);
	offset -= min_u64(offset, side->read);
	if (!offset && !side->stream && read_hello(parse, side, version, bytes))
		return;
	if (offset + bytes.len > MAX_HELLO) {
		parse_event(parse, CRYPTO_FRAG_TOO_LONG);
		parse_over_limit(parse);
		return;
	}
	const bool is_first = !side->stream;
	if (!make_room(parse, side, offset + bytes.len))
		return;
	if (!is_first && contradicts(side->stream, offset, bytes))
		parse_meet_limit(parse, LIMIT_quic_hello);
	put_span(side->stream->bytes + offset, bytes);
	mark_arrived(side->stream, offset, offset + bytes.len);
	if (read_hello(parse, side, version, (struct span){ side->stream->bytes, side->stream->whole }))
		free_stream(parse, side);
}

static bool skip_numbers(struct span *frames, uint64_t count)
{
	for (uint64_t number; count; count--)
		if (!quic_take_number(frames, &number))
			return false;
	return true;
}

/* RFC 9000, 19.3. */
static bool skip_ack(struct span *frames, bool with_ecn)
{
	uint64_t ranges;
	return skip_numbers(frames, 2) && quic_take_number(frames, &ranges) &&
	       skip_numbers(frames, 1 + 2 * ranges + (with_ecn ? 3 : 0));
}

static void read_frames(struct parse *parse, struct side *side, struct span version, struct span frames)
{
	struct span bytes;
	uint64_t type, offset;

	for (;;) {
		while (frames.len >= sizeof(uint64_t) && !load_le64(frames.data))
			span_take(&frames, sizeof(uint64_t)); /* most of a packet is padding */
		if (!quic_take_number(&frames, &type))
			return;
		if (type == FRAME_CRYPTO && quic_take_number(&frames, &offset) &&
		    quic_take_counted(&frames, &bytes))
			add_crypto(parse, side, version, offset, bytes);
		else if (type > FRAME_ACK_ECN ||
			 (type >= FRAME_ACK && !skip_ack(&frames, type == FRAME_ACK_ECN)))
			return;
	}
}

static void suspend(struct parse *parse, struct quic *quic)
{
	struct side *client = &quic->side[TO_SERVER];
	struct suspended *suspended = client->stream ? parse_alloc(parse, sizeof *suspended) : NULL;
	if (!suspended)
		return;
	*suspended = (struct suspended){ quic->suspended, *client, parse->time_us, .id_len = quic->id_len };
	memcpy(suspended->id, quic->id, sizeof quic->id);
	quic->suspended = suspended;
	client->stream = NULL;
}

static void remove_suspended(struct parse *parse, struct suspended **link)
{
	struct suspended *suspended = *link;
	*link = suspended->next;
	free_stream(parse, &suspended->client);
	arena_free(parse->arena, suspended);
}

/* Also forgets those that a server has given up on. */
static void resume(struct parse *parse, struct quic *quic, struct span id)
{
	unsigned count = 0;
	for (struct suspended **link = &quic->suspended, *each; (each = *link);) {
		if (span_equal(id, (struct span){ each->id, each->id_len })) {
			quic->side[TO_SERVER].stream = each->client.stream;
			quic->side[TO_SERVER].read = each->client.read;
			each->client.stream = NULL;
		} else if (parse->time_us < each->since_us + SUSPENDED_US) {
			if (++count <= MAX_SUSPENDED) {
				link = &each->next;
				continue;
			}
			parse_meet_limit(parse, LIMIT_quic_hello);
		}
		remove_suspended(parse, link);
	}
}

/* A client packet with keys of its own comes after a Retry, or is of another connection on these ports. */
static void adopt_id(struct parse *parse, struct quic *quic, struct span id)
{
	suspend(parse, quic);
	quic->has_id = true;
	quic->id_len = (uint8_t)(put_span(quic->id, id) - quic->id);
	for (unsigned direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
		free_stream(parse, &quic->side[direction]);
		quic->side[direction].read = 0;
	}
	resume(parse, quic, id);
}

static void read_initial(struct parse *parse, struct quic *quic, const struct quic_packet *packet)
{
	struct quic_ciphers *ciphers = parse->worker->quic_ciphers;
	const struct span id = { quic->id, quic->id_len };
	struct span frames;

	if (packet->bytes.len > MAX_QUIC_INITIAL) {
		parse_over_limit(parse);
		return;
	}
	if (!quic->has_id || !quic_open(ciphers, packet, id, parse->direction, &frames)) {
		if (parse->direction != TO_SERVER ||
		    !quic_open(ciphers, packet, packet->destination, TO_SERVER, &frames)) {
			COUNT(parse->counters, quic_unopened);
			if (parse->direction == TO_SERVER || quic->has_id)
				parse_event(parse, FAILED_DECRYPT);
			return;
		}
		adopt_id(parse, quic, packet->destination);
	}
	struct side *side = &quic->side[parse->direction];
	struct quic_message message = { .version = google_version(packet->bytes) };
	if (!message.version.data)
		read_frames(parse, side, span_part(packet->bytes, 1, QUIC_VERSION_LEN), frames);
	else if (google_hello_find(frames, &message.google))
		offer(parse, side, &message);
}

static size_t quic_parse(struct parse *parse, struct span bytes)
{
	struct quic *quic = parse->state;
	struct side *side = &quic->side[parse->direction];
	struct quic_message message = { .version = google_version(bytes) };
	struct span rest = bytes;
	struct quic_packet packet;

	if (message.version.data && google_hello_find(bytes, &message.google))
		offer(parse, side, &message);
	if (bytes.len && bytes.data[0] & QUIC_LONG_FORM &&
	    (parse_wants(parse, hello_fields(TO_SERVER) | hello_fields(parse->direction)) ||
	     record_is_logged(parse) || parse_wants_events(parse, QUIC_EVENTS)))
		while (quic_take_packet(&rest, &packet))
			if (packet.initial)
				read_initial(parse, quic, &packet);
	if (!side->met && bytes.len) {
		if (bytes.data[0] & QUIC_LONG_FORM)
			message.version = span_part(bytes, 1, QUIC_VERSION_LEN);
		if (message.version.len == QUIC_VERSION_LEN)
			offer(parse, side, &message);
	}
	return bytes.len;
}

/* A packet with a short header is all ciphertext (RFC 9000, 17.3). */
static bool quic_skip(void *state, enum direction direction, struct span bytes)
{
	return (bytes.data[0] & (QUIC_LONG_FORM | QUIC_FIXED_BIT)) == QUIC_FIXED_BIT &&
	       ((struct quic *)state)->side[direction].met && !google_version(bytes).data;
}

static void quic_finish(struct parse *parse)
{
	struct quic *quic = parse->state;
	free_stream(parse, &quic->side[TO_SERVER]);
	free_stream(parse, &quic->side[TO_CLIENT]);
	while (quic->suspended)
		remove_suspended(parse, &quic->suspended);
}

/* On its own port any packet will do, so that a connection is known when met late or in a new version. */
static enum probe quic_probe(const struct parse *parse, struct span bytes)
{
	const bool known = bytes.len > QUIC_VERSION_LEN && bytes.data[0] & QUIC_LONG_FORM &&
			   quic_knows_version(load_be32(bytes.data + 1));

	if (!known && !google_version(bytes).data &&
	    !(on_port(parse, QUIC_PORT) && bytes.len >= MIN_SHORT_PACKET && bytes.data[0] & QUIC_FIXED_BIT))
		return PROBE_NO;
	return parse->port[0] == QUIC_PORT && parse->port[1] != QUIC_PORT && !known ? PROBE_REVERSED
										    : PROBE_YES;
}

/* clang-format off */
static const struct field fields[QUIC_FIELDS] = {
	[HELLO_SNI] = { "quic.sni", .directions = ON_TO_SERVER,
			.help = "the server name that a client asks for" },
	FINGERPRINT_ROWS,
	[QUIC_EVENTS] = EVENT_FIELD_ROW,
	[QUIC_VERSION] = { "quic.version", .directions = ON_BOTH, .help = "the four version bytes, as Q046" },
	[QUIC_USER_AGENT] = { "quic.ua", .directions = ON_TO_SERVER,
			      .help = "the user agent in Google's QUIC" },
	[QUIC_CYU_HASH] = { "quic.cyu.hash", .directions = ON_TO_SERVER, .help = "MD5 of quic.cyu.string" },
	[QUIC_CYU_STRING] = { "quic.cyu.string", .directions = ON_TO_SERVER,
			      .help = "the version and tags of a hello in Google's QUIC" },
};
/* clang-format on */

const struct protocol quic_protocol = {
	.name = "quic",
	.port = QUIC_PORT,
	.rule_names = "quic",
	.transports = ON_UDP,
	.fields = fields,
	.field_count = QUIC_FIELDS,
	.record = &quic_record,
	.events = events,
	.event_count = COUNT_OF(events),
	.state_size = sizeof(struct quic),
	.joins_datagrams = true,
	.probe = quic_probe,
	.parse = quic_parse,
	.skip = quic_skip,
	.finish = quic_finish,
};
