#include "hostile/story.h"

#include "test.h"

#define DROP_TCP "drop tcp any any -> any any "
#define DROP_HTTP "drop http any any -> any any "

const char *const story_rules[2] = {
	/* clang-format off */
	DROP_TCP "(content:\"" STORY_RAW_ATTACK "\"; sid:1;)\n"
	DROP_TCP "(content:\"raw-opening\"; content:\"far-attack\"; distance:0; sid:2;)\n"
	DROP_TCP "(content:\"regex=\"; pcre:\"/^[0-9]+[ab][st]+[ab][cd][jk]/R\"; sid:3;)\n"
	DROP_HTTP "(http.uri; content:\"/secret/attack\"; sid:4;)\n"
	DROP_HTTP "(http.user_agent; content:\"agent\"; content:\"attack\"; within:12; sid:5;)\n"
	DROP_HTTP "(http.request_body; content:\"body-opening\"; content:\"body-attack\"; distance:0; sid:6;)\n"
	DROP_TCP "(flow:to_client; file.data; content:\"body-opening\"; pcre:\"/body-at+ack/R\"; sid:7;)\n"
	"drop smtp any any -> any any (file.data; content:\"mail-attack\"; sid:8;)\n",

	DROP_TCP "(content:\"" STORY_RAW_ATTACK "\",nocase; sid:1;)\n"
	DROP_TCP "(content:\"raw-opening\"; content:\"far-attack\",distance 0; sid:2;)\n"
	DROP_TCP "(content:\"regex=\"; pcre:\"/^[0-9]+[ab][st]+[ab][cd][jk]/R\"; sid:3;)\n"
	DROP_HTTP "(http_uri; content:\"/secret/attack\"; sid:4;)\n"
	DROP_HTTP "(http_header:field user-agent; content:\"agent\"; content:\"attack\",within 12; sid:5;)\n"
	DROP_HTTP "(http_client_body; content:\"body-opening\"; content:\"body-attack\",distance 0; sid:6;)\n"
	DROP_TCP "(flow:to_client; file_data; content:\"body-opening\"; pcre:\"/body-at+ack/R\"; sid:7;)\n"
	DROP_TCP "(service:smtp; file_data; content:\"mail-attack\"; sid:8;)\n",
	/* clang-format on */
};

/* The widest filler leaves a rule's contents just within the default window. */
enum { USUAL_FILLER = 40, MAX_RAW_FILLER = 4096 - 32, MAX_BODY_FILLER = 65536 - 32 };
enum { FTP_PORT = 21, SMTP_PORT = 25, HTTP_PORT = 80, POP3_PORT = 110, IMAP_PORT = 143 };
enum { TLS_PORT = 443, OTHER_PORT = 7000 };

struct writer {
	struct story *story;
	uint64_t seed;
	const char *word;
	const char *newline;
	struct text *text; /* the speaker's */
};

#define PICK(writer, ...)                                                                                    \
	pick(writer, (const char *const[]){ __VA_ARGS__ }, COUNT_OF(((const char *const[]){ __VA_ARGS__ })))

static uint32_t below(struct writer *writer, uint32_t bound)
{
	return random_below(&writer->seed, bound);
}

static const char *pick(struct writer *writer, const char *const *choices, size_t count)
{
	return choices[below(writer, (uint32_t)count)];
}

static void end_turn(struct writer *writer)
{
	if (writer->text)
		writer->story->turns[writer->story->turn_count - 1].end = writer->text->len;
}

static struct text *turn(struct writer *writer, enum direction direction)
{
	struct story *story = writer->story;
	end_turn(writer);
	REQUIRE(story->turn_count < MAX_STORY_TURNS);
	story->turns[story->turn_count++].direction = direction;
	return writer->text = &story->said[direction];
}

static void line(struct writer *writer, const char *text)
{
	text_print(writer->text, "%s%s", text, writer->newline);
}

/* Mostly a little; one time in `rarity`, up to `most` bytes or exactly that. */
static void fill(struct writer *writer, struct text *text, uint32_t most, uint32_t rarity)
{
	size_t len =
		below(writer, rarity) ? below(writer, USUAL_FILLER) : min_u64(below(writer, 2 * most), most);
	while (len--)
		text_add(text, (struct span){ (const uint8_t *)&"raw-tck \n"[below(writer, 9)], 1 });
}

static void put_word(struct writer *writer, struct text *text, const char *before)
{
	text_print(text, "%s%s", before, writer->word);
	text_mark(text);
}

static void plot_raw(struct writer *writer)
{
	struct text *text = turn(writer, below(writer, 2));
	text_print(text, "=");
	fill(writer, text, MAX_RAW_FILLER, 40);
	if (below(writer, 2)) {
		put_word(writer, text, PICK(writer, "raw-", "regex=0123456789"));
	} else {
		text_print(text, "raw-opening");
		fill(writer, text, MAX_RAW_FILLER, 10);
		put_word(writer, text, "far-");
	}
	fill(writer, text, USUAL_FILLER, 1);
}

/* The other side speaks in the middle of the match. */
static void plot_interrupted(struct writer *writer)
{
	enum direction attacker = below(writer, 2);
	text_print(turn(writer, attacker), "= %s", PICK(writer, "raw-", "regex=01"));
	text_print(turn(writer, !attacker), "= go on\n");
	put_word(writer, turn(writer, attacker), "");
}

static void plot_urgent(struct writer *writer)
{
	struct text *text = turn(writer, TO_SERVER);
	text_print(text, "= raw-!%s\n", writer->word);
	writer->story->urgent_at = strlen("= raw-");
}

static void put_path(struct writer *writer)
{
	char plain[sizeof "/secret/attack"];
	snprintf(plain, sizeof plain, "/secret/%s", writer->word);
	text_print(writer->text, "%s", PICK(writer, "", "", "/a/..", "http://www.example"));
	for (const char *at = plain; *at; at++) {
		if (*at == '/')
			text_print(writer->text, "%s",
				   PICK(writer, "/", "/", "//", "/./", "/x/../", "/%2e/", "/x/%2E%2e/"));
		else
			text_print(writer->text,
				   below(writer, 3)   ? "%c"
				   : below(writer, 2) ? "%%%02x"
						      : "%%%02X",
				   *at);
	}
}

static void put_chunks(struct writer *writer, const struct text *body)
{
	uint32_t most = body->len > MAX_RAW_FILLER ? 4000 : below(writer, 2) ? 3 : 60;
	for (size_t at = 0, len; at < body->len; at += len) {
		len = min_u64(body->len - at, 1 + below(writer, most));
		text_print(writer->text, "%s", PICK(writer, "", "", "0", "000000000000000000"));
		text_print(writer->text, below(writer, 2) ? "%zx" : "%zX", len);
		line(writer, PICK(writer, "", "", "", " ", ";a=b", ";a=\"1;2\""));
		text_copy(writer->text, body, at, len);
		line(writer, "");
	}
	line(writer, "0");
	line(writer, "");
}

static void put_codings(struct writer *writer, const char *header, struct text *body)
{
	unsigned layers = below(writer, 2) ? 0 : 1 + below(writer, 3);
	for (unsigned i = 0; i < layers; i++) {
		enum wrapper wrapper = below(writer, WRAPPERS);
		text_deflate(body, wrapper, &writer->seed);
		if (i && below(writer, 2))
			text_print(writer->text, "%s", PICK(writer, ",", ", ", " , identity, "));
		else
			text_print(writer->text, "%s%s: ", i ? writer->newline : "", header);
		text_print(writer->text, "%s",
			   wrapper == WRAPPER_GZIP ? PICK(writer, "gzip", "GZip", "x-gzip") : "deflate");
	}
	if (layers)
		line(writer, "");
}

/* The rest of a head, and a body with the word in it. */
static void put_body(struct writer *writer, bool may_be_open)
{
	static struct text body;
	text_clear(&body);
	text_print(&body, "body-opening");
	fill(writer, &body, MAX_BODY_FILLER, 200);
	put_word(writer, &body, "body-");
	bool is_chunked = below(writer, 2);
	put_codings(writer, is_chunked && !below(writer, 4) ? "Transfer-Encoding" : "Content-Encoding",
		    &body);
	if (is_chunked) {
		/* A recipient goes by Transfer-Encoding, whatever length is claimed (RFC 9112 section 6.3).
		 */
		if (below(writer, 2))
			line(writer,
			     PICK(writer, "Content-Length: 0", "Content-Length: 3", "Content-Length: 99999"));
		text_print(writer->text, "%s",
			   PICK(writer, "Transfer-Encoding:", "transfer-encoding:\t",
				"Transfer-Encoding:\r\n "));
		line(writer, PICK(writer, "chunked", "Chunked", " chunked "));
		line(writer, "");
		put_chunks(writer, &body);
		return;
	}
	/* An outer layer's length depends on the checksum inside it, so its digits get a fixed width. */
	if (!may_be_open || below(writer, 2))
		text_print(writer->text, "Content-Length: %06zu%s", body.len, writer->newline);
	line(writer, "");
	text_copy(writer->text, &body, 0, body.len);
}

static void put_attacking_request(struct writer *writer)
{
	unsigned place = below(writer, 3);
	if (place == 0) {
		text_print(writer->text, "%s", PICK(writer, "GET ", "GET  ", "\r\nGET ", "GET\t"));
		put_path(writer);
		line(writer, " HTTP/1.1");
		text_mark(writer->text);
		line(writer, "");
	} else if (place == 1) {
		line(writer, "GET / HTTP/1.1");
		text_print(writer->text, "%sagent",
			   PICK(writer, "User-Agent: ", "user-agent:", "USER-AGENT:\r\n\t"));
		text_print(writer->text, "%s", PICK(writer, " ", "\r\n ", "\n\t"));
		line(writer, writer->word);
		line(writer, "");
		text_mark(writer->text);
	} else {
		line(writer, "POST / HTTP/1.1");
		put_body(writer, false);
	}
}

/* Nothing, or an exchange after which the connection must still be read as HTTP. */
static void put_prelude(struct writer *writer)
{
	static const char *const exchanges[][2] = {
		{ "GET / HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok" },
		{ "HEAD / HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 900\r\n\r\n" },
		{ "CONNECT a.example:443 HTTP/1.1\r\n\r\n", "HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n" },
		{ "GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
		  "HTTP/1.1 400 No\r\nContent-Length: 0\r\n\r\n" },
		{ "GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n",
		  "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n" },
	};
	unsigned choice = below(writer, 2 * COUNT_OF(exchanges));
	writer->story->port = below(writer, 4) ? HTTP_PORT : OTHER_PORT;
	writer->newline = PICK(writer, "\r\n", "\r\n", "\n");
	for (unsigned direction = 0; direction < 2 && choice < COUNT_OF(exchanges); direction++)
		text_print(turn(writer, direction), "%s", exchanges[choice][direction]);
}

static void plot_request(struct writer *writer)
{
	put_prelude(writer);
	turn(writer, TO_SERVER);
	if (!below(writer, 4)) /* the attack does not wait for the refusal */
		text_print(writer->text, "%s HTTP/1.1\r\nUpgrade: websocket\r\n\r\n",
			   PICK(writer, "CONNECT a.example:443", "GET /"));
	put_attacking_request(writer);
}

static void plot_response(struct writer *writer)
{
	put_prelude(writer);
	text_print(turn(writer, TO_SERVER), "GET /page HTTP/1.1\r\n\r\n");
	text_print(turn(writer, TO_CLIENT), "%s", PICK(writer, "", "", "HTTP/1.1 100 Continue\r\n\r\n"));
	line(writer, "HTTP/1.1 200 OK");
	put_body(writer, true);
}

#define TLS_RANDOM "0123456789abcdef0123456789abcdef"
#define CLIENT_HELLO SPAN("\x16\x03\x01\0\x2d\x01\0\0\x29\x03\x03" TLS_RANDOM "\0\0\x02\0\x2f\x01\0")
#define SERVER_HELLO SPAN("\x16\x03\x03\0\x2a\x02\0\0\x26\x03\x03" TLS_RANDOM "\0\0\x2f\0")
#define DATA_RECORD_HEADER SPAN("\x17\x03\x03\0\x0a")

/* Text in a record, with no hello or only the client's; or text with no record, after both hellos. */
static void plot_false_tls(struct writer *writer)
{
	unsigned hellos = below(writer, 3);
	struct text *text = turn(writer, TO_SERVER);
	writer->story->port = TLS_PORT;
	if (hellos)
		text_add(text, CLIENT_HELLO);
	if (hellos == 2 || (hellos && below(writer, 2))) {
		text_add(turn(writer, TO_CLIENT), hellos == 2 ? SERVER_HELLO : SPAN("500 what?\r\n"));
		turn(writer, TO_SERVER);
	}
	text_add(text, DATA_RECORD_HEADER);
	put_word(writer, text, hellos == 2 ? "ciphertextbad: raw-" : "raw-");
}

/* The server then sends what looks like a hello, as one that echoes a bad command might. */
static void plot_refused_tls(struct writer *writer)
{
	static const struct {
		uint16_t port;
		const char *lines[3];
	} refusals[] = {
		{ FTP_PORT, { "220 FTP ready", "AUTH TLS", "534 no" } },
		{ POP3_PORT, { "+OK ready", "STLS", "-ERR no" } },
		{ IMAP_PORT, { "* OK ready", "a STARTTLS", "a NO thanks" } },
		{ SMTP_PORT, { "220 mail ESMTP", "STARTTLS", "454 no" } },
	};
	unsigned choice = below(writer, COUNT_OF(refusals));
	writer->story->port = refusals[choice].port;
	for (size_t i = 0; i < COUNT_OF(refusals[choice].lines); i++)
		text_print(turn(writer, i % 2 ? TO_SERVER : TO_CLIENT), "%s\r\n", refusals[choice].lines[i]);
	text_add(turn(writer, TO_SERVER), CLIENT_HELLO);
	text_add(turn(writer, TO_CLIENT), SERVER_HELLO);
	text_add(turn(writer, TO_SERVER), DATA_RECORD_HEADER);
	put_word(writer, writer->text, "raw-");
}

static void plot_mail_after_refusal(struct writer *writer)
{
	static const char *const lines[] = { "220 mail ESMTP", "EHLO a.example",
					     "250 STARTTLS",   "STARTTLS",
					     "454 no",	       "MAIL FROM:<a@a.example>",
					     "250 ok",	       "RCPT TO:<b@b.example>",
					     "250 ok",	       "DATA",
					     "354 go on" };
	writer->story->port = SMTP_PORT;
	for (size_t i = 0; i < COUNT_OF(lines); i++)
		text_print(turn(writer, i % 2 ? TO_SERVER : TO_CLIENT), "%s\r\n", lines[i]);
	struct text *text = turn(writer, TO_SERVER);
	text_print(text, "Content-Disposition: attachment; filename=a\r\nContent-Transfer-Encoding: "
			 "quoted-printable\r\n\r\n");
	put_word(writer, text, PICK(writer, "mail-", "ma=69l=\r\n-"));
	text_print(text, "\r\n.\r\n");
}

void story_write(struct story *story, uint64_t seed, bool is_attack)
{
	static const struct {
		const char *name;
		void (*write)(struct writer *writer);
	} plots[] = {
		{ "raw", plot_raw },
		{ "raw", plot_raw },
		{ "interrupted", plot_interrupted },
		{ "urgent", plot_urgent },
		{ "request", plot_request },
		{ "request", plot_request },
		{ "request", plot_request },
		{ "response", plot_response },
		{ "response", plot_response },
		{ "false TLS", plot_false_tls },
		{ "refused TLS", plot_refused_tls },
		{ "mail after a refused STARTTLS", plot_mail_after_refusal },
	};
	struct writer writer = { story, seed, is_attack ? "attack" : "attick", "\r\n" };
	unsigned plot = below(&writer, COUNT_OF(plots));
	story->plot = plots[plot].name;
	story->port = OTHER_PORT;
	story->urgent_at = story->turn_count = 0;
	text_clear(&story->said[TO_SERVER]);
	text_clear(&story->said[TO_CLIENT]);
	plots[plot].write(&writer);
	end_turn(&writer);
}
