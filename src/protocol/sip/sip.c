/* SIP (RFC 3261) over UDP and TCP. */
#include <netinet/in.h>

#include "protocol/argument.h"
#include "protocol/sip/sdp.h"
#include "protocol/text.h"

enum { MAX_MESSAGE = ARENA_LARGEST, MAX_METHOD = 32, MAX_STATUS = 999, MIN_STATUS = 100, NO_LENGTH = -1 };

enum {
	SIP_METHOD,
	SIP_URI,
	SIP_REQUEST_LINE,
	SIP_PROTOCOL,
	SIP_RESPONSE_LINE,
	SIP_STATUS,
	SIP_REASON,
	SIP_METHOD_TEST,
	SIP_STATUS_TEST,
	SIP_HEADER,
	SIP_BODY,
	SIP_FROM,
	SIP_TO,
	SIP_VIA,
	SIP_USER_AGENT,
	SIP_CONTENT_TYPE,
	SIP_CONTENT_LENGTH,
	SIP_SDP,
	SIP_FIELDS = SIP_SDP + SDP_FIELDS,
};

/* Each value of a list costs a pass over the message. */
enum { MAX_LIST_VALUES = 128 };

struct sip_message {
	struct message message;
	struct span head, body;
	uint64_t tx_id;
};

/* One direction of a TCP connection. */
struct side {
	struct kept bytes;
	uint32_t head_len; /* 0 until the blank line */
	uint32_t line_start;
	uint64_t body_left;
	bool offered; /* the message met the limit, and the rest of its body is passed over */
};

struct sip {
	struct side side[2];
	uint64_t count;
};

#define VERSION_PREFIX SPAN("SIP/")

static struct span take_line(struct span *text)
{
	return text_without_line_end(text_take_line(text));
}

/* The digits at the front, saturating. */
static int64_t leading_number(struct span text)
{
	int64_t number = 0;
	for (size_t i = 0; i < text.len && text_is_digit(text.data[i]) && number <= UINT32_MAX; i++)
		number = number * 10 + text.data[i] - '0';
	return number;
}

/* A header's value, by its field. Most have a one-letter name too (RFC 3261, 7.3.3), and may be folded. */
static bool find_header(struct span head, unsigned field, unsigned index, struct span *value)
{
	static const char *const names[][3] = { { "from", "f" },	 { "to", "t" },
						{ "via", "v" },		 { "user-agent" },
						{ "content-type", "c" }, { "content-length", "l" } };

	while (head.len) {
		struct span line = text_take_line(&head);

		while (head.len && (head.data[0] == ' ' || head.data[0] == '\t'))
			line.len += text_take_line(&head).len;
		if (text_is_one_of(text_trim(span_take_until(&line, ':')), names[field - SIP_FROM]) &&
		    !index--)
			return give_span(text_trim(line), value);
	}
	return false;
}

static int64_t content_length(struct span head)
{
	struct span value;

	return find_header(head, SIP_CONTENT_LENGTH, 0, &value) ? leading_number(value) : NO_LENGTH;
}

static struct span body_of(const struct sip_message *sip)
{
	return sip->body.len ? span_part(sip->body, 0, (size_t)content_length(sip->head)) : sip->body;
}

static bool has_sdp(const struct sip_message *sip)
{
	return span_starts(sip->body, SPAN("v="));
}

static bool give_listed(struct parse *parse, const struct sip_message *sip,
			const struct field_request *request, struct span *value)
{
	const bool is_there = request->field < SIP_SDP
				      ? find_header(sip->head, request->field, request->index, value)
				      : has_sdp(sip) && sdp_get(body_of(sip), request->field - SIP_SDP,
								request->index, value);

	if (is_there && request->index == MAX_LIST_VALUES)
		parse_over_limit(parse);
	return is_there && request->index < MAX_LIST_VALUES;
}

static bool sip_get(struct parse *parse, struct message *message, const struct field_request *request,
		    struct span *value)
{
	const struct sip_message *sip = CONTAINER_OF(message, struct sip_message, message);
	struct span head = sip->head;
	const struct span line = take_line(&head);
	struct span third = line;
	const struct span first = text_take_word(&third), second = text_take_word(&third);

	switch (request->field) {
	case SIP_METHOD:
	case SIP_METHOD_TEST:
		return give_span(first, value);
	case SIP_URI:
	case SIP_STATUS:
		return give_span(second, value);
	case SIP_STATUS_TEST:
		return give_number(parse, leading_number(second), value);
	case SIP_REASON:
		return give_span(third, value);
	case SIP_PROTOCOL:
		return give_span(span_starts(first, VERSION_PREFIX) ? first : third, value);
	case SIP_HEADER:
		return give_span(sip->head, value);
	case SIP_BODY:
		return text_give(body_of(sip), value);
	case SIP_REQUEST_LINE:
	case SIP_RESPONSE_LINE:
		return give_span(line, value);
	default:
		return give_listed(parse, sip, request, value);
	}
}

/* Either end may send requests. Snort's keywords see them all; Suricata's only the client's. */
static void offer(struct parse *parse, struct span bytes, size_t head_len)
{
	struct sip_message sip = { .head = span_part(bytes, 0, head_len),
				   .body = span_from(bytes, head_len),
				   .tx_id = ((struct sip *)parse->state)->count++ };
	const bool is_response = span_starts(bytes, VERSION_PREFIX);
	uint64_t fields = FIELD_RANGE(SIP_HEADER, SIP_FIELDS - 1) |
			  BIT(is_response ? SIP_STATUS_TEST : SIP_METHOD_TEST);

	if (is_response == (parse->direction == TO_CLIENT))
		fields |= is_response ? FIELD_RANGE(SIP_PROTOCOL, SIP_REASON)
				      : FIELD_RANGE(SIP_METHOD, SIP_PROTOCOL);
	message_whole(parse, &sip.message, sip_get, fields);
	record_log(parse, &sip.message);
}

static void describe(struct parse *parse, struct message *message, struct record *record)
{
	const struct sip_message *sip = CONTAINER_OF(message, struct sip_message, message);
	struct span head = sip->head;
	const struct span line = take_line(&head);
	struct span third = line;
	const struct span first = text_take_word(&third), second = text_take_word(&third);
	const bool is_response = span_starts(line, VERSION_PREFIX);

	record->tx_id = sip->tx_id;
	record_open(record, "sip");
	record_text(record, is_response ? "version" : "method", first);
	record_text(record, is_response ? "code" : "uri", second);
	record_text(record, is_response ? "reason" : "version", third);
	record_text(record, is_response ? "response_line" : "request_line", line);
	if (has_sdp(sip))
		sdp_describe(body_of(sip), record);
	record_close(record);
}

static void read_datagram(struct parse *parse, struct span bytes)
{
	const struct span message = text_trim_front(bytes);
	struct span rest = message;

	if (!message.len || !text_is_letter(message.data[0])) /* a keep-alive */
		return;
	while (take_line(&rest).len)
		continue;
	offer(parse, message, message.len - rest.len);
}

static void reset_side(struct parse *parse, struct side *side)
{
	kept_clear(parse, &side->bytes);
	*side = (struct side){ 0 };
}

/* Adds to the message. At the limit it is offered as it stands. */
static void keep(struct parse *parse, struct side *side, struct span piece)
{
	if (side->offered)
		return;
	const struct span fitting = span_part(piece, 0, MAX_MESSAGE - side->bytes.len);
	if (kept_append(parse, &side->bytes, fitting, MAX_MESSAGE) && fitting.len == piece.len)
		return;
	if (!side->head_len || parse_wants(parse, BIT(SIP_BODY) | FIELD_RANGE(SIP_SDP, SIP_FIELDS - 1)))
		parse_over_limit(parse);
	offer(parse, kept_span(&side->bytes), side->head_len ? side->head_len : side->bytes.len);
	side->offered = true;
}

static void read_head_line(struct parse *parse, struct side *side, struct span *rest)
{
	if (!side->bytes.len)
		*rest = text_trim_front(*rest);
	const struct span piece = text_take_line(rest);

	keep(parse, side, piece);
	if (side->offered) {
		reset_side(parse, side);
	} else if (text_ends_with(piece, '\n')) {
		struct span line = span_from(kept_span(&side->bytes), side->line_start);
		side->line_start = side->bytes.len;
		if (take_line(&line).len)
			return;
		const int64_t length = content_length(kept_span(&side->bytes));
		side->head_len = side->bytes.len;
		side->body_left = length == NO_LENGTH ? 0 : length;
	}
}

static void read_stream(struct parse *parse, struct side *side, struct span rest)
{
	while (rest.len) {
		if (side->head_len) {
			const struct span piece = text_take(&rest, side->body_left);
			keep(parse, side, piece);
			side->body_left -= piece.len;
		} else {
			read_head_line(parse, side, &rest);
		}
		if (!side->head_len || side->body_left)
			continue;
		if (!side->offered)
			offer(parse, kept_span(&side->bytes), side->head_len);
		reset_side(parse, side);
	}
}

static size_t sip_parse(struct parse *parse, struct span bytes)
{
	if (parse->ip_proto == IPPROTO_TCP)
		read_stream(parse, &((struct sip *)parse->state)->side[parse->direction], bytes);
	else
		read_datagram(parse, bytes);
	return bytes.len;
}

static void sip_gap(struct parse *parse, uint64_t len)
{
	reset_side(parse, &((struct sip *)parse->state)->side[parse->direction]);
}

static void sip_finish(struct parse *parse)
{
	struct sip *sip = parse->state;
	reset_side(parse, &sip->side[TO_SERVER]);
	reset_side(parse, &sip->side[TO_CLIENT]);
}

static enum probe sip_probe(const struct parse *parse, struct span bytes)
{
	const enum probe response = probe_prefix(bytes, VERSION_PREFIX);
	size_t method_len = 0;

	if (response != PROBE_NO)
		return response == PROBE_YES ? probe_sent_by(parse, false) : response;
	while (method_len < bytes.len && (uint8_t)(bytes.data[method_len] - 'A') < 26)
		method_len++;
	if (!method_len || method_len > MAX_METHOD)
		return PROBE_NO;
	if (method_len < bytes.len && bytes.data[method_len] != ' ')
		return PROBE_NO;

	struct span rest = span_from(bytes, method_len + 1);
	if (span_starts_nocase(rest, SPAN("sip:")) || span_starts_nocase(rest, SPAN("sips:")))
		return probe_sent_by(parse, true);
	if (!rest.len)
		return PROBE_MORE;
	struct span line = text_take_line(&rest);
	const bool whole_line = text_ends_with(line, '\n');
	text_take_word(&line);
	if (span_starts(line, VERSION_PREFIX))
		return probe_sent_by(parse, true);
	return whole_line ? PROBE_NO : PROBE_MORE;
}

/* `invite,bye`, or `!invite`. The text is kept, and read again at each test. */
static bool methods_test(const void *argument, struct span value)
{
	const struct text_argument *wanted = argument;
	struct span rest = { wanted->text, wanted->len };
	for (struct span method; (method = argument_next(&rest, ",")).len;)
		if (span_equal_nocase(method, value))
			return !wanted->negated;
	return wanted->negated;
}

/* A bit for each code; those below 10 stand for a whole hundred. */
static bool statuses_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	uint64_t *codes = argument;
	struct span rest = argument_text(text);
	struct span item = argument_next(&rest, ",");
	do {
		uint32_t code = 0;
		if (!argument_number(item, MAX_STATUS, &code, error) || !code ||
		    (code > 9 && code < MIN_STATUS))
			return error_set(error, "needs codes from 100 to 999, or their first digits");
		codes[code / 64] |= BIT(code % 64);
		item = argument_next(&rest, ",");
	} while (item.len);
	return true;
}

static bool statuses_test(const void *argument, struct span value)
{
	const uint64_t *codes = argument;
	const uint64_t code = load_le64(value.data);
	return code >= MIN_STATUS && code <= MAX_STATUS &&
	       (codes[code / 64] & BIT(code % 64) || codes[0] & BIT(code / MIN_STATUS));
}

#define HEADER(name, header)                                                                                 \
	{                                                                                                    \
		name, .kind = FIELD_LIST, .directions = ON_BOTH, .help = "each " header " header"            \
	}
#define SNORT_ONLY(keyword) keyword, { "", keyword, keyword }, .directions = ON_BOTH

/* clang-format off */
static const struct field fields[] = {
	[SIP_METHOD] = { "sip.method", .directions = ON_TO_SERVER,
			 .help = "a request's method" },
	[SIP_URI] = { "sip.uri", .directions = ON_TO_SERVER, .help = "a request's URI" },
	[SIP_REQUEST_LINE] = { "sip.request_line", .directions = ON_TO_SERVER, .help = "a request's first line" },
	[SIP_PROTOCOL] = { "sip.protocol", .directions = ON_BOTH,
			   .help = "the version, as SIP/2.0" },
	[SIP_RESPONSE_LINE] = { "sip.response_line", .directions = ON_TO_CLIENT,
				.help = "a response's first line" },
	[SIP_STATUS] = { "sip.stat_code", .directions = ON_TO_CLIENT,
			 .help = "a response's code" },
	[SIP_REASON] = { "sip.stat_msg", .directions = ON_TO_CLIENT,
			 .help = "the words after a response's code" },
	[SIP_METHOD_TEST] = { SNORT_ONLY("sip_method"), .kind = FIELD_TEST, .parse = text_argument_parse,
			      .test = methods_test, .help = "the method is one of these: invite,bye" },
	[SIP_STATUS_TEST] = { SNORT_ONLY("sip_stat_code"), .kind = FIELD_TEST, .parse = statuses_parse,
			      .test = statuses_test, .help = "the code, or its first digit, is one of these: 180,4" },
	[SIP_HEADER] = { SNORT_ONLY("sip_header"), .help = "the first line and the headers" },
	[SIP_BODY] = { SNORT_ONLY("sip_body"), .help = "a message's body" },
	[SIP_FROM] = HEADER("sip.from", "From"),
	[SIP_TO] = HEADER("sip.to", "To"),
	[SIP_VIA] = HEADER("sip.via", "Via"),
	[SIP_USER_AGENT] = HEADER("sip.user_agent", "User-Agent"),
	[SIP_CONTENT_TYPE] = HEADER("sip.content_type", "Content-Type"),
	[SIP_CONTENT_LENGTH] = HEADER("sip.content_length", "Content-Length"),
	SDP_ROWS(SIP_SDP),
};
/* clang-format on */

static const struct record_type record_type = { "sip", .help = "each SIP request and response",
						.describe = describe, .names_sender = true };

const struct protocol sip_protocol = {
	.name = "sip",
	.rule_names = "sip",
	.transports = ON_TCP | ON_UDP,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.record = &record_type,
	.state_size = sizeof(struct sip),
	.probe = sip_probe,
	.parse = sip_parse,
	.gap = sip_gap,
	.finish = sip_finish,
};
