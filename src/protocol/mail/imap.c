/* IMAP (RFC 9051). Mail travels in literals, both ways, so each literal is read as a mail. */
#include "protocol/mail/mail.h"

enum { IMAP_PORT = 143, MAX_TAG = 32 };

struct side {
	struct line_reader lines;
	struct mail *mail;
	uint64_t literal_left;
};

struct imap {
	struct side sides[2];
	bool awaits_consent; /* the client has announced a literal that the server may yet refuse */
	uint8_t tls_tag_len;
	uint8_t tls_tag[MAX_TAG];
};

static const struct field fields[] = { FILE_FIELD_ROWS(ON_BOTH) };

static void count_literal(struct parse *parse, struct side *side, uint64_t len)
{
	side->literal_left -= len;
	if (!side->literal_left)
		mail_end(parse, &side->mail);
}

/* A line that ends in {5} or {5+} is followed by five bytes. */
static void begin_literal(struct parse *parse, struct imap *imap, struct span line)
{
	struct side *side = &imap->sides[parse->direction];
	const uint8_t *brace = text_ends_with(line, '}') ? memrchr(line.data, '{', line.len) : NULL;
	uint64_t len;

	if (!brace)
		return;
	span_take(&line, (size_t)(brace + 1 - line.data));
	if (!text_take_number(&line, &len) || !len || line.len > SPAN("+}").len)
		return;
	side->literal_left = len;
	side->mail = mail_begin(parse);
	if (parse->direction == TO_SERVER)
		imap->awaits_consent = *line.data == '}';
}

static void read_command(struct imap *imap, struct span tag, struct span word)
{
	if (span_equal_nocase(word, SPAN("STARTTLS")) && tag.len <= MAX_TAG) {
		memcpy(imap->tls_tag, tag.data, tag.len);
		imap->tls_tag_len = (uint8_t)tag.len;
	} else if (span_equal(tag, (struct span){ imap->tls_tag, imap->tls_tag_len })) {
		imap->tls_tag_len = 0; /* an OK with this tag could now be for either command */
	}
}

static void read_response(struct parse *parse, struct imap *imap, struct span tag, struct span word)
{
	static const char *const refusals[] = { "NO", "BAD", NULL };
	struct side *client = &imap->sides[TO_SERVER];

	if (span_equal(tag, SPAN("*")))
		return;
	if (imap->awaits_consent && text_is_one_of(word, refusals))
		count_literal(parse, client, client->literal_left);
	imap->awaits_consent &= client->literal_left && !span_equal(tag, SPAN("+"));
	if (tag.len && span_equal(tag, (struct span){ imap->tls_tag, imap->tls_tag_len })) {
		parse->hand_over = span_equal_nocase(word, SPAN("OK"));
		imap->tls_tag_len = 0;
	}
}

static void read_line(struct parse *parse, struct imap *imap, struct span line)
{
	struct span rest = line;
	struct span tag = text_take_word(&rest);
	struct span word = text_take_word(&rest);

	if (parse->direction == TO_SERVER)
		read_command(imap, tag, word);
	else
		read_response(parse, imap, tag, word);
	begin_literal(parse, imap, line);
}

static size_t imap_parse(struct parse *parse, struct span bytes)
{
	struct imap *imap = parse->state;
	struct side *side = &imap->sides[parse->direction];
	struct span input = bytes, line;

	while (input.len && !parse->hand_over) {
		if (side->literal_left) {
			struct span piece = text_take(&input, side->literal_left);
			imap->awaits_consent &= parse->direction == TO_CLIENT;
			mail_write(parse, side->mail, piece);
			count_literal(parse, side, piece.len);
		} else if (line_read_ends(parse, &side->lines, &input, &line)) {
			read_line(parse, imap, line);
		}
	}
	return bytes.len - input.len;
}

static void imap_gap(struct parse *parse, uint64_t len)
{
	struct side *side = &((struct imap *)parse->state)->sides[parse->direction];
	line_reset(parse, &side->lines);
	count_literal(parse, side, min_u64(len, side->literal_left));
}

static void imap_finish(struct parse *parse)
{
	struct imap *imap = parse->state;
	for (unsigned i = 0; i < COUNT_OF(imap->sides); i++) {
		mail_end(parse, &imap->sides[i].mail);
		line_reset(parse, &imap->sides[i].lines);
	}
}

static enum probe imap_probe(const struct parse *parse, struct span bytes)
{
	static const char *const greetings[] = { "* OK", "* PREAUTH", "* CAPABILITY ", NULL };
	static const char *const commands[] = { "CAPABILITY", "LOGIN ", "AUTHENTICATE ", "STARTTLS", "ID ",
						"SELECT ",    "FETCH ", "UID ",		 "APPEND ",  NULL };

	if (parse->direction == TO_CLIENT)
		return text_probe(bytes, greetings);
	if (parse->port[TO_CLIENT] != IMAP_PORT)
		return PROBE_NO;
	return span_take_until(&bytes, ' ').len > MAX_TAG ? PROBE_NO : text_probe(bytes, commands);
}

const struct protocol imap_protocol = {
	.name = "imap",
	.port = IMAP_PORT,
	.rule_names = "imap",
	.transports = ON_TCP,
	.fields = fields,
	.field_count = COUNT_OF(fields),
	.state_size = sizeof(struct imap),
	.probe = imap_probe,
	.parse = imap_parse,
	.gap = imap_gap,
	.finish = imap_finish,
};
