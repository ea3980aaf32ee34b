/* The `http` record: a request and its response. */
#include "base/json.h"
#include "protocol/http/message.h"

enum { OPTION_EXTENDED };

static const struct record_option options[] = {
	[OPTION_EXTENDED] = { "extended", "no", "the method, version, status, referer and length",
			      .main_preset = "yes", .is_on_in_alerts = true },
};

static void add_field(struct parse *parse, struct record *record, const char *key,
		      const struct http_message *message, unsigned field)
{
	struct span value;
	if (message && http_get_suricata(parse, message, &(struct field_request){ field }, &value))
		record_value(record, key, value, field == HTTP_STATUS ? as_decimal : as_text);
}

static void describe(struct parse *parse, struct message *base, struct record *record)
{
	const struct http_message *message = CONTAINER_OF(base, struct http_message, base);
	const struct http_message *request = http_request_of(message);
	const struct http_message *response = http_is_request(message) ? NULL : message;

	if (!base->ready)
		return;
	add_field(parse, record, "http.hostname", request, HTTP_HOST);
	add_field(parse, record, "http.url", request, HTTP_RAW_URI);
	add_field(parse, record, "http.http_user_agent", request, HTTP_USER_AGENT);
	if (!record_if(record, OPTION_EXTENDED))
		return;
	add_field(parse, record, "http.http_refer", request, HTTP_REFERER);
	add_field(parse, record, "http.http_method", request, HTTP_METHOD);
	add_field(parse, record, "http.protocol", message, HTTP_PROTOCOL);
	add_field(parse, record, "http.status", response, HTTP_STATUS);
	add_field(parse, record, "http.redirect", response, HTTP_LOCATION);
	record_close(record);
}

const struct record_type http_record = {
	"http",
	.help = "a final response ends, or a request is left unanswered",
	.describe = describe,
	.options = options,
	.option_count = COUNT_OF(options),
};
