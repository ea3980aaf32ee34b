/* Generates honest conversations that come close to matching a rule set, and cuts them into packets. */
#include <ctype.h>
#include <zlib.h>

#include "reference/case.h"

enum { MSS = 1460, MAX_TURN_SEGMENTS = 120, MAX_FLOW_PACKETS = MAX_PACKETS / MAX_FLOWS - 1 };

enum { WINDOW_BITS = 10, GZIP_BITS = 16 };

struct script {
	unsigned count, played;
	struct ref_packet packets[MAX_FLOW_PACKETS];
};

struct maker {
	uint64_t *seed;
	const struct ref_rules *rules;
	struct ref_flow *flow;
	unsigned index;
	struct script *script;
	size_t cut[SIDES]; /* bytes that are in packets */
	unsigned max_segment;
	bool reorders, resends;
};

static void add(struct bytes *out, const void *data, size_t len)
{
	assert_true(len <= MAX_STREAM - out->len);
	memcpy(out->data + out->len, data, len);
	out->len += len;
}

static void add_text(struct bytes *out, const char *text)
{
	add(out, text, strlen(text));
}

static void add_number(struct bytes *out, const char *format, size_t number)
{
	char text[64];
	add(out, text, (size_t)snprintf(text, sizeof text, format, number));
}

static void add_filler(struct maker *maker, struct bytes *out, enum ref_buffer buffer, size_t len)
{
	static const char filler[] = "mn-mn \n\0\xff";
	while (len--)
		add(out, &filler[random_below(maker->seed, buffer == PAYLOAD || is_body(buffer) ? 9 : 3)], 1);
}

/* Now and then with a letter changed, or escaped where some buffer would decode it. */
static void add_word(struct maker *maker, struct bytes *out, enum ref_buffer buffer, const char *word)
{
	unsigned place = random_below(maker->seed, strlen(word)), change = random_below(maker->seed, 16);
	add(out, word, place);
	if (change < 2 && (buffer == URI || buffer == REQUEST_BODY))
		add_number(out, change && buffer == URI ? "%%25%zx" : "%%%zx", (size_t)word[place]);
	else
		add_number(out, "%c",
			   (size_t)(change == 2	  ? 'm'
				    : change == 3 ? toupper(word[place])
						  : word[place]));
	add_text(out, word + place + 1);
}

/* The chain's contents, each at an edge of its range or one byte outside. */
static void add_near_match(struct maker *maker, struct bytes *out, enum ref_buffer buffer,
			   const struct chain *chain)
{
	uint64_t *seed = maker->seed;
	for (const struct ref_option *option = chain->options; option < chain->options + chain->count;
	     option++) {
		int slack = option->room ? (int)(option->room - strlen(option->sample)) : 0;
		int gap = option->skip + PICK(seed, 0, slack) + PICK(seed, 0, 0, 0, 0, -1, 1);
		if (option->is_negated && one_in(seed, 2))
			continue;
		add_filler(maker, out, buffer, gap > 0 ? (size_t)gap : 0);
		if (option->kind != ISDATAAT)
			add_word(maker, out, buffer, option->sample);
	}
}

static bool is_akin(enum ref_buffer a, enum ref_buffer b)
{
	return a == b || (is_body(a) && is_body(b)) || (a == URI && (b == SNORT_URI || b == RAW_URI)) ||
	       (a == HEADERS && b == RAW_HEADERS);
}

static void add_prose(struct maker *maker, struct bytes *out, enum ref_buffer buffer, unsigned max_phrases)
{
	uint64_t *seed = maker->seed;
	const struct ref_rules *rules = maker->rules;
	size_t start = out->len;
	for (unsigned phrases = 1 + random_below(seed, max_phrases); phrases--;) {
		const struct ref_rule *rule = &rules->rules[random_below(seed, rules->count)];
		const struct chain *chain = &rule->chains[random_below(seed, rule->chain_count)];
		if (is_akin(buffer, chain->buffer) && *chain->options[0].sample != '/')
			add_near_match(maker, out, buffer, chain);
		else if (one_in(seed, 3))
			add_word(maker, out, buffer, rules->words[random_below(seed, rules->word_count)]);
		else
			add_filler(maker, out, buffer, 1 + random_below(seed, 8));
	}
	if (out->len == start)
		add_filler(maker, out, buffer, 1);
}

static void compress_body(struct maker *maker, struct bytes *body, bool is_gzip)
{
	static struct bytes packed;
	z_stream stream = { body->data, (uInt)body->len, .next_out = packed.data, .avail_out = MAX_STREAM };
	/* The least memory makes many blocks. */
	bool is_fixed = one_in(maker->seed, 2);
	assert_int_equal(deflateInit2(&stream, PICK(maker->seed, 0, 6, 6), Z_DEFLATED,
				      WINDOW_BITS + (is_gzip ? GZIP_BITS : 0), 1,
				      is_fixed ? Z_FIXED : Z_DEFAULT_STRATEGY),
			 Z_OK);
	assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
	body->len = 0;
	add(body, packed.data, stream.total_out);
	deflateEnd(&stream);
}

static void add_chunks(struct maker *maker, struct bytes *out, const struct bytes *body)
{
	unsigned max_chunk = PICK(maker->seed, 4, 30, 300) + body->len / 50;
	for (size_t at = 0, len; at < body->len; at += len) {
		len = min_u64(body->len - at, 1 + random_below(maker->seed, max_chunk));
		add_number(out, "%zx\r\n", len);
		add(out, body->data + at, len);
		add_text(out, "\r\n");
	}
	add_text(out, "0\r\n\r\n");
}

static void add_header(struct maker *maker, struct bytes *out, const char *name, enum ref_buffer buffer)
{
	add_text(out, name);
	add_prose(maker, out, buffer, 2);
	add_text(out, "\r\n");
}

/* The rest of a head, and the body. */
static void end_message(struct maker *maker, enum side side, bool has_body, bool ends_at_close)
{
	static struct bytes body;
	uint64_t *seed = maker->seed;
	struct bytes *out = &maker->flow->sent[side];
	bool is_chunked = has_body && !ends_at_close && one_in(seed, 3);
	body.len = 0;
	if (has_body)
		add_prose(maker, &body, side == CLIENT ? REQUEST_BODY : RESPONSE_BODY, PICK(seed, 3, 8, 20));
	/* For Snort rules, zeros this early would make it UTF-16. */
	for (size_t at = 0; at < min_u64(body.len, sizeof(uint32_t)); at++)
		body.data[at] = body.data[at] ? body.data[at] : 'n';
	if (has_body && one_in(seed, 4)) {
		bool is_gzip = !one_in(seed, 4);
		compress_body(maker, &body, is_gzip);
		add_text(out, is_gzip ? "Content-Encoding: gzip\r\n" : "Content-Encoding: deflate\r\n");
	}
	if (is_chunked)
		add_text(out, "Transfer-Encoding: chunked\r\n");
	else if (!ends_at_close && (has_body || side == SERVER))
		add_number(out, "Content-Length: %zu\r\n", body.len);
	add_header(maker, out, "X-Info: ", HEADERS);
	if (side == CLIENT)
		add_header(maker, out, "Cookie: ", COOKIE);
	add_text(out, "\r\n");
	if (is_chunked)
		add_chunks(maker, out, &body);
	else
		add(out, body.data, body.len);
}

static void add_request(struct maker *maker)
{
	struct bytes *out = &maker->flow->sent[CLIENT];
	bool has_body = !one_in(maker->seed, 3);
	add_text(out, !has_body ? "GET /" : one_in(maker->seed, 4) ? "PUT /" : "POST /");
	add_prose(maker, out, URI, 3);
	add_text(out, " HTTP/1.1\r\n");
	add_header(maker, out, "Host: ", HOST);
	add_header(maker, out, "User-Agent: ", USER_AGENT);
	end_message(maker, CLIENT, has_body, false);
}

static void add_response(struct maker *maker, bool ends_at_close)
{
	add_text(&maker->flow->sent[SERVER],
		 one_in(maker->seed, 4) ? "HTTP/1.1 404 Not Found\r\n" : "HTTP/1.1 200 OK\r\n");
	end_message(maker, SERVER, !one_in(maker->seed, 5), ends_at_close);
}

static struct ref_packet *add_packet(struct maker *maker, unsigned kind, enum side side)
{
	assert_true(maker->script->count < MAX_FLOW_PACKETS);
	struct ref_packet *packet = &maker->script->packets[maker->script->count++];
	*packet = (struct ref_packet){ kind, maker->index, side, maker->cut[side], 0, maker->cut[!side] };
	return packet;
}

static void add_segment(struct maker *maker, enum side side, size_t from, size_t to)
{
	struct ref_packet *packet = add_packet(maker, DATA, side);
	packet->offset = from;
	packet->len = to - from;
}

static void delay(struct ref_packet *packet, size_t places)
{
	struct ref_packet late = *packet;
	memmove(packet, packet + 1, places * sizeof *packet);
	packet[places] = late;
}

/* Puts all that a side has yet to send into packets, and returns the first. */
static struct ref_packet *send_turn(struct maker *maker, enum side side)
{
	uint64_t *seed = maker->seed;
	struct script *script = maker->script;
	size_t start = maker->cut[side], end = maker->flow->sent[side].len;
	unsigned first = script->count, max_len = maker->max_segment + 2 * (end - start) / MAX_TURN_SEGMENTS;
	for (size_t at = start, next; at < end; at = next) {
		next = min_u64(end, at + 1 + random_below(seed, max_len));
		add_segment(maker, side, at, next);
		if (maker->resends && one_in(seed, 8))
			add_segment(maker, side, at, next);
		if (maker->resends && one_in(seed, 8))
			add_segment(maker, side, at - min_u64(at - start, random_below(seed, max_len)),
				    min_u64(end, next + random_below(seed, max_len)));
		if (!maker->reorders && one_in(seed, 8))
			add_packet(maker, ACK, !side)->acked = next;
	}
	for (unsigned i = first; maker->reorders && i < script->count; i++)
		if (one_in(seed, 5))
			delay(&script->packets[i],
			      random_below(seed, min_u64(script->count - i, PICK(seed, 3, 50))));
	maker->cut[side] = end;
	return &script->packets[first];
}

static void take_turn(struct maker *maker, enum side side)
{
	send_turn(maker, side);
	if (one_in(maker->seed, 2))
		add_packet(maker, ACK, !side);
}

/* An early segment comes last, so that one packet completes hundreds of requests. */
static void pipeline_hundreds(struct maker *maker)
{
	struct bytes *out = &maker->flow->sent[CLIENT];
	for (unsigned count = 260 + random_below(maker->seed, 140); count--;) {
		add_text(out, "GET /");
		if (one_in(maker->seed, 100))
			add_prose(maker, out, URI, 2);
		add_text(out, " HTTP/1.1\r\nHost: m\r\n\r\n");
	}
	maker->max_segment = MSS;
	maker->reorders = true;
	struct ref_packet *first = send_turn(maker, CLIENT);
	delay(first, (size_t)(maker->script->packets + maker->script->count - 1 - first));
}

static void talk_http(struct maker *maker, bool closes)
{
	uint64_t *seed = maker->seed;
	bool counts = maker->rules->rules[0].filter.count >= 100;
	bool ends_in_hundreds = one_in(seed, counts ? 30 : 300);
	for (unsigned rounds = random_below(seed, 2) + !ends_in_hundreds; rounds--;) {
		unsigned requests = PICK(seed, 1, 1, 1, 2, 3);
		for (unsigned i = 0; i < requests; i++)
			add_request(maker);
		take_turn(maker, CLIENT);
		while (requests--)
			add_response(maker,
				     closes && !ends_in_hundreds && !rounds && !requests && one_in(seed, 4));
		take_turn(maker, SERVER);
	}
	if (ends_in_hundreds)
		pipeline_hundreds(maker);
}

static void talk_raw(struct maker *maker)
{
	enum side side = one_in(maker->seed, 4) ? SERVER : CLIENT;
	for (unsigned turns = 1 + random_below(maker->seed, 5); turns--; side = !side) {
		add_prose(maker, &maker->flow->sent[side], PAYLOAD, PICK(maker->seed, 2, 6, 16));
		take_turn(maker, side);
	}
}

static void talk_udp(struct maker *maker)
{
	enum side side = CLIENT;
	for (unsigned count = 1 + random_below(maker->seed, 8); count--;
	     side = random_below(maker->seed, SIDES)) {
		struct bytes *out = &maker->flow->sent[side];
		size_t start = out->len;
		add_prose(maker, out, PAYLOAD, 8);
		add_segment(maker, side, start, out->len);
	}
}

static void make_flow(struct maker *maker)
{
	uint64_t *seed = maker->seed;
	struct ref_flow *flow = maker->flow;
	bool closes = !one_in(seed, 4);
	flow->kind = PICK(seed, HTTP, HTTP, HTTP, RAW_TCP, RAW_TCP, UDP);
	flow->client = 1 + random_below(seed, CLIENTS);
	flow->port = flow->kind == HTTP && !one_in(seed, 4) ? HTTP_PORT : OTHER_PORT;
	flow->sent[CLIENT].len = flow->sent[SERVER].len = maker->script->count = maker->script->played = 0;
	if (flow->kind == UDP) {
		talk_udp(maker);
		return;
	}
	maker->max_segment = PICK(seed, 1, 8, 30, 30, 100, 100, MSS, MSS, MSS);
	maker->reorders = one_in(seed, 3);
	maker->resends = one_in(seed, 4);
	add_packet(maker, SYN, CLIENT);
	add_packet(maker, SYN_ACK, SERVER);
	add_packet(maker, ACK, CLIENT);
	if (flow->kind == HTTP)
		talk_http(maker, closes);
	else
		talk_raw(maker);
	if (closes) {
		enum side side = random_below(seed, SIDES);
		add_packet(maker, FIN, side);
		maker->cut[side]++;
		add_packet(maker, FIN, !side);
		maker->cut[!side]++;
		add_packet(maker, ACK, side);
	}
}

static void add_bout(struct traffic *traffic, const struct ref_rules *rules, uint64_t *seed)
{
	static struct script scripts[MAX_FLOWS / 2];
	unsigned count = 1 + random_below(seed, COUNT_OF(scripts)), left = 0;
	for (unsigned i = 0; i < count; i++, traffic->flow_count++) {
		make_flow(&(struct maker){ seed, rules, &traffic->flows[traffic->flow_count],
					   traffic->flow_count, &scripts[i] });
		left += scripts[i].count;
	}
	while (left) {
		struct script *script = &scripts[random_below(seed, count)];
		for (unsigned run = 1 + random_below(seed, 8); run-- && script->played < script->count;
		     left--)
			traffic->packets[traffic->packet_count++] = script->packets[script->played++];
	}
	traffic->packets[traffic->packet_count++] = (struct ref_packet){ PAUSE };
}

void traffic_make(struct traffic *traffic, const struct ref_rules *rules, uint64_t seed)
{
	traffic->flow_count = traffic->packet_count = 0;
	add_bout(traffic, rules, &seed);
	if (one_in(&seed, 4))
		add_bout(traffic, rules, &seed);
}
