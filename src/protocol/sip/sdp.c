#include "protocol/sip/sdp.h"

#include "protocol/text.h"

/* Takes the next line with that letter, and gives its value. */
static bool take_value(struct span *rest, char letter, struct span *value)
{
	while (rest->len) {
		*value = text_without_line_end(text_take_line(rest));
		if (value->len >= 2 && value->data[0] == (uint8_t)letter && value->data[1] == '=')
			return span_take(value, 2);
	}
	return false;
}

/* Takes the first line, and those up to the next that begins with `letter`. */
static struct span take_section(struct span *rest, char letter)
{
	const struct span whole = *rest;

	do
		text_take_line(rest);
	while (rest->len && rest->data[0] != (uint8_t)letter);
	return (struct span){ whole.data, whole.len - rest->len };
}

bool sdp_get(struct span body, unsigned field, unsigned index, struct span *value)
{
	const struct span session = take_section(&body, 'm');
	struct span rest = field < strcspn(SDP_LETTERS, "m") ? session : body;

	for (unsigned i = 0; i <= index; i++)
		if (!take_value(&rest, SDP_LETTERS[field], value))
			return false;
	return true;
}

/* The first line with that letter, or each if the key is an array's. */
static void describe_lines(struct record *record, const char *key, struct span rest, char letter)
{
	for (struct span value; take_value(&rest, letter, &value); rest.len = strchr(key, '[') ? rest.len : 0)
		record_text(record, key, value);
}

static void describe_shared(struct record *record, struct span section)
{
	describe_lines(record, "connection_data", section, 'c');
	describe_lines(record, "bandwidths[]", section, 'b');
	describe_lines(record, "encryption_key", section, 'k');
	describe_lines(record, "attributes[]", section, 'a');
}

void sdp_describe(struct span body, struct record *record)
{
	const struct span session = take_section(&body, 'm');
	struct span times = session;

	record_open(record, "sdp");
	describe_lines(record, "origin", session, 'o');
	describe_lines(record, "session_name", session, 's');
	describe_lines(record, "session_info", session, 'i');
	describe_lines(record, "uri", session, 'u');
	describe_lines(record, "email", session, 'e');
	describe_lines(record, "phone_number", session, 'p');
	describe_lines(record, "timezone", session, 'z');
	describe_shared(record, session);
	for (take_section(&times, 't'); times.len; record_close(record)) {
		const struct span time = take_section(&times, 't');

		record_open(record, "time_descriptions[]");
		describe_lines(record, "time", time, 't');
		describe_lines(record, "repeat_time", time, 'r');
	}
	for (; body.len; record_close(record)) {
		const struct span medium = take_section(&body, 'm');

		record_open(record, "media_descriptions[]");
		describe_lines(record, "media", medium, 'm');
		describe_lines(record, "media_info", medium, 'i');
		describe_shared(record, medium);
	}
	record_close(record);
}
