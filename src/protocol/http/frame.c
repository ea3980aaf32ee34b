#include "protocol/http/frame.h"

#include "base/json.h"
#include "protocol/http/fields.h"
#include "protocol/text.h"

#define FRAME_FIELDS FIELD_RANGE(HTTP2_FRAME_TYPE, HTTP2_SETTINGS)

enum { SETTING_LEN = 6 };

struct frame_message {
	struct message base;
	struct span payload;
	uint32_t stream_id;
	uint8_t type;
};

struct setting_test {
	uint64_t id, least, most;
};

/* Each name's place is its number. */
static const char *const types[] = { "DATA",	     "HEADERS",	     "PRIORITY", "RSTSTREAM",
				     "SETTINGS",     "PUSHPROMISE",  "PING",	 "GOAWAY",
				     "WINDOWUPDATE", "CONTINUATION", NULL };
static const char *const errors[] = {
	"NOERROR",	"PROTOCOLERROR",   "INTERNALERROR",	 "FLOWCONTROLERROR", "SETTINGSTIMEOUT",
	"STREAMCLOSED", "FRAMESIZEERROR",  "REFUSEDSTREAM",	 "CANCEL",	     "COMPRESSIONERROR",
	"CONNECTERROR", "ENHANCEYOURCALM", "INADEQUATESECURITY", "HTTP11REQUIRED",   NULL
};
static const char *const settings[] = { "-",
					"SETTINGSHEADERTABLESIZE",
					"SETTINGSENABLEPUSH",
					"SETTINGSMAXCONCURRENTSTREAMS",
					"SETTINGSINITIALWINDOWSIZE",
					"SETTINGSMAXFRAMESIZE",
					"SETTINGSMAXHEADERLISTSIZE",
					NULL };

static bool read_number(const struct frame_message *frame, unsigned field, uint64_t *number)
{
	struct span payload = frame->payload;
	const uint8_t *at = NULL;

	if (field == HTTP2_FRAME_TYPE) {
		*number = frame->type;
		return true;
	}
	if (field == HTTP2_PRIORITY && (frame->type == FRAME_PRIORITY || frame->type == FRAME_HEADERS)) {
		at = span_take(&payload, FRAME_PRIORITY_LEN);
		*number = at ? at[FRAME_PRIORITY_LEN - 1] : 0;
		return at;
	}
	if (frame->type == FRAME_GOAWAY)
		text_take(&payload, sizeof(uint32_t)); /* the last stream */
	if (field == HTTP2_WINDOW ? frame->type == FRAME_WINDOW_UPDATE
				  : field == HTTP2_ERROR_CODE &&
					    (frame->type == FRAME_GOAWAY || frame->type == FRAME_RST_STREAM))
		at = span_take(&payload, sizeof(uint32_t));
	*number = at ? load_be32(at) : 0;
	return at;
}

bool frame_get(struct parse *parse, struct message *base, const struct field_request *request,
	       struct span *value)
{
	struct frame_message *frame = CONTAINER_OF(base, struct frame_message, base);

	uint64_t number;

	if (request->field == HTTP2_SETTINGS)
		return frame->type == FRAME_SETTINGS && text_give(frame->payload, value);
	return read_number(frame, request->field, &number) && give_number(parse, number, value);
}

void frame_announce(struct parse *parse, uint8_t type, uint32_t stream_id, struct span payload)
{
	const bool is_logged = record_is_logged(parse) && (type == FRAME_SETTINGS || type == FRAME_GOAWAY);
	if (!is_logged && !parse_wants(parse, FRAME_FIELDS))
		return;
	struct frame_message frame = { .payload = payload, .stream_id = stream_id, .type = type };
	message_whole(parse, &frame.base, frame_get, FRAME_FIELDS);
	if (is_logged)
		record_log(parse, &frame.base);
}

static void put_name(struct text *out, const char *const *names, size_t count, uint64_t number)
{
	json_open(out, NULL, '"');
	if (number < count)
		text_put(out, names[number]);
	else
		text_number(out, number);
	json_close(out, '"');
}

static void as_setting(struct text *out, struct span bytes)
{
	put_name(out, settings, COUNT_OF(settings) - 1, load_le64(bytes.data));
}

static void as_error(struct text *out, struct span bytes)
{
	put_name(out, errors, COUNT_OF(errors) - 1, load_le64(bytes.data));
}

void frame_describe(struct message *message, struct record *record)
{
	const struct frame_message *frame = CONTAINER_OF(message, struct frame_message, base);
	struct span rest = frame->payload;
	uint64_t number;

	record_string(record, "http.version", "2");
	record_number(record, "http.http2.stream_id", frame->stream_id);
	record_open(record, message->direction == TO_SERVER ? "http.http2.request" : "http.http2.response");
	if (read_number(frame, HTTP2_ERROR_CODE, &number))
		record_number_as(record, "error_code", number, as_error);
	for (const uint8_t *setting;
	     frame->type == FRAME_SETTINGS && (setting = span_take(&rest, SETTING_LEN));) {
		record_open(record, "settings[]");
		record_number_as(record, "settings_id", load_be16(setting), as_setting);
		record_number(record, "settings_value", load_be32(setting + sizeof(uint16_t)));
		record_close(record);
	}
	record_close(record);
}

/* Names are written with and without their underscores. */
static bool is_named(struct span text, struct span name)
{
	while (text.len) {
		struct span word = span_take_until(&text, '_');
		if (!span_equal_nocase(word, text_take(&name, word.len)))
			return false;
	}
	return !name.len;
}

static bool parse_name(struct span text, const char *const *names, uint64_t *number, struct error *error)
{
	struct span rest = text = text_trim(text);
	if (text_take_number(&rest, number) && !rest.len)
		return true;
	for (*number = 0; names[*number]; ++*number)
		if (is_named(text, text_of_string(names[*number])))
			return true;
	return error_set(error, "\"%.*s\" is neither a number nor a name that HTTP/2 defines", (int)text.len,
			 text.data);
}

bool frame_parse_type(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	return parse_name(text_of_string(text), types, argument, error);
}

bool frame_parse_error(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	return parse_name(text_of_string(text), errors, argument, error);
}

bool frame_test_number(const void *argument, struct span value)
{
	return load_le64(value.data) == *(const uint64_t *)argument;
}

bool frame_parse_setting(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	struct setting_test *test = argument;
	struct span rest = text_of_string(text);
	uint64_t number;

	test->most = UINT32_MAX;
	if (!parse_name(text_take(&rest, strcspn(text, "<=>")), settings, &test->id, error))
		return false;
	const uint8_t *sign = span_take(&rest, 1);
	if (!sign)
		return true;
	rest = text_trim(rest);
	if (!text_take_number(&rest, &number) || rest.len || (*sign == '<' && !number))
		return error_set(error, "expected a setting, then <, = or >, then a number");
	if (*sign != '<')
		test->least = number + (*sign == '>');
	if (*sign != '>')
		test->most = number - (*sign == '<');
	return true;
}

bool frame_test_setting(const void *argument, struct span value)
{
	const struct setting_test *test = argument;
	for (const uint8_t *setting; (setting = span_take(&value, SETTING_LEN));) {
		uint32_t number = load_be32(setting + sizeof(uint16_t));
		if (load_be16(setting) == test->id && number >= test->least && number <= test->most)
			return true;
	}
	return false;
}
