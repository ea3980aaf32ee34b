/* SSH (RFC 4253): each side's banner and key exchange offer, up to where encryption begins. */
#include "base/json.h"
#include "protocol/argument.h"
#include "protocol/events.h"

enum {
	MAX_BANNER = 256,
	PACKET_HEADER_LEN = 6, /* length, padding length and type */
	MAX_PACKET = 256 * 1024 - 4,
	MAX_LOGGED_OFFER = 16 * 1024,
	COOKIE_LEN = 16,
	MESSAGE_KEXINIT = 20,
	MESSAGE_NEWKEYS = 21,
};

/* The lists of a KEXINIT. From the ciphers on they come in pairs, the client's direction first. */
enum { LIST_KEY_EXCHANGE, LIST_HOST_KEY, LIST_CIPHER, LIST_MAC = 4, LIST_COMPRESSION = 6, LISTS = 8 };

enum {
	SSH_PROTO,
	SSH_SOFTWARE,
	SSH_PROTO_TEST,
	SSH_SOFTWARE_TEST,
	SSH_HASSH,
	SSH_HASSH_STRING,
	SSH_HASSH_SERVER,
	SSH_HASSH_SERVER_STRING,
	SSH_EVENTS,
};

enum { INVALID_BANNER, LONG_BANNER, INVALID_RECORD };

static const char *const events[] = { [INVALID_BANNER] = "invalid_banner",
				      [LONG_BANNER] = "long_banner",
				      [INVALID_RECORD] = "invalid_record" };

enum stage { STAGE_BANNER, STAGE_PACKETS, STAGE_ENCRYPTED, STAGE_LOST };

struct side {
	struct message message;
	bool message_open;
	enum stage stage;
	struct kept banner, offer;
	struct gather packets;
	uint32_t packet_len; /* of the last one whose header has come */
};

struct ssh {
	struct side side[2];
	bool is_logged;
};

#define BANNER_PREFIX SPAN("SSH-")

/* The text is shorter than the offer. It has no data if the offer is cut short. */
static struct span put_hassh_string(uint8_t *text, struct span offer, enum direction direction)
{
	struct span list[LISTS];

	offer = span_from(offer, PACKET_HEADER_LEN + COOKIE_LEN);
	for (size_t i = 0; i < LISTS; i++)
		if (!span_take_vector(&offer, 4, &list[i]))
			return (struct span){ 0 };
	uint8_t *out = put_span(text, list[LIST_KEY_EXCHANGE]);
	for (size_t i = LIST_CIPHER; i <= LIST_COMPRESSION; i += 2) {
		*out++ = ';';
		out = put_span(out, list[i + direction]);
	}
	return (struct span){ text, out - text };
}

static bool give_hassh_string(struct parse *parse, struct span offer, enum direction direction,
			      struct span *value)
{
	uint8_t *text = parse_scratch(parse, offer.len);
	return text && give_span(put_hassh_string(text, offer, direction), value);
}

struct banner {
	struct span version, software;
};

static struct banner read_banner(const struct side *side)
{
	struct span rest = span_from(kept_span(&side->banner), BANNER_PREFIX.len);
	const struct span version = span_take_until(&rest, '-');
	rest = span_take_until(&rest, ' '); /* comments follow (RFC 4253 4.2) */
	return (struct banner){ version, span_take_until(&rest, '\r') };
}

static bool ssh_get(struct parse *parse, struct message *message, const struct field_request *request,
		    struct span *value)
{
	const struct side *side = CONTAINER_OF(message, struct side, message);

	switch (request->field) {
	case SSH_PROTO:
	case SSH_PROTO_TEST:
		return give_span(read_banner(side).version, value);
	case SSH_SOFTWARE:
	case SSH_SOFTWARE_TEST:
		return give_span(read_banner(side).software, value);
	case SSH_EVENTS:
		return event_field_get(parse, message, value);
	case SSH_HASSH_STRING:
	case SSH_HASSH_SERVER_STRING:
		return give_hassh_string(parse, kept_span(&side->offer), message->direction, value);
	default:
		return give_hassh_string(parse, kept_span(&side->offer), message->direction, value) &&
		       give_md5(parse, *value, value);
	}
}

/* On the output thread. The parts are a direction and its offer. */
static bool write_hassh(struct text *out, const struct span *parts, const struct record_options *options)
{
	uint8_t text[MAX_LOGGED_OFFER], hash[MD5_TEXT_LEN];
	const struct span string = put_hassh_string(text, parts[1], *parts[0].data);
	if (!string.data)
		return true;
	put_md5(hash, string);
	json_open(out, "hassh", '{');
	json_put_bytes(out, "hash", (struct span){ hash, sizeof hash });
	json_put_bytes(out, "string", string);
	json_close(out, '}');
	return true;
}

static void describe(struct parse *parse, struct message *message, struct record *record)
{
	const struct ssh *ssh = parse->state;
	record_open(record, "ssh");
	for (uint8_t direction = 0; direction < 2; direction++) {
		const struct side *side = &ssh->side[direction];
		const struct span offer[] = { { &direction, 1 },
					      span_part(kept_span(&side->offer), 0, MAX_LOGGED_OFFER) };
		if (!side->message.ready)
			continue;
		record_open(record, direction == TO_SERVER ? "client" : "server");
		record_text(record, "proto_version", read_banner(side).version);
		record_text(record, "software_version", read_banner(side).software);
		record_defer(record, write_hassh, offer, COUNT_OF(offer));
		record_close(record);
	}
	record_close(record);
}

static const struct record_type record_type = {
	"ssh", .help = "both sides have begun to encrypt, or the flow has ended", .describe = describe
};

/* What a side said is kept until both have left the clear, for the record. */
static void leave_clear_text(struct parse *parse, struct side *side, enum stage stage)
{
	struct ssh *ssh = parse->state;
	if (side->message_open)
		message_end(parse, &side->message);
	side->message_open = false;
	side->stage = stage;
	gather_reset(parse, &side->packets);
	if (ssh->side[TO_SERVER].stage < STAGE_ENCRYPTED || ssh->side[TO_CLIENT].stage < STAGE_ENCRYPTED)
		return;
	if (!ssh->is_logged && ssh->side[TO_SERVER].message.ready | ssh->side[TO_CLIENT].message.ready)
		record_log(parse, &(struct message){ .service = parse->service });
	ssh->is_logged = true;
	for (side = ssh->side; side < ssh->side + COUNT_OF(ssh->side); side++) {
		kept_clear(parse, &side->banner);
		kept_clear(parse, &side->offer);
	}
}

/* Other lines may come before the banner. One that runs too long is offered as far as the limit. */
static void read_line(struct parse *parse, struct side *side, struct span *rest)
{
	const size_t offered = rest->len;
	const struct span piece = span_take_until(rest, '\n');
	const bool ended = piece.len < offered;
	const bool is_cut = side->banner.len + piece.len > MAX_BANNER;

	if (!kept_append(parse, &side->banner, span_part(piece, 0, MAX_BANNER - side->banner.len),
			 MAX_BANNER)) {
		leave_clear_text(parse, side, STAGE_LOST);
		return;
	}
	if (!side->message_open && (ended || side->banner.len == MAX_BANNER) &&
	    span_starts(kept_span(&side->banner), BANNER_PREFIX)) {
		side->message_open = true;
		message_begin(parse, &side->message, parse->direction, ssh_get);
		message_fields(parse, &side->message, FIELD_RANGE(SSH_PROTO, SSH_SOFTWARE_TEST));
		if (!read_banner(side).software.len)
			message_events(parse, &side->message, BIT(INVALID_BANNER));
	}
	if (is_cut && side->message_open)
		message_events(parse, &side->message, BIT(LONG_BANNER));
	if (is_cut && side->message_open && !memchr(side->banner.data, ' ', MAX_BANNER))
		parse_over_limit(parse); /* more than a comment is lost */
	if (ended && side->message_open)
		side->stage = STAGE_PACKETS;
	else if (ended)
		side->banner.len = 0;
}

static struct record_size measure_packet(const uint8_t *header)
{
	const uint32_t len = load_be32(header);
	if (len > MAX_PACKET)
		return (struct record_size){ GATHER_MALFORMED };
	const bool kept = header[5] == MESSAGE_KEXINIT || header[5] == MESSAGE_NEWKEYS;
	return (struct record_size){ 4 + len, kept ? 4 + len : 0 };
}

static const struct framing framing = { PACKET_HEADER_LEN, measure_packet };

static void read_packet(struct parse *parse, struct side *side, struct span *rest)
{
	const unsigned hassh = parse->direction == TO_SERVER ? SSH_HASSH : SSH_HASSH_SERVER;
	struct span packet;
	enum gathered found = gather_next(parse, &side->packets, &framing, rest, &packet);

	if (found == GATHERED_RECORD)
		side->packet_len = measure_packet(packet.data).whole;
	if (found == GATHERED_GARBAGE) {
		COUNT(parse->counters, protocol_malformed);
		message_events(parse, &side->message, BIT(INVALID_RECORD));
		leave_clear_text(parse, side, STAGE_LOST);
	} else if (found == GATHERED_RECORD && packet.data[5] == MESSAGE_NEWKEYS) {
		leave_clear_text(parse, side, STAGE_ENCRYPTED);
	} else if (found == GATHERED_RECORD && packet.data[5] == MESSAGE_KEXINIT && !side->offer.len) {
		if (kept_append(parse, &side->offer, packet, ARENA_LARGEST))
			message_fields(parse, &side->message, FIELD_RANGE(hassh, hassh + 1));
	}
}

static size_t ssh_parse(struct parse *parse, struct span bytes)
{
	struct ssh *ssh = parse->state;
	struct side *side = &ssh->side[parse->direction];
	struct span rest = bytes;

	while (rest.len && side->stage == STAGE_BANNER)
		read_line(parse, side, &rest);
	while (rest.len && side->stage == STAGE_PACKETS)
		read_packet(parse, side, &rest);
	/* Only at the first ciphertext, so that raw rules still see both NEWKEYS packets. */
	if (rest.len && side->stage == STAGE_ENCRYPTED &&
	    ssh->side[!parse->direction].stage == STAGE_ENCRYPTED)
		parse->is_encrypted = true;
	return bytes.len;
}

/* SSH 1 frames its packets otherwise, and has no KEXINIT. */
static uint64_t ssh_record_progress(const void *state, enum direction direction)
{
	const struct ssh *ssh = state;
	const struct side *side = &ssh->side[direction], *peer = &ssh->side[!direction];
	if (side->stage != STAGE_PACKETS || !side->offer.len || peer->stage == STAGE_LOST ||
	    (!peer->offer.len && peer->stage != STAGE_ENCRYPTED))
		return UINT64_MAX;
	if (gather_between_records(&side->packets))
		return 0;
	return side->packets.skip ? side->packet_len - side->packets.skip : side->packets.copy.len;
}

/* Nothing in its ciphertext can be checked. */
static bool ssh_skip(void *state, enum direction direction, struct span bytes)
{
	return true;
}

static void ssh_gap(struct parse *parse, uint64_t len)
{
	struct side *side = &((struct ssh *)parse->state)->side[parse->direction];
	if (side->stage != STAGE_ENCRYPTED && !gather_gap(parse, &side->packets, &framing, len))
		leave_clear_text(parse, side, STAGE_LOST);
}

static void ssh_finish(struct parse *parse)
{
	struct ssh *ssh = parse->state;
	leave_clear_text(parse, &ssh->side[TO_SERVER], STAGE_LOST);
	leave_clear_text(parse, &ssh->side[TO_CLIENT], STAGE_LOST);
}

static enum probe ssh_probe(const struct parse *parse, struct span bytes)
{
	return probe_prefix(bytes, BANNER_PREFIX);
}

static bool version_test(const void *argument, struct span value)
{
	const struct text_argument *wanted = argument;
	const struct span text = { wanted->text, wanted->len };
	if (span_equal(text, SPAN("2_compat")))
		return (span_starts(value, SPAN("2")) || span_equal(value, SPAN("1.99"))) != wanted->negated;
	return span_equal(value, text) != wanted->negated;
}

/* clang-format off */
static const struct field fields[] = {
	[SSH_PROTO] = { "ssh.proto", { "ssh.proto ssh_proto" }, .directions = ON_BOTH,
			.help = "the protocol version in a banner" },
	[SSH_SOFTWARE] = { "ssh.software", { "ssh.software ssh_software" }, .directions = ON_BOTH,
			   .help = "the software in a banner" },
	[SSH_PROTO_TEST] = { "ssh.protoversion", .kind = FIELD_TEST, .directions = ON_BOTH,
			     .parse = text_argument_parse, .test = version_test,
			     .help = "the protocol version is this, or 2_compat" },
	[SSH_SOFTWARE_TEST] = { "ssh.softwareversion", .kind = FIELD_TEST, .directions = ON_BOTH,
				.parse = text_argument_parse, .test = text_argument_is_prefix,
				.help = "the software begins with this text" },
	[SSH_HASSH] = { "ssh.hassh", { "ssh.hassh ssh-hassh" }, .directions = ON_TO_SERVER,
			.help = "MD5 of ssh.hassh.string" },
	[SSH_HASSH_STRING] = { "ssh.hassh.string", { "ssh.hassh.string ssh-hassh-string" },
			       .directions = ON_TO_SERVER, .help = "the algorithms that a client offers" },
	[SSH_HASSH_SERVER] = { "ssh.hassh.server", { "ssh.hassh.server ssh-hassh-server" },
			       .directions = ON_TO_CLIENT, .help = "MD5 of ssh.hassh.server.string" },
	[SSH_HASSH_SERVER_STRING] = { "ssh.hassh.server.string",
				      { "ssh.hassh.server.string ssh-hassh-server-string" },
				      .directions = ON_TO_CLIENT, .help = "the algorithms that a server offers" },
	[SSH_EVENTS] = EVENT_FIELD_ROW,
};
/* clang-format on */

const struct protocol ssh_protocol = {
	.name = "ssh",
	.rule_names = "ssh",
	.transports = ON_TCP,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.record = &record_type,
	.events = events,
	.event_count = COUNT_OF(events),
	.state_size = sizeof(struct ssh),
	.is_probed_both_ways = true,
	.probe = ssh_probe,
	.parse = ssh_parse,
	.skip = ssh_skip,
	.gap = ssh_gap,
	.finish = ssh_finish,
	.record_progress = ssh_record_progress,
};
