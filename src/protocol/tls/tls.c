/*
 * TLS records (RFC 8446, 5.1), and the handshake messages that stream through them. Only hellos and
 * certificates are kept; everything else is passed over by its length.
 */
#include "protocol/tls/tls.h"

#include "protocol/worker.h"

enum {
	RECORD_HEADER_LEN = 5,
	MAX_RECORD_BODY = 16384 + 2048,
	ALERT_LEN = 2,
	HEARTBEAT_HEAD_LEN = 3,
	MAJOR_VERSION = 3,
	MAX_MINOR_VERSION = 4,
	CHAIN_OFFSET = HANDSHAKE_HEADER_LEN + 3,
};

enum content_type {
	RECORD_CHANGE_CIPHER = 20,
	RECORD_ALERT,
	RECORD_HANDSHAKE,
	RECORD_DATA,
	RECORD_HEARTBEAT
};

/* An SSL 2 record is a two-byte length with its top bit set, and then the message's type. */
enum { SSL2_MARK = 0x80, SSL2_CLIENT_HELLO = 1, SSL2_CLIENT_MASTER_KEY = 2, SSL2_SERVER_HELLO = 4 };

#define STEP_FIELDS FIELD_RANGE(TLS_VERSION, TLS_STATE)
#define CERTIFICATE_FIELDS FIELD_RANGE(TLS_CERTS, TLS_VALID)

/* What a side needs only until it starts to encrypt. */
struct opening {
	struct gather messages;
	struct handshake handshake;
	bool message_open;
};

struct side {
	struct gather records;
	struct opening *opening;
	uint16_t version;
	bool greeted;		 /* it sent a valid hello */
	bool has_full_handshake; /* it sent more than a hello and a ticket in the clear */
	bool encrypting;	 /* so that handshake records are ciphertext too */
	bool in_handshake;	 /* the present record holds handshake messages */
	bool lost;		 /* where its records start is no longer known */
	uint16_t heartbeat_len;	 /* of an encrypted one that is not answered yet */
};

/* The hellos and chains of messages that have ended, kept until both sides can be logged together. */
struct tls_log {
	struct kept hello[2], chain[2];
	uint8_t ended; /* ON_ bits */
};

struct tls {
	struct side side[2];
	struct tls_log *log;
	bool suspect; /* something was not TLS, so the flow is never taken for ciphertext */
};

struct tls_session tls_session_of(const struct parse *parse)
{
	const struct tls *tls = parse->state;
	const struct side *server = &tls->side[TO_CLIENT];
	struct tls_session session = { 0 };

	for (unsigned direction = 0; direction < 2; direction++) {
		const struct side *side = &tls->side[direction];
		if (side->opening) {
			session.hello[direction] = kept_span(&side->opening->handshake.hello_bytes);
			session.chain[direction] = kept_span(&side->opening->handshake.chain);
		}
		if (tls->log && !session.hello[direction].len)
			session.hello[direction] = kept_span(&tls->log->hello[direction]);
		if (tls->log && !session.chain[direction].len)
			session.chain[direction] = kept_span(&tls->log->chain[direction]);
		session.version[direction] = side->greeted ? side->version : 0;
	}
	session.is_resumed = server->greeted && server->encrypting && !server->has_full_handshake;
	return session;
}

static void flush_log(struct parse *parse)
{
	struct tls *tls = parse->state;
	if (!tls->log)
		return;
	record_log(parse, &(struct message){ .service = parse->service });
	for (unsigned direction = 0; direction < 2; direction++) {
		kept_clear(parse, &tls->log->hello[direction]);
		kept_clear(parse, &tls->log->chain[direction]);
	}
	arena_free(parse->arena, tls->log);
	tls->log = NULL;
}

/* The first of each is kept. */
static void hand_to_log(struct kept *from, struct kept *to)
{
	if (!from->len || to->len)
		return;
	*to = *from;
	*from = (struct kept){ 0 };
}

static void end_message(struct parse *parse, struct opening *opening)
{
	struct tls_log *log = ((struct tls *)parse->state)->log;
	struct handshake *handshake = &opening->handshake;

	if (opening->message_open)
		message_end(parse, &handshake->message);
	if (opening->message_open && UNLIKELY(log)) {
		hand_to_log(&handshake->hello_bytes, &log->hello[handshake->message.direction]);
		hand_to_log(&handshake->chain, &log->chain[handshake->message.direction]);
	}
	kept_clear(parse, &handshake->hello_bytes);
	kept_clear(parse, &handshake->chain);
	*handshake = (struct handshake){ 0 };
	opening->message_open = false;
}

static void close_opening(struct parse *parse, struct side *side)
{
	struct tls *tls = parse->state;
	if (!side->opening)
		return;
	end_message(parse, side->opening);
	gather_reset(parse, &side->opening->messages);
	arena_free(parse->arena, side->opening);
	side->opening = NULL;
	if (UNLIKELY(tls->log) && (tls->log->ended |= 1U << (side - tls->side)) == ON_BOTH)
		flush_log(parse);
}

/* From a side's first hello or certificate on, there is something to log. */
static void begin_log(struct parse *parse)
{
	struct tls *tls = parse->state;
	if (record_is_logged(parse) && !tls->log)
		tls->log = arena_zalloc(parse->arena, sizeof *tls->log);
}

/* A session is logged once, unless a later hello asks for another server. */
static void log_if_renamed(struct parse *parse, struct span later)
{
	struct hello hellos[2];
	struct span names[2] = { 0 };
	if (!hello_read(tls_session_of(parse).hello[TO_SERVER], TO_SERVER, &hellos[0]) ||
	    !hello_read(later, TO_SERVER, &hellos[1]))
		return;
	hello_server_name(&hellos[0], &names[0]);
	hello_server_name(&hellos[1], &names[1]);
	if (span_equal(names[0], names[1]))
		return;
	end_message(parse, ((struct tls *)parse->state)->side[TO_SERVER].opening);
	flush_log(parse);
}

static bool has_opening(struct parse *parse, struct side *side)
{
	if (!side->opening)
		side->opening = parse_zalloc(parse, sizeof *side->opening);
	return side->opening != NULL;
}

static void announce(struct parse *parse, struct side *side, unsigned step, uint64_t fields)
{
	struct handshake *handshake = &side->opening->handshake;
	if (!side->opening->message_open)
		message_begin(parse, &handshake->message, parse->direction, tls_get);
	side->opening->message_open = true;
	handshake->version = side->version;
	/* A server's steps come in one flight, which Snort takes as a whole. */
	handshake->steps = step == STEP_CLIENT_KEY_EXCHANGE ? step : handshake->steps | step;
	/* Rules run again on whatever is announced again, so only news is. */
	fields |= (STEP_FIELDS & ~handshake->message.ready) | (step ? BIT(TLS_STATE) : 0);
	message_fields(parse, &handshake->message, fields);
}

/* On the side's message if that is open, so that an alert shows the handshake. */
static void report(struct parse *parse, const struct side *side, uint64_t events)
{
	if (side->opening && side->opening->message_open)
		message_events(parse, &side->opening->handshake.message, events);
	else
		for (; events; events &= events - 1)
			parse_event(parse, __builtin_ctzll(events));
}

static unsigned hello_step(const struct parse *parse)
{
	return parse->direction == TO_SERVER ? STEP_CLIENT_HELLO : STEP_SERVER_HELLO;
}

/* A second hello, as after a HelloRetryRequest, is a message of its own: it may name another server. */
static void read_hello(struct parse *parse, struct side *side, struct span bytes)
{
	struct handshake *handshake = &side->opening->handshake;

	if (record_is_logged(parse) && side->greeted && parse->direction == TO_SERVER)
		log_if_renamed(parse, bytes);
	end_message(parse, side->opening);
	if (!kept_append(parse, &handshake->hello_bytes, bytes, ARENA_LARGEST))
		return;
	if (!hello_read(kept_span(&handshake->hello_bytes), parse->direction, &handshake->hello)) {
		COUNT(parse->counters, protocol_malformed);
		report(parse, side, BIT(TLS_INVALID_HANDSHAKE_MESSAGE));
		return;
	}
	begin_log(parse);
	side->greeted = true;
	side->version = hello_version(&handshake->hello);
	announce(parse, side, hello_step(parse),
		 hello_fields(parse->direction) | FIELD_RANGE(TLS_RANDOM, TLS_ALPN));
	if (parse_wants_events(parse, TLS_EVENTS))
		report(parse, side, tls_audit_hello(&handshake->hello));
}

static void read_chain(struct parse *parse, struct side *side, struct span bytes)
{
	struct kept *chain = &side->opening->handshake.chain;
	kept_clear(parse, chain);
	side->opening->handshake.list_field = 0;
	if (!kept_append(parse, chain, span_from(bytes, CHAIN_OFFSET), ARENA_LARGEST))
		return;
	begin_log(parse);
	announce(parse, side, 0, CERTIFICATE_FIELDS);
	if (parse_wants_events(parse, TLS_EVENTS))
		report(parse, side, tls_audit_chain(kept_span(chain)));
}

static struct record_size measure_message(const uint8_t *header)
{
	const uint32_t whole = handshake_len(header);
	const bool kept = *header == HANDSHAKE_CLIENT_HELLO || *header == HANDSHAKE_SERVER_HELLO ||
			  *header == HANDSHAKE_CERTIFICATE;
	return (struct record_size){ whole, kept ? whole : 0 };
}

/* IANA's registry ends at ekt_key. Next Protocol Negotiation and Channel ID were in wide use without a place
 * there. */
static bool is_handshake_type(uint8_t type)
{
	enum { EKT_KEY = 26, NEXT_PROTOCOL = 67, CHANNEL_ID = 203 };
	return type <= EKT_KEY || type == NEXT_PROTOCOL || type == CHANNEL_ID;
}

static NEVER_INLINE void read_messages(struct parse *parse, struct side *side, struct span bytes)
{
	static const struct framing framing = { HANDSHAKE_HEADER_LEN, measure_message };
	struct span message;

	while (gather_next(parse, &side->opening->messages, &framing, &bytes, &message) == GATHERED_RECORD) {
		side->has_full_handshake |= message.data[0] >= HANDSHAKE_CERTIFICATE;
		switch (message.data[0]) {
		case HANDSHAKE_CLIENT_HELLO:
		case HANDSHAKE_SERVER_HELLO:
			read_hello(parse, side, message);
			break;
		case HANDSHAKE_CERTIFICATE:
			read_chain(parse, side, message);
			break;
		case HANDSHAKE_SERVER_KEY_EXCHANGE:
			announce(parse, side, STEP_SERVER_KEY_EXCHANGE, 0);
			break;
		case HANDSHAKE_CLIENT_KEY_EXCHANGE:
			announce(parse, side, STEP_CLIENT_KEY_EXCHANGE, 0);
			break;
		default: /* rules that pair a step with raw bytes get another look */
			announce(parse, side, 0, 0);
			if (!is_handshake_type(message.data[0]))
				report(parse, side, BIT(TLS_INVALID_HANDSHAKE_MESSAGE));
			break;
		}
	}
}

static void lose_records(struct parse *parse, struct side *side)
{
	side->lost = true;
	side->in_handshake = false;
	gather_reset(parse, &side->records);
}

static void lose_side(struct parse *parse, struct side *side)
{
	close_opening(parse, side);
	lose_records(parse, side);
}

/* The message stays open, so that rules which pair its fields with raw bytes see whatever follows. */
static void distrust(struct parse *parse, struct tls *tls, struct side *side, uint64_t events)
{
	COUNT(parse->counters, protocol_malformed);
	report(parse, side, events | BIT(TLS_INVALID_SSL_RECORD));
	tls->suspect = true;
	parse->is_encrypted = false;
	lose_records(parse, side);
}

static void read_ssl2_record(struct parse *parse, struct tls *tls, struct side *side, uint8_t type)
{
	const bool from_client = parse->direction == TO_SERVER;

	if (!side->greeted && type == (from_client ? SSL2_CLIENT_HELLO : SSL2_SERVER_HELLO)) {
		side->greeted = true;
		side->version = VERSION_SSL_2;
		begin_log(parse);
		if (has_opening(parse, side))
			announce(parse, side, hello_step(parse), 0);
	} else if (tls->side[TO_CLIENT].version != VERSION_SSL_2) {
		distrust(parse, tls, side,
			 BIT(side->greeted ? TLS_INVALID_RECORD_TYPE : TLS_INVALID_SSLV2_HEADER));
	} else {
		if (from_client && type == SSL2_CLIENT_MASTER_KEY && has_opening(parse, side))
			announce(parse, side, STEP_CLIENT_KEY_EXCHANGE, 0);
		lose_side(parse, side); /* even the types are encrypted from here on */
	}
}

/* Both sides said hello, or the flow was met after the client had: the peers then skip it too. */
static bool earned_trust(const struct parse *parse, const struct tls *tls)
{
	if (tls->suspect)
		return false;
	return tls->side[TO_SERVER].greeted ? tls->side[TO_CLIENT].greeted : parse->midstream;
}

/* In TLS 1.3 a ChangeCipherSpec means nothing, and may come before a hello in the clear. */
static bool cipher_changes(const struct parse *parse, const struct tls *tls)
{
	const struct side *server = &tls->side[TO_CLIENT];
	if (server->greeted)
		return server->version <= VERSION_TLS_1_2;
	return parse->midstream ||
	       (tls->side[TO_SERVER].greeted && tls->side[TO_SERVER].version <= VERSION_TLS_1_2);
}

/* RFC 6520, 4. An answer is as long as its request, unless it leaks memory (CVE-2014-0160). */
static uint64_t audit_heartbeat(struct tls *tls, struct side *side, struct span record)
{
	enum { REQUEST = 1, RESPONSE = 2, MIN_PADDING = 16 };
	struct side *peer = &tls->side[side == tls->side];
	const uint16_t len = load_be16(record.data + 3), asked = peer->heartbeat_len;
	const uint8_t *head = record.data + RECORD_HEADER_LEN;

	if (side->encrypting) {
		side->heartbeat_len = asked ? 0 : len;
		peer->heartbeat_len = 0;
		return asked && len > asked ? BIT(TLS_DATALEAK_HEARTBEAT_MISMATCH) : 0;
	}
	if (len < HEARTBEAT_HEAD_LEN || (*head != REQUEST && *head != RESPONSE))
		return BIT(TLS_INVALID_HEARTBEAT_MESSAGE);
	if (HEARTBEAT_HEAD_LEN + load_be16(head + 1) > len)
		return BIT(TLS_OVERFLOW_HEARTBEAT_MESSAGE);
	return HEARTBEAT_HEAD_LEN + load_be16(head + 1) + MIN_PADDING > len
		       ? BIT(TLS_INVALID_HEARTBEAT_MESSAGE)
		       : 0;
}

/* The reason why bytes are no record's header. */
static uint64_t header_faults(const uint8_t *header)
{
	if (header[0] < RECORD_CHANGE_CIPHER || header[0] > RECORD_HEARTBEAT)
		return BIT(TLS_INVALID_RECORD_TYPE);
	if (header[1] != MAJOR_VERSION)
		return BIT(TLS_INVALID_RECORD_VERSION) | BIT(TLS_INVALID_TLS_HEADER);
	return load_be16(header + 3) > MAX_RECORD_BODY ? BIT(TLS_INVALID_RECORD_LENGTH) : 0;
}

/* `record` is its header, and the head of a heartbeat. */
static void read_record_header(struct parse *parse, struct tls *tls, struct side *side, struct span record)
{
	const uint8_t *header = record.data;
	side->in_handshake = false;
	if (header[0] & SSL2_MARK) {
		read_ssl2_record(parse, tls, side, header[2]);
		return;
	}
	if (UNLIKELY(header_faults(header))) {
		distrust(parse, tls, side, header_faults(header));
		return;
	}
	const bool met_late = !side->version && header[0] != RECORD_HANDSHAKE;
	if (!side->greeted || side->version == VERSION_SSL_2)
		side->version = load_be16(header + 1);
	if ((met_late || header[0] == RECORD_HEARTBEAT) && has_opening(parse, side))
		announce(parse, side, 0, 0);
	if (header[0] == RECORD_HANDSHAKE) {
		side->in_handshake = !side->encrypting && has_opening(parse, side);
	} else if (header[0] == RECORD_DATA) {
		parse->is_encrypted = earned_trust(parse, tls);
		close_opening(parse, side);
	} else if (header[0] == RECORD_CHANGE_CIPHER && cipher_changes(parse, tls)) {
		side->encrypting = true;
		close_opening(parse, side);
	} else if (header[0] == RECORD_HEARTBEAT) {
		report(parse, side, BIT(TLS_HEARTBEAT_MESSAGE) | audit_heartbeat(tls, side, record));
	} else if (header[0] == RECORD_ALERT && load_be16(header + 3) < ALERT_LEN) {
		report(parse, side, BIT(TLS_INVALID_ALERT_MESSAGE));
	}
}

static struct record_size measure_record(const uint8_t *header)
{
	if (header[0] & SSL2_MARK)
		return (struct record_size){ 2 + (load_be16(header) & INT16_MAX) };
	const uint32_t whole = RECORD_HEADER_LEN + load_be16(header + 3);
	if (UNLIKELY(header[0] == RECORD_HEARTBEAT))
		return (struct record_size){ whole, (uint32_t)min_u64(whole, RECORD_HEADER_LEN +
										     HEARTBEAT_HEAD_LEN) };
	return (struct record_size){ whole };
}

static const struct framing record_framing = { RECORD_HEADER_LEN, measure_record };

static size_t tls_parse(struct parse *parse, struct span bytes)
{
	struct tls *tls = parse->state;
	struct side *side = &tls->side[parse->direction];
	struct span rest = bytes, header;

	while (!side->lost) {
		struct span body = gather_rest(&side->records, &rest);
		if (side->in_handshake)
			read_messages(parse, side, body);
		enum gathered found = gather_next(parse, &side->records, &record_framing, &rest, &header);
		if (found == GATHERED_NOTHING)
			break;
		if (found == GATHERED_GARBAGE)
			distrust(parse, tls, side, BIT(TLS_INVALID_SSLV2_HEADER));
		else
			read_record_header(parse, tls, side, header);
	}
	return bytes.len;
}

/* Passes over application data, checking each record's header as tls_parse() would. */
static bool tls_skip(void *state, enum direction direction, struct span bytes)
{
	struct tls *tls = state;
	struct side *side = &tls->side[direction];
	size_t at = side->records.skip;
	if (side->in_handshake || side->lost)
		return side->lost;
	if (at < bytes.len && (side->opening || side->records.copy.len || side->version == VERSION_SSL_2 ||
			       !tls->side[TO_SERVER].greeted || !tls->side[TO_CLIENT].greeted))
		return false;
	while (at < bytes.len) {
		const uint8_t *header = bytes.data + at;
		if (bytes.len - at < RECORD_HEADER_LEN || header[0] != RECORD_DATA || header_faults(header))
			return false;
		at += measure_record(header).whole;
	}
	side->records.skip = (uint32_t)(at - bytes.len);
	return true;
}

static void tls_gap(struct parse *parse, uint64_t len)
{
	struct side *side = &((struct tls *)parse->state)->side[parse->direction];
	side->in_handshake = false;
	close_opening(parse, side);
	if (!gather_gap(parse, &side->records, &record_framing, len))
		lose_side(parse, side);
}

static void tls_finish(struct parse *parse)
{
	struct tls *tls = parse->state;
	lose_side(parse, &tls->side[TO_SERVER]);
	lose_side(parse, &tls->side[TO_CLIENT]);
	flush_log(parse);
}

static enum probe probe_ssl2(const struct parse *parse, struct span bytes)
{
	if (bytes.len < RECORD_HEADER_LEN)
		return PROBE_MORE;
	const uint16_t version = load_be16(bytes.data + 3);
	const bool known = version == 2 || (version >= VERSION_SSL_3 && version <= VERSION_TLS_1_2);
	return bytes.data[2] == SSL2_CLIENT_HELLO && known ? probe_sent_by(parse, true) : PROBE_NO;
}

static enum probe tls_probe(const struct parse *parse, struct span bytes)
{
	const uint8_t type = bytes.data[0];

	if (type & SSL2_MARK)
		return probe_ssl2(parse, bytes);
	/* As in the peers, a flow met in its application data is not known for TLS, and raw rules read it. */
	const bool may_be_alert =
		parse->direction == TO_CLIENT || !parse->midstream; /* servers ignore a warning */
	if (type != RECORD_HANDSHAKE && !(type == RECORD_ALERT && may_be_alert))
		return PROBE_NO;
	if (bytes.len <= RECORD_HEADER_LEN)
		return bytes.len == 1 || bytes.data[1] == MAJOR_VERSION ? PROBE_MORE : PROBE_NO;
	const uint8_t message = bytes.data[RECORD_HEADER_LEN];
	/* Servers take a first record of any minor version (RFC 5246 E.1). */
	if (bytes.data[1] != MAJOR_VERSION || (bytes.data[2] > MAX_MINOR_VERSION && parse->midstream))
		return PROBE_NO;
	if (type == RECORD_HANDSHAKE &&
	    (message == HANDSHAKE_CLIENT_HELLO || message == HANDSHAKE_SERVER_HELLO))
		return probe_sent_by(parse, message == HANDSHAKE_CLIENT_HELLO);
	return PROBE_YES;
}

static struct message *tls_open_message(void *state, enum direction direction)
{
	struct opening *opening = ((struct tls *)state)->side[direction].opening;
	return opening && opening->message_open ? &opening->handshake.message : NULL;
}

const struct protocol tls_protocol = {
	.name = "tls",
	.rule_names = "tls ssl",
	.transports = ON_TCP,
	.fields = tls_fields,
	.field_count = TLS_FIELDS,
	.record = &tls_record,
	.events = tls_events,
	.event_count = TLS_EVENT_COUNT,
	.state_size = sizeof(struct tls),
	.is_probed_both_ways = true,
	.probe = tls_probe,
	.parse = tls_parse,
	.skip = tls_skip,
	.gap = tls_gap,
	.finish = tls_finish,
	.open_message = tls_open_message,
	.next_message = tls_open_message,
};
