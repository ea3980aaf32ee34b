#include "protocol/http/uri.h"

enum { ESCAPE_LEN = 3, UNICODE_ESCAPE_LEN = 6, NOT_DECODED = -1, NO_BEST_FIT = '?' };
enum { UTF8_TAIL = 0x80, UTF8_LEAD_2 = 0xc0, UTF8_LEAD_3 = 0xe0, UTF8_LEAD_4 = 0xf0, UTF8_BITS = 6 };

static bool is_scheme(struct span text)
{
	for (size_t i = 0; i < text.len; i++)
		if (text.data[i] == '/' || text.data[i] == '?')
			return false;
	return text.len;
}

struct uri uri_split(struct span target)
{
	struct uri uri = { 0 };
	if (!span_starts(target, SPAN("/"))) {
		struct span scheme = { target.data, text_find(target, ':') };
		if (scheme.len < target.len && is_scheme(scheme))
			uri.scheme = span_take_until(&target, ':');
	}
	uri.fragment = target;
	uri.query = text_take(&uri.fragment, text_find(target, '#'));
	uri.path = text_take(&uri.query, text_find(uri.query, '?'));
	if (uri.scheme.len && span_starts(uri.path, SPAN("//"))) {
		span_take(&uri.path, 2);
		uri.authority = text_take(&uri.path, text_find(uri.path, '/'));
	}
	return uri;
}

struct authority uri_split_authority(struct span authority)
{
	const uint8_t *at_sign = authority.len ? memrchr(authority.data, '@', authority.len) : NULL;
	if (at_sign)
		span_take(&authority, (size_t)(at_sign + 1 - authority.data));
	size_t len =
		span_starts(authority, SPAN("[")) ? text_find(authority, ']') + 1 : text_find(authority, ':');
	struct authority parts = { .host = text_trim_back(text_take(&authority, len)) };
	parts.has_port = span_take(&authority, 1);
	parts.port = authority;
	return parts;
}

static int hex_number(const uint8_t *digits, size_t count)
{
	int number = 0;
	for (size_t i = 0; i < count; i++) {
		if (text_hex(digits[i]) < 0)
			return NOT_DECODED;
		number = number * 16 + text_hex(digits[i]);
	}
	return number;
}

/* The byte that a server working in a Western code page would take a character for. */
static uint8_t best_fit(uint32_t code)
{
	enum { FULL_WIDTH_FIRST = 0xff01, FULL_WIDTH_LAST = 0xff5e };
	enum { FRACTION_SLASH = 0x2044, DIVISION_SLASH = 0x2215, SET_MINUS = 0x2216 };
	if (code <= UINT8_MAX)
		return (uint8_t)code;
	if (code >= FULL_WIDTH_FIRST && code <= FULL_WIDTH_LAST)
		return (uint8_t)(code - FULL_WIDTH_FIRST + '!');
	if (code == FRACTION_SLASH || code == DIVISION_SLASH)
		return '/';
	return code == SET_MINUS ? '\\' : NO_BEST_FIT;
}

/* A broken escape stays as it is. */
static void decode_once(struct span text, bool with_unicode, struct builder *out)
{
	while (text.len) {
		builder_add(out, text_take(&text, text_find(text, '%')));
		bool is_unicode = with_unicode && span_starts_nocase(text, SPAN("%u"));
		size_t len = is_unicode ? UNICODE_ESCAPE_LEN : ESCAPE_LEN, mark_len = is_unicode ? 2 : 1;
		int code = text.len < len ? NOT_DECODED : hex_number(text.data + mark_len, len - mark_len);
		if (code == NOT_DECODED) {
			builder_add(out, text_take(&text, 1));
		} else {
			builder_put(out, best_fit((uint32_t)code));
			span_take(&text, len);
		}
	}
}

static bool is_utf8_tail(uint8_t c)
{
	return (c & UTF8_LEAD_2) == UTF8_TAIL;
}

static unsigned utf8_tails(uint8_t lead)
{
	return (lead >= UTF8_LEAD_2) + (lead >= UTF8_LEAD_3) + (lead >= UTF8_LEAD_4);
}

/* Overlong forms are decoded too, since that is the attack. */
static uint32_t utf8_code(const uint8_t *bytes, unsigned tails)
{
	uint32_t code = bytes[0] & (BIT(UTF8_BITS - tails) - 1);
	for (unsigned i = 1; i <= tails; i++)
		code = code << UTF8_BITS | (bytes[i] & ~UTF8_TAIL);
	return code;
}

static void fit_utf8(struct builder *path)
{
	struct span rest = builder_span(path);
	for (path->len = 0; rest.len;) {
		unsigned wanted = utf8_tails(*rest.data), tails = 0;
		while (tails < wanted && tails + 1 < rest.len && is_utf8_tail(rest.data[tails + 1]))
			tails++;
		const uint8_t *bytes = span_take(&rest, tails + 1);
		if (*bytes < UTF8_TAIL)
			builder_put(path, *bytes);
		else
			builder_put(path, wanted && tails == wanted ? best_fit(utf8_code(bytes, tails))
								    : NO_BEST_FIT);
	}
}

static void replace_all(struct builder *text, uint8_t old, uint8_t new)
{
	for (size_t i = 0; i < text->len; i++)
		if (text->data[i] == old)
			text->data[i] = new;
}

/* RFC 3986 5.2.4, in place, and empty segments go too. The engines differ on the slash after a last dot. */
static void simplify(struct builder *path, bool slash_after_dots)
{
	struct span rest = builder_span(path);
	bool has_slash = span_starts(rest, SPAN("/")), ends_in_slash = text_ends_with(rest, '/');
	bool after_dots = false;

	for (path->len = 0; rest.len;) {
		struct span segment = span_take_until(&rest, '/');
		if (!segment.len)
			continue;
		after_dots = span_starts(SPAN(".."), segment);
		if (after_dots) {
			while (segment.len == 2 && path->len && path->data[--path->len] != '/')
				;
			continue;
		}
		if (has_slash)
			builder_put(path, '/');
		memmove(path->data + path->len, segment.data, segment.len);
		path->len += segment.len;
		has_slash = true;
	}
	if (after_dots ? slash_after_dots : ends_in_slash)
		builder_put(path, '/');
}

/* Whether either engine would leave a path alone. */
static bool is_plain_path(struct span path)
{
	enum { ODD = 1, ODD_AFTER_SLASH = 2, SLASH = 2 * ODD_AFTER_SLASH };
	static const uint8_t traits[UINT8_MAX + 1] = {
		['%'] = ODD,
		['\\'] = ODD,
		['+'] = ODD,
		[UTF8_TAIL... UINT8_MAX] = ODD,
		['.'] = ODD_AFTER_SLASH,
		['/'] = ODD_AFTER_SLASH | SLASH,
	};
	unsigned all = 0, after_slash = 0, previous = 0;
	for (size_t i = 0; i < path.len; i++) {
		const unsigned now = traits[path.data[i]];
		all |= now;
		after_slash |= now & previous / 2;
		previous = now;
	}
	return !(all & ODD) && !(after_slash & ODD_AFTER_SLASH) && !span_starts(path, SPAN("."));
}

static bool suricata_form(struct parse *parse, struct span path, struct span rest, struct span *value)
{
	struct builder out;
	bool is_plain = is_plain_path(path);

	*value = (struct span){ path.data, path.len + rest.len };
	if (is_plain && !text_has(rest, '%'))
		return true;
	if (!builder_start(parse, value->len, &out))
		return false;
	decode_once(path, true, &out);
	if (!is_plain) {
		fit_utf8(&out);
		replace_all(&out, '\\', '/');
		simplify(&out, false);
	}
	decode_once(rest, false, &out);
	*value = builder_span(&out);
	return true;
}

bool uri_suricata(struct parse *parse, struct span target, struct span *value)
{
	struct uri uri = uri_split(target);
	return suricata_form(parse, uri.path,
			     (struct span){ uri.query.data, uri.query.len + uri.fragment.len }, value);
}

bool uri_suricata_path(struct parse *parse, struct span target, struct span *value)
{
	return suricata_form(parse, uri_split(target).path, SPAN(""), value);
}

/* Gives up on an unfinished escape, and returns its bytes. */
static struct span percent_abandon(struct percent *percent, uint8_t room[2])
{
	struct span held = { room, percent->len };
	room[0] = '%';
	room[1] = percent->digit;
	percent->len = 0;
	return held;
}

static bool percent_accepts(const struct percent *percent, uint8_t c)
{
	return percent->len ? text_hex(c) >= 0 : c == '%';
}

/* Takes a byte that percent_accepts(). Returns the decoded one when the escape is complete. */
static int percent_take(struct percent *percent, uint8_t c)
{
	if (++percent->len < ESCAPE_LEN) {
		percent->digit = c;
		return NOT_DECODED;
	}
	percent->len = 0;
	return text_hex(percent->digit) * 16 + text_hex(c);
}

static void second_pass(struct unescaper *unescaper, uint8_t c, struct builder *out)
{
	uint8_t room[2];
	if (!percent_accepts(&unescaper->second, c))
		builder_add(out, percent_abandon(&unescaper->second, room));
	int decoded = percent_accepts(&unescaper->second, c) ? percent_take(&unescaper->second, c) : c;
	if (decoded != NOT_DECODED)
		builder_put(out, (uint8_t)decoded);
}

static void abandon_utf8(struct unescaper *unescaper, struct builder *out)
{
	for (unsigned i = 0; i < unescaper->utf8_len; i++)
		second_pass(unescaper, unescaper->utf8[i], out);
	unescaper->utf8_len = 0;
}

/* Two or three escaped bytes of UTF-8 become one; a character past Latin-1 becomes 0xff. */
static void utf8_pass(struct unescaper *unescaper, uint8_t c, bool was_escaped, struct builder *out)
{
	if (was_escaped && unescaper->utf8_len && is_utf8_tail(c)) {
		unsigned tails = utf8_tails(unescaper->utf8[0]);
		uint8_t bytes[] = { unescaper->utf8[0], unescaper->utf8[1], c };
		if (unescaper->utf8_len < tails) {
			unescaper->utf8[unescaper->utf8_len++] = c;
			return;
		}
		bytes[tails] = c;
		unescaper->utf8_len = 0;
		second_pass(unescaper, (uint8_t)min_u64(utf8_code(bytes, tails), UINT8_MAX), out);
		return;
	}
	abandon_utf8(unescaper, out);
	if (was_escaped && c >= UTF8_LEAD_2 && c < UTF8_LEAD_4)
		unescaper->utf8[unescaper->utf8_len++] = c;
	else
		second_pass(unescaper, c, out);
}

static void abandon_first(struct unescaper *unescaper, struct builder *out)
{
	uint8_t room[2];
	struct span held = percent_abandon(&unescaper->first, room);
	for (size_t i = 0; i < held.len; i++)
		utf8_pass(unescaper, held.data[i], false, out);
}

void unescaper_write(struct unescaper *unescaper, struct span bytes, struct builder *out)
{
	while (bytes.len) {
		if (unescaper_is_idle(unescaper) && *bytes.data != '%') {
			builder_add(out, text_take(&bytes, text_find(bytes, '%')));
			continue;
		}
		uint8_t c = *span_take(&bytes, 1);
		bool is_doubled = c == '%' && unescaper->first.len == 1; /* "%%" stands for "%" */
		if (!percent_accepts(&unescaper->first, c))
			abandon_first(unescaper, out);
		if (is_doubled)
			continue;
		bool is_escaped = percent_accepts(&unescaper->first, c);
		int decoded = is_escaped ? percent_take(&unescaper->first, c) : c;
		if (decoded != NOT_DECODED)
			utf8_pass(unescaper, (uint8_t)decoded, is_escaped, out);
	}
}

void unescaper_flush(struct unescaper *unescaper, struct builder *out)
{
	uint8_t room[2];
	abandon_first(unescaper, out);
	abandon_utf8(unescaper, out);
	builder_add(out, percent_abandon(&unescaper->second, room));
}

static void unescape_whole(struct span text, struct builder *out)
{
	struct unescaper unescaper = { 0 };
	unescaper_write(&unescaper, text, out);
	unescaper_flush(&unescaper, out);
}

bool uri_snort_unescape(struct parse *parse, struct span text, struct span *value)
{
	struct builder out;
	*value = text;
	if (!text_has(text, '%'))
		return true;
	if (!builder_start(parse, text.len, &out))
		return false;
	unescape_whole(text, &out);
	*value = builder_span(&out);
	return true;
}

bool uri_snort(struct parse *parse, struct span path, struct span rest, struct span *value)
{
	struct builder out;
	*value = (struct span){ path.len ? path.data : rest.data, path.len + rest.len };
	if (is_plain_path(path) && !text_has(rest, '%') && !text_has(rest, '+') && !text_has(rest, '\\'))
		return true;
	if (!builder_start(parse, value->len, &out))
		return false;
	unescape_whole(path, &out);
	replace_all(&out, '\\', '/');
	simplify(&out, span_starts(path, SPAN("/")));
	unescape_whole(rest, &out);
	replace_all(&out, '\\', '/');
	replace_all(&out, '+', ' ');
	*value = builder_span(&out);
	return true;
}
