/* The HTTP buffers in the forms that Snort gives them. */
#include "protocol/argument.h"
#include "protocol/http/message.h"

#define JOINER SPAN(",")

/* What may follow a Snort 3 keyword, as in `http_header:field host,request`. */
struct options {
	struct span field, part; /* `part` is any other word */
	bool of_request;
};

static struct options read_options(const char *parameter)
{
	struct options options = { 0 };
	for (struct span rest = text_of_string(parameter ? parameter : ""); rest.len;) {
		struct span option = span_take_until(&rest, ',');
		struct span name = text_take_word(&option);
		if (span_equal(name, SPAN("field")))
			options.field = text_trim(option);
		else if (span_equal(name, SPAN("request")))
			options.of_request = true;
		else if (!span_starts(name, SPAN("with_"))) /* those only hinted at when to evaluate */
			options.part = name;
	}
	return options;
}

static bool check_options(const char *text, bool takes_field, const char *const *parts, struct error *error)
{
	struct options options = read_options(text);
	if (options.field.len && !takes_field)
		return error_set(error, "only headers and trailers take `field`");
	if (options.part.len && !(parts && text_is_one_of(options.part, parts)))
		return error_set(error, "it has no option `%.*s`", SPAN_PRINTED(options.part));
	return true;
}

bool http_check_uri_options(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	static const char *const parts[] = { "scheme", "host", "port", "path", "query", "fragment", NULL };
	return check_options(text, false, parts, error);
}

bool http_check_header_options(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	return check_options(text, true, NULL, error);
}

bool http_check_options(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	return check_options(text, false, NULL, error);
}

/* Snort's version is the last word of a request line, so its target may hold spaces. */
static void split_request_line(const struct http_message *request, struct span *target, struct span *version)
{
	const struct head *head = &request->head;
	*target = head_word(head, WORD_TARGET);
	*version = http_version(request);
	if (!text_has(*version, ' '))
		return;

	struct span rest =
		text_trim_back(head_between(head, head->index.words[WORD_TARGET].at, head->index.line.len));
	const uint8_t *space = memrchr(rest.data, ' ', rest.len);
	*target = text_trim_back(text_take(&rest, (size_t)(space - rest.data)));
	*version = text_trim_front(rest);
}

static struct span after_mark(struct span part)
{
	span_take(&part, 1);
	return part;
}

static struct span uri_part(const struct uri *uri, struct span name)
{
	struct authority authority = uri_split_authority(uri->authority);
	const struct {
		struct span name, part;
	} parts[] = {
		{ SPAN("scheme"), uri->scheme },	   { SPAN("host"), authority.host },
		{ SPAN("port"), authority.port },	   { SPAN("path"), uri->path },
		{ SPAN("query"), after_mark(uri->query) }, { SPAN("fragment"), after_mark(uri->fragment) },
	};
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (span_equal_nocase(name, parts[i].name))
			return parts[i].part;
	return SPAN("");
}

static bool get_uri(struct parse *parse, const struct http_message *request, struct span part, bool is_raw,
		    struct span *value)
{
	struct span target, version;
	split_request_line(request, &target, &version);
	if (is_raw && !part.len)
		return text_give(target, value);

	struct uri uri = uri_split(target);
	if (span_equal_nocase(part, SPAN("path")) && !is_raw)
		return uri.path.len && uri_snort(parse, uri.path, SPAN(""), value);
	if (part.len)
		return text_give(uri_part(&uri, part), value) &&
		       (is_raw || uri_snort(parse, SPAN(""), *value, value));
	if (!span_starts(uri.path, SPAN("/")) || (uri.scheme.len && !uri.authority.len))
		return text_give(target, value);
	return uri_snort(parse, uri.path, (struct span){ uri.query.data, uri.query.len + uri.fragment.len },
			 value);
}

static const struct header *find_named(const struct head *head, struct span name, size_t from)
{
	const struct header *headers = head_headers(head);
	for (unsigned i = 0; i < head->index.count; i++)
		if (headers[i].name.at >= from && span_equal_nocase(head_span(head, headers[i].name), name))
			return &headers[i];
	return NULL;
}

/* One header's values are not decoded, but each run of white space in them becomes one space. */
static bool squeeze_space(struct parse *parse, struct span *value)
{
	struct builder out;
	if (!builder_start(parse, value->len, &out))
		return false;
	for (struct span rest = *value; rest.len;) {
		builder_add(&out, text_take_word(&rest));
		if (rest.len)
			builder_put(&out, ' ');
	}
	*value = builder_span(&out);
	return true;
}

static size_t headers_end(const struct head *head)
{
	return head->index.trailers_at ? head->index.trailers_at : head->text.len;
}

static struct span without_blank_line(struct span lines)
{
	return text_without_line_end(text_without_line_end(lines));
}

static bool cut_cookies(struct parse *parse, const struct http_message *message, struct span *lines)
{
	const struct head *head = &message->head;
	const struct header *cookie = head_find(head, http_cookie_kind(message));
	size_t from = head->index.headers_at, end = headers_end(head);
	struct builder out;

	if (!cookie)
		return true;
	if (!builder_start(parse, lines->len, &out))
		return false;
	for (; cookie && cookie->name.at < end; cookie = head_link(head, cookie->next_same)) {
		builder_add(&out, head_between(head, from, cookie->name.at));
		from = cookie->value.at + cookie->value.len;
		from += text_find(head_between(head, from, end), '\n') + 1;
	}
	builder_add(&out, head_between(head, from, end));
	*lines = builder_span(&out);
	return true;
}

static bool get_headers(struct parse *parse, const struct http_message *message, unsigned field,
			struct span name, struct span *value)
{
	const struct head *head = &message->head;
	bool is_trailer = field == SNORT_TRAILER || field == SNORT_RAW_TRAILER;
	bool is_raw = field == SNORT_RAW_HEADER || field == SNORT2_RAW_HEADER || field == SNORT_RAW_TRAILER;
	size_t from = is_trailer ? headers_end(head) : head->index.headers_at;

	if (name.len)
		return head_value(parse, head, find_named(head, name, from), JOINER, value) &&
		       (is_raw || squeeze_space(parse, value));
	*value = head_between(head, from, is_trailer ? head->text.len : headers_end(head));
	if (!is_raw && !is_trailer && !cut_cookies(parse, message, value))
		return false;
	if (field != SNORT2_HEADER && field != SNORT2_RAW_HEADER)
		*value = without_blank_line(*value);
	return value->len && (is_raw || uri_snort_unescape(parse, *value, value));
}

static bool get_true_ip(struct parse *parse, const struct head *head, struct span *value)
{
	const struct header *header = find_named(head, SPAN("x-forwarded-for"), 0);
	struct span list;
	if (!head_value(parse, head, header ? header : find_named(head, SPAN("true-client-ip"), 0), JOINER,
			&list))
		return false;
	do
		*value = text_trim(span_take_until(&list, ','));
	while (list.len);
	return value->len;
}

static bool get_version(const struct http_message *message, struct span *value)
{
	struct span target;
	*value = http_version(message);
	if (http_is_request(message))
		split_request_line(message, &target, value);
	return value->len;
}

bool http_get_snort(struct parse *parse, const struct http_message *message,
		    const struct field_request *request, struct span *value)
{
	const struct options options = read_options(request->parameter);
	const unsigned field = request->field;

	if (options.of_request || field == SNORT_TRUE_IP ||
	    (field >= SNORT_METHOD && field <= SNORT_RAW_REQUEST))
		message = http_request_of(message);
	if (!message)
		return false;

	const struct head *head = &message->head;
	switch (field) {
	case SNORT_STATUS:
		return text_give(head_word(head, WORD_STATUS), value);
	case SNORT_REASON:
		return text_give(head_word(head, WORD_REASON), value);
	case SNORT_RAW_STATUS:
	case SNORT_RAW_REQUEST:
		return text_give(head_span(head, head->index.line), value);
	case SNORT_METHOD:
		return text_give(head_word(head, WORD_METHOD), value);
	case SNORT_URI:
	case SNORT_RAW_URI:
		return get_uri(parse, message, options.part, field == SNORT_RAW_URI, value);
	case SNORT_VERSION:
		return get_version(message, value);
	case SNORT_COOKIE:
	case SNORT_RAW_COOKIE:
		return head_value(parse, head, head_find(head, http_cookie_kind(message)), JOINER, value) &&
		       (field == SNORT_RAW_COOKIE || uri_snort_unescape(parse, *value, value));
	case SNORT_TRUE_IP:
		return get_true_ip(parse, head, value);
	case SNORT_CLIENT_BODY:
	case SNORT_RAW_BODY:
		return false;
	default:
		return get_headers(parse, message, field, options.field, value);
	}
}
