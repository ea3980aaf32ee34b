#include "protocol/http/charset.h"

enum { ANY_CHARACTER = 'c' };

/* How a body may begin. The first that fits decides; without a mark, only if there is no label. */
static const struct opening {
	uint8_t bytes[CHARSET_SNIFF_LEN];
	uint8_t len, width, low_at;
	bool is_mark;
} openings[] = {
	{ { 0xff, 0xfe, 0, 0 }, 4, 4, 0, true },
	{ { 0, 0, 0xfe, 0xff }, 4, 4, 3, true },
	{ { 0xff, 0xfe }, 2, 2, 0, true },
	{ { 0xfe, 0xff }, 2, 2, 1, true },
	{ { ANY_CHARACTER, 0, 0, 0 }, 4, 4, 0 },
	{ { 0, 0, 0, ANY_CHARACTER }, 4, 4, 3 },
	{ { ANY_CHARACTER, 0, ANY_CHARACTER, 0 }, 4, 2, 0 },
	{ { 0, ANY_CHARACTER, 0, ANY_CHARACTER }, 4, 2, 1 },
};

/* The names that browsers know (WHATWG Encoding 4.2), and those of UTF-32. */
static void read_label(struct narrower *narrower, struct span label)
{
	static const char *const little_16[] = { "utf-16",    "utf-16le",	 "ucs-2",	"unicode",
						 "csunicode", "iso-10646-ucs-2", "unicodefeff", NULL };
	static const char *const big_16[] = { "utf-16be", "unicodefffe", NULL };
	static const char *const little_32[] = { "utf-32", "utf-32le", NULL };

	if (text_is_one_of(label, little_16))
		*narrower = (struct narrower){ 2, 0 };
	else if (text_is_one_of(label, big_16))
		*narrower = (struct narrower){ 2, 1 };
	else if (text_is_one_of(label, little_32))
		*narrower = (struct narrower){ 4, 0 };
	else if (span_equal_nocase(label, SPAN("utf-32be")))
		*narrower = (struct narrower){ 4, 3 };
}

/* Rules on other files may speak of their marks and wide characters. */
static bool may_be_text(struct span content_type)
{
	const struct span type = span_take_until(&content_type, ';');
	return !type.len || span_starts_nocase(type, SPAN("text/")) ||
	       text_contains_nocase(type, SPAN("xml")) || text_contains_nocase(type, SPAN("script")) ||
	       text_contains_nocase(type, SPAN("json"));
}

void narrower_init(struct narrower *narrower, struct span content_type)
{
	struct span label;
	if (text_parameter(content_type, SPAN("charset"), &label))
		read_label(narrower, text_trim(label));
	narrower->is_sniffing = narrower->width || may_be_text(content_type);
}

static bool may_begin(const struct narrower *narrower, const struct opening *opening)
{
	for (unsigned i = 0; i < min_u64(narrower->held_len, opening->len); i++)
		if (opening->bytes[i] == ANY_CHARACTER ? !narrower->held[i]
						       : narrower->held[i] != opening->bytes[i])
			return false;
	return opening->is_mark || !narrower->width;
}

void narrower_flush(struct narrower *narrower, struct builder *out)
{
	const struct span held = { narrower->held, narrower->held_len };
	narrower->is_sniffing = false;
	narrower->held_len = 0;
	if (narrower->width)
		narrower_write(narrower, held, out);
	else
		builder_add(out, held);
}

void narrower_sniff(struct narrower *narrower, struct span *bytes, struct builder *out)
{
	const struct span more = text_take(bytes, CHARSET_SNIFF_LEN - narrower->held_len);
	narrower->held_len = (uint8_t)(put_span(narrower->held + narrower->held_len, more) - narrower->held);
	for (const struct opening *opening = openings; opening < openings + COUNT_OF(openings); opening++) {
		if (!may_begin(narrower, opening))
			continue;
		if (narrower->held_len < opening->len)
			return;
		narrower->width = opening->width;
		narrower->low_at = opening->low_at;
		if (opening->is_mark) {
			narrower->held_len -= opening->len;
			memmove(narrower->held, narrower->held + opening->len, narrower->held_len);
		}
		break;
	}
	narrower_flush(narrower, out);
}

void narrower_write(struct narrower *narrower, struct span bytes, struct builder *out)
{
	const unsigned mask = narrower->width - 1U, low_at = narrower->low_at;
	unsigned at = narrower->at;
	for (size_t i = 0; i < bytes.len; i++, at = (at + 1) & mask)
		if (bytes.data[i] || at == low_at)
			builder_put(out, bytes.data[i]);
	narrower->at = (uint8_t)at;
}
