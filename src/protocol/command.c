#include "protocol/command.h"

enum { REPLY_CODE_LEN = 3 };

struct command_message {
	struct message base;
	struct command command;
	unsigned field;
};

void line_reset(struct parse *parse, struct line_reader *reader)
{
	kept_clear(parse, &reader->copy);
	reader->is_whole = reader->is_cut = false;
}

bool line_read(struct parse *parse, struct line_reader *reader, struct span *input, struct span *line)
{
	if (reader->is_whole)
		line_reset(parse, reader);
	struct span piece = text_take_line(input);
	bool ends = text_ends_with(piece, '\n');

	*line = text_take(&piece, MAX_COMMAND_LINE - reader->copy.len);
	if (piece.len && !reader->is_cut) {
		parse_meet_limit(parse, LIMIT_line_size);
		reader->is_cut = true;
	}
	if (reader->copy.len || !ends) {
		kept_append(parse, &reader->copy, *line, MAX_COMMAND_LINE);
		*line = kept_span(&reader->copy);
	}
	*line = text_without_line_end(*line);
	reader->is_whole = ends;
	return ends;
}

bool line_read_ends(struct parse *parse, struct line_reader *reader, struct span *input, struct span *line)
{
	enum { END_LEN = 1024, MAX_KEPT = 4 * END_LEN };
	struct kept *copy = &reader->copy;
	if (copy->len > MAX_KEPT) {
		memcpy(copy->data + END_LEN, copy->data + copy->len - END_LEN, END_LEN);
		copy->len = 2 * END_LEN;
	}
	struct span part = span_part(*input, 0, MAX_KEPT);
	const bool is_whole = line_read(parse, reader, &part, line);
	span_take(input, (size_t)(part.data - input->data));
	return is_whole;
}

struct command command_split(struct span line)
{
	struct span word = text_take_word(&line);
	return (struct command){ word, line };
}

static bool get(struct parse *parse, struct message *base, const struct field_request *request,
		struct span *value)
{
	const struct command_message *message = CONTAINER_OF(base, struct command_message, base);
	if (request->field == message->field)
		return text_give(message->command.word, value);
	return request->field == message->field + 1 && text_give(message->command.argument, value);
}

void command_announce(struct parse *parse, unsigned field, struct command command)
{
	uint64_t fields = BIT(field) | BIT(field + 1);
	if (!parse_wants(parse, fields))
		return;
	struct command_message message = { .command = command, .field = field };
	message_whole(parse, &message.base, get, fields);
}

unsigned command_reply_code(struct span line)
{
	struct span digits = text_take(&line, REPLY_CODE_LEN);
	uint64_t code;
	if (digits.len < REPLY_CODE_LEN || !text_take_number(&digits, &code) || digits.len)
		return 0;
	return !line.len || *line.data == ' ' ? (unsigned)code : 0;
}

static enum probe probe_greeting(const struct parse *parse, struct span bytes, const struct greeter *greeter)
{
	static const char *const greetings[] = { "220 ", "220-", NULL };
	enum probe answer = text_probe(bytes, greetings);
	if (answer != PROBE_YES)
		return answer;

	uint16_t sender_port = parse->port[parse->direction];
	for (size_t i = 0; i < COUNT_OF(greeter->ports); i++)
		if (greeter->ports[i] && greeter->ports[i] == sender_port)
			return PROBE_YES;
	struct span line = text_take_line(&bytes);
	if (!text_ends_with(line, '\n'))
		return PROBE_MORE;
	/* The first word after the code is a host name, which says nothing of the service. */
	text_take_word(&line);
	struct span rest = line;
	if (text_has(text_take_word(&rest), '.'))
		line = rest;
	return text_contains_nocase(line, text_of_string(greeter->greeting_word)) ? PROBE_YES : PROBE_NO;
}

enum probe command_probe(const struct parse *parse, struct span bytes, const struct greeter *greeter)
{
	bool is_reply = text_is_digit(*bytes.data);
	enum probe answer =
		is_reply ? probe_greeting(parse, bytes, greeter) : text_probe(bytes, greeter->client_starts);
	if (answer != PROBE_YES || is_reply == (parse->direction == TO_CLIENT))
		return answer;
	return parse->midstream ? PROBE_REVERSED : PROBE_NO;
}
