#include "protocol/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <stdio.h>

#include "fuzz/script.h"
#include "protocol/logged.h"
#include "protocol/worker.h"

enum {
	CLIENT_PORT = 49152,
	ARENA_BYTES = 256 << 20,
	EVERY_OFFSET_BELOW = 2048,
	SPREAD_SPLITS = 64,
	MAX_SCRATCH_BLOCKS = 4096,
	MAX_STREAM_PIECE = 64 * 1024,
};

static const uint64_t NOW_US = UINT64_C(1700000000000000); /* 2023-11-14 */

struct text {
	char *data;
	size_t len, room;
	unsigned values;
};

struct message_state {
	const struct protocol *protocol;
	struct text streams[MAX_PROTOCOL_FIELDS];
};

/* One playing of a conversation. */
struct take {
	struct text fields[MAX_FIELDS];
	struct outcome outcome;
	int matches;
	char *log;
};

/* Cuts one turn once, or every turn into single bytes. */
struct cut {
	size_t turn, offset;
	bool bytewise;
};

static struct {
	const struct conversation *conversation;
	struct take *take;
	struct arena *arena;
	struct protocol_worker *worker;
	unsigned open_messages;
	void *scratch[MAX_SCRATCH_BLOCKS];
	size_t scratch_count;
	bool logs;
	uint32_t log_options;
	const struct field *test;
	_Alignas(16) uint8_t argument[FIELD_ARGUMENT_SIZE];
} recorder;

static void text_add(struct text *text, const char *more, size_t len)
{
	if (text->len + len >= text->room) {
		text->room = 2 * (text->len + len + 1);
		char *data = realloc(text->data, text->room);
		assert_non_null(data);
		text->data = data;
	}
	memcpy(text->data + text->len, more, len);
	text->len += len;
	text->data[text->len] = '\0';
}

static void text_add_escaped(struct text *text, struct span bytes)
{
	for (size_t i = 0; i < bytes.len; i++) {
		char escape[sizeof "\\x00"] = { (char)bytes.data[i] };
		if (bytes.data[i] < ' ' || bytes.data[i] > '~')
			snprintf(escape, sizeof escape, "\\x%02x", bytes.data[i]);
		text_add(text, escape, strlen(escape));
	}
}

static const char *text_of(const struct text *text)
{
	return text->data ? text->data : "";
}

static unsigned field_named(const char *name)
{
	for (unsigned id = 0; id < field_count(); id++)
		if (!strcmp(field_row(id)->name, name))
			return id;
	fail_msg("no field is called %s", name);
	return 0;
}

static struct text *begin_value(const struct field *field)
{
	struct text *text = &recorder.take->fields[field_named(field->name)];
	if (text->values++)
		text_add(text, "|", 1);
	return text;
}

static void record_value(const struct field *field, struct span value)
{
	if (field->kind == FIELD_NUMBER) {
		assert_true(value.len && value.len % sizeof(uint64_t) == 0);
		for (const uint8_t *at; (at = span_take(&value, sizeof(uint64_t)));) {
			char number[sizeof "18446744073709551615"];
			text_add(begin_value(field), number,
				 (size_t)snprintf(number, sizeof number, "%" PRIu64, load_le64(at)));
		}
		return;
	}
	if (recorder.test && !strcmp(recorder.test->name, field->name))
		recorder.take->matches += recorder.test->test(recorder.argument, value);
	text_add_escaped(begin_value(field), value);
}

static void on_begin(struct parse *parse, struct message *message)
{
	message->state = calloc(1, sizeof *message->state);
	assert_non_null(message->state);
	message->state->protocol = protocols[parse->service];
	recorder.open_messages++;
	recorder.take->outcome.messages++;
}

static void on_fields(struct parse *parse, struct message *message, uint64_t fields)
{
	const struct protocol *protocol = message->state->protocol;
	message->ready |= fields;
	for (unsigned i = 0; i < protocol->field_count; i++) {
		const struct field *field = &protocol->fields[i];
		struct field_request request = { .field = i };
		struct span value;
		/* A file's digest so far, which has no keyword or help, depends on where segments end. */
		if (!(fields & BIT(i)) || field->kind == FIELD_STREAM || !field->help)
			continue;
		if (field->takes_parameter)
			request.parameter = recorder.conversation->parameter;
		while ((!request.index || field->kind == FIELD_LIST) &&
		       message->get(parse, message, &request, &value)) {
			record_value(field, value);
			request.index++;
		}
	}
	while (recorder.scratch_count)
		free(recorder.scratch[--recorder.scratch_count]);
}

static void on_stream(struct parse *parse, struct message *message, unsigned field, struct span bytes)
{
	assert_int_equal(message->state->protocol->fields[field].kind, FIELD_STREAM);
	assert_true(bytes.len <= MAX_STREAM_PIECE);
	text_add_escaped(&message->state->streams[field], bytes);
}

static void on_stream_end(struct parse *parse, struct message *message, unsigned field)
{
	struct text *stream = &message->state->streams[field];
	if (stream->len)
		text_add(begin_value(&message->state->protocol->fields[field]), stream->data, stream->len);
	free(stream->data);
	*stream = (struct text){ 0 };
}

static void on_end(struct parse *parse, struct message *message)
{
	assert_non_null(message->state);
	for (unsigned i = 0; i < message->state->protocol->field_count; i++)
		on_stream_end(parse, message, i);
	free(message->state);
	message->state = NULL;
	recorder.open_messages--;
}

static void on_log(struct parse *parse, struct message *message, const char *anomaly)
{
	assert_true(recorder.logs);
	log_add(parse, message, anomaly);
}

static bool may_go_on(struct parse *parse)
{
	return true;
}

static bool sees_both_sides(const struct parse *parse)
{
	return !recorder.conversation->is_one_sided;
}

static uint8_t *scratch(struct parse *parse, size_t len)
{
	assert_true(recorder.scratch_count < MAX_SCRATCH_BLOCKS);
	return recorder.scratch[recorder.scratch_count++] = malloc(max_u64(len, 1));
}

static uint8_t service_named(const char *name)
{
	for (unsigned service = 1; service < protocol_count; service++)
		if (!strcmp(protocols[service]->name, name))
			return (uint8_t)service;
	fail_msg("no protocol is called %s", name);
	return 0;
}

/* Finishes the present protocol, if there is one, and starts another, unless `service` is 0. */
static void switch_protocol(struct parse *parse, uint8_t service)
{
	if (parse->service && protocols[parse->service]->finish)
		protocols[parse->service]->finish(parse);
	free(parse->state);
	parse->service = service;
	parse->state = service ? calloc(1, max_u64(protocols[service]->state_size, 1)) : NULL;
	parse->hand_over = false;
	parse->next_protocol = NULL;
	if (parse->legacy)
		protocols[service]->inherit(parse, parse->legacy);
	parse->legacy = NULL;
}

/* Parses from a block of exactly this size, so that a sanitizer sees any overrun or stale pointer. */
static size_t parse_copy(struct parse *parse, struct span bytes)
{
	uint8_t *copy = malloc(bytes.len);
	assert_non_null(copy);
	memcpy(copy, bytes.data, bytes.len);
	parse->inflated = 0;
	size_t used = protocols[parse->service]->parse(parse, (struct span){ copy, bytes.len });
	memset(copy, 0, bytes.len);
	free(copy);
	assert_true(used == bytes.len || parse->hand_over);
	return used;
}

static void play_turn(struct parse *parse, struct span rest, size_t first_piece, size_t later_pieces)
{
	for (size_t piece = first_piece; rest.len; piece = later_pieces) {
		if (!parse->service) {
			uint8_t service = 0;
			protocol_probe(parse, (struct span){ rest.data, min_u64(rest.len, MAX_PROBE_BYTES) },
				       &service);
			if (!service)
				return;
			switch_protocol(parse, service);
		}
		span_take(&rest, parse_copy(parse, (struct span){ rest.data, min_u64(piece, rest.len) }));
		if (parse->hand_over)
			switch_protocol(parse,
					parse->next_protocol ? service_named(parse->next_protocol) : 0);
	}
}

static struct parse parse_for(uint8_t transport, uint16_t server_port, bool midstream)
{
	if (!recorder.worker)
		recorder.worker = protocol_worker_create(&settings_default);
	static const struct parse_sink sink = {
		on_begin, on_fields, on_stream,	      on_stream_end, on_end,
		on_log,	  NULL,	     sees_both_sides, may_go_on,     scratch
	};
	static const uint64_t all_fields[MAX_PROTOCOLS] = { [0 ... MAX_PROTOCOLS - 1] = UINT64_MAX };
	return (struct parse){ .settings = &settings_default,
			       .worker = recorder.worker,
			       .sink = &sink,
			       .wanted = all_fields,
			       .address = { ADDRESS_V4_BASE | 0xc0000201, ADDRESS_V4_BASE | 0xc0000202 },
			       .port = { CLIENT_PORT, server_port },
			       .time_us = NOW_US,
			       .ip_proto = transport == ON_TCP ? IPPROTO_TCP : IPPROTO_UDP,
			       .midstream = midstream };
}

static void play(const struct conversation *conversation, struct cut cut, struct take *take)
{
	struct parse parse = parse_for(conversation->transport, conversation->port, conversation->midstream);

	for (unsigned id = 0; id < field_count(); id++)
		free(take->fields[id].data);
	free(take->log);
	*take = (struct take){ 0 };
	if (recorder.logs)
		log_begin(&parse, recorder.log_options);
	if (!recorder.arena)
		recorder.arena = arena_create(ARENA_BYTES);
	size_t used_before = arena_used(recorder.arena);
	recorder.conversation = conversation;
	recorder.take = take;
	recorder.open_messages = 0;
	parse.arena = recorder.arena;
	parse.counters = &take->outcome.counters;
	if (conversation->worker)
		parse.worker = conversation->worker;
	if (conversation->settings)
		parse.settings = conversation->settings;
	switch_protocol(&parse, service_named(conversation->protocol));

	for (size_t i = 0; i < conversation->turn_count; i++) {
		const struct turn *turn = &conversation->turns[i];
		size_t piece = cut.bytewise ? 1 : SIZE_MAX;
		parse.direction = turn->direction;
		if (turn->gap && parse.service && protocols[parse.service]->gap)
			protocols[parse.service]->gap(&parse, turn->gap);
		play_turn(&parse, turn->bytes, cut.offset && cut.turn == i ? cut.offset : piece, piece);
		if (turn->close && parse.service && protocols[parse.service]->close)
			protocols[parse.service]->close(&parse);
	}
	take->outcome.is_encrypted = parse.is_encrypted;
	take->outcome.uninspected = parse.limit != LIMIT_none;
	take->outcome.protocol = parse.service ? protocols[parse.service]->name : "";
	switch_protocol(&parse, 0);
	protocol_worker_flush(&parse);
	take->log = recorder.logs ? log_copy() : NULL;
	assert_int_equal(recorder.open_messages, 0);
	assert_int_equal(arena_used(recorder.arena), used_before);
}

static void assert_same_when_cut(const struct conversation *conversation, struct cut cut,
				 const struct take *whole)
{
	static struct take split;
	play(conversation, cut, &split);
	for (unsigned id = 0; id < field_count(); id++)
		if (strcmp(text_of(&whole->fields[id]), text_of(&split.fields[id])) != 0)
			fail_msg("%s is \"%s\", but \"%s\" with turn %zu cut at %zu (0: everywhere)",
				 field_row(id)->name, text_of(&whole->fields[id]), text_of(&split.fields[id]),
				 cut.turn, cut.offset);
	if (recorder.logs)
		assert_string_equal(whole->log, split.log);
	assert_int_equal(whole->outcome.is_encrypted, split.outcome.is_encrypted);
}

static void write_step(FILE *seed, enum script_step step, enum direction direction, struct span bytes)
{
	fprintf(seed, SCRIPT_MARK "%c", 2 * step + direction);
	if (bytes.len)
		fwrite(bytes.data, 1, bytes.len, seed);
}

/* The fuzzers start from these tests' conversations, which go to the folder that $WEIR_SEED_FOLDER names. */
static bool save_seed(const struct conversation *conversation)
{
	static unsigned count;
	const char *folder = getenv("WEIR_SEED_FOLDER");
	char path[FILENAME_MAX];
	if (!folder)
		return false;
	snprintf(path, sizeof path, "%s/%s.%s.%u", folder, conversation->protocol,
		 program_invocation_short_name, count++);
	FILE *seed = fopen(path, "wbe");
	assert_non_null(seed);
	const uint8_t how[] = { (conversation->transport == ON_UDP ? CONNECT_UDP : 0) |
					(conversation->midstream ? CONNECT_MIDSTREAM : 0),
				conversation->port >> 8, (uint8_t)conversation->port };
	fputc(0, seed);
	write_step(seed, STEP_CONNECT, TO_SERVER, (struct span){ how, sizeof how });
	for (size_t i = 0; i < conversation->turn_count; i++) {
		const struct turn *turn = &conversation->turns[i];
		const uint8_t gap[] = { (uint8_t)(turn->gap >> 8), (uint8_t)turn->gap };
		if (turn->gap)
			write_step(seed, STEP_LOSE, turn->direction, (struct span){ gap, sizeof gap });
		write_step(seed, STEP_SAY, turn->direction, turn->bytes);
		if (turn->close)
			write_step(seed, STEP_FINISH, turn->direction, SPAN(""));
	}
	fclose(seed);
	return true;
}

static const struct take *play_every_way(const struct conversation *conversation)
{
	static struct take whole;
	const bool is_only_seeding = save_seed(conversation);
	play(conversation, (struct cut){ 0 }, &whole);
	if (conversation->transport != ON_TCP || is_only_seeding)
		return &whole;
	assert_same_when_cut(conversation, (struct cut){ .bytewise = true }, &whole);
	for (size_t turn = 0; turn < conversation->turn_count; turn++) {
		size_t len = conversation->turns[turn].bytes.len;
		size_t step = len < EVERY_OFFSET_BELOW ? 1 : len / SPREAD_SPLITS + 1;
		for (size_t offset = 1; offset < len; offset += step)
			assert_same_when_cut(conversation, (struct cut){ turn, offset }, &whole);
	}
	return &whole;
}

const char *recorded(const struct conversation *conversation, const char *field)
{
	return text_of(&play_every_way(conversation)->fields[field_named(field)]);
}

const char *logged(const struct conversation *conversation, uint32_t options)
{
	recorder.logs = true;
	recorder.log_options = options;
	const char *log = play_every_way(conversation)->log;
	recorder.logs = false;
	return log;
}

int recorded_matches(const struct conversation *conversation, const char *field, enum dialect dialect,
		     const char *argument)
{
	const struct field *row = field_row(field_named(field));
	struct error error;
	memset(recorder.argument, 0, sizeof recorder.argument);
	if (!row->parse(argument, dialect, recorder.argument, &error))
		return -1;
	recorder.test = row;
	int matches = play_every_way(conversation)->matches;
	recorder.test = NULL;
	return matches;
}

const struct outcome *recorded_outcome(const struct conversation *conversation)
{
	return &play_every_way(conversation)->outcome;
}

static const char *probe_in_words(struct parse parse, enum direction direction, struct span bytes)
{
	static char words[64];
	uint8_t *copy = malloc(bytes.len);
	uint8_t service = 0;
	assert_non_null(copy);
	memcpy(copy, bytes.data, bytes.len);
	parse.direction = direction;
	enum probe answer = protocol_probe(&parse, (struct span){ copy, bytes.len }, &service);
	free(copy);
	if (!service)
		return answer == PROBE_MORE ? "more" : "no";
	snprintf(words, sizeof words, "%s%s", protocols[service]->name,
		 answer == PROBE_REVERSED ? " reversed" : "");
	return words;
}

const char *probed(uint8_t transport, uint16_t server_port, enum direction direction, struct span bytes)
{
	return probe_in_words(parse_for(transport, server_port, false), direction, bytes);
}

const char *probed_midstream(uint16_t server_port, enum direction direction, struct span bytes)
{
	return probe_in_words(parse_for(ON_TCP, server_port, true), direction, bytes);
}
