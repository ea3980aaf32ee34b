#include "protocol/http/start.h"

#include "protocol/text.h"

static const char *const methods[] = {
	"GET",	    "POST",	"HEAD",	      "PUT",	"DELETE", "CONNECT", "OPTIONS", "TRACE",
	"PATCH",    "PROPFIND", "PROPPATCH",  "MKCOL",	"COPY",	  "MOVE",    "LOCK",	"UNLOCK",
	"CHECKOUT", "CHECKIN",	"UNCHECKOUT", "REPORT", "MERGE",  "SEARCH",  NULL,
};

static const char *const status_start[] = { "HTTP/", NULL };

/* RFC 9110 5.6.2 */
static bool is_token_char(uint8_t c)
{
	return text_is_letter(c) || text_is_digit(c) || (c && strchr("-_.!#$%&'*+^`|~", c));
}

static size_t method_len(struct span bytes)
{
	size_t len = 0;
	while (len < bytes.len && is_token_char(bytes.data[len]))
		len++;
	return len;
}

static bool is_separator(uint8_t c)
{
	return text_is_space(c) && c != '\n' && c != '\r';
}

/* A known method, or any word before a path or URL, since servers take methods that nobody has listed. */
static enum probe test_request(struct span bytes)
{
	static const char *const targets[] = { "/", "http://", "https://", NULL };
	struct span method = text_take(&bytes, method_len(bytes));

	if (!bytes.len)
		return PROBE_MORE;
	if (!method.len || !is_separator(*bytes.data))
		return PROBE_NO;
	if (text_is_one_of(method, methods))
		return PROBE_YES;
	while (bytes.len && is_separator(*bytes.data))
		span_take(&bytes, 1);
	return text_probe(bytes, targets);
}

enum probe http_start_test(enum direction direction, struct span bytes)
{
	bytes.len = min_u64(bytes.len, MAX_START_BYTES);
	enum probe answer = direction == TO_SERVER ? test_request(bytes) : text_probe(bytes, status_start);
	return answer == PROBE_MORE && bytes.len == MAX_START_BYTES ? PROBE_NO : answer;
}

bool http_start_is_overlong(struct span bytes)
{
	return bytes.len >= MAX_START_BYTES && test_request(text_take(&bytes, MAX_START_BYTES)) == PROBE_MORE;
}

/* SIP, RTSP and others have request lines of the same shape, so a flow's first one must show more. */
static enum probe probe_request(struct span bytes, bool is_cut)
{
	static const char *const foreign[] = { "sip:", "sips:", "rtsp:", "icap:", "* RTSP/", NULL };
	enum probe answer = test_request(bytes);
	if (answer != PROBE_YES)
		return answer;

	struct span line = text_take_line(&bytes);
	bool is_whole = text_ends_with(line, '\n');
	if (text_is_one_of(text_take_word(&line), methods)) {
		answer = text_probe(line, foreign);
		return answer == PROBE_YES		   ? PROBE_NO
		       : answer == PROBE_MORE && !is_whole ? PROBE_MORE
							   : PROBE_YES;
	}
	if (text_contains_nocase(line, SPAN(" HTTP/")))
		return PROBE_YES;
	return is_whole ? PROBE_NO : is_cut ? PROBE_YES : PROBE_MORE;
}

enum probe http_start_probe(const struct parse *parse, struct span bytes)
{
	bool is_cut = bytes.len >= MAX_PROBE_BYTES;
	enum direction direction = TO_CLIENT;

	/* Servers skip blank lines before a request (RFC 9112 2.2), however many. */
	bytes = text_trim_front(bytes);
	enum probe answer = text_probe(bytes, status_start);
	if (answer == PROBE_NO || (!bytes.len && parse->direction == TO_SERVER)) {
		direction = TO_SERVER;
		answer = probe_request(bytes, is_cut);
	}
	if (answer == PROBE_MORE && is_cut && bytes.len < MAX_START_BYTES)
		return PROBE_YES;
	if (direction == parse->direction)
		return answer;
	/* A handshake has shown who the client is, and rules go by that. */
	return !parse->midstream ? PROBE_NO : answer == PROBE_YES ? PROBE_REVERSED : answer;
}
