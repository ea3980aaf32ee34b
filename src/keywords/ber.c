/* Options that read ASN.1 in its basic encoding (X.690). */
#include "keywords/builder.h"

enum { BER_LONG_TAG = 0x1f, BER_MORE = 0x80, MAX_BER_TAG_BYTES = 5, MAX_BER_LENGTH_BYTES = 4 };
enum {
	BER_CONSTRUCTED = 0x20,
	BER_BIT_STRING = 3,
	BER_REAL = 9,
	REAL_NOT_DECIMAL = 0xc0,
	MAX_DECIMAL_REAL = 256
};

struct ber {
	uint8_t type;
	bool enters, optional;
};

struct asn1 {
	int64_t offset, max_len;
	bool relative, checks_bit_strings, checks_reals;
};

/* Takes an element's tag and length; false if they are cut short. A length too large to be true becomes
 * UNBOUNDED. */
static bool ber_header_take(struct span *bytes, int64_t *len)
{
	const uint8_t *byte = span_take(bytes, 1);
	if (byte && (*byte & BER_LONG_TAG) == BER_LONG_TAG)
		for (int i = 0; i < MAX_BER_TAG_BYTES && (byte = span_take(bytes, 1)) && *byte & BER_MORE;)
			i++;
	if (!byte || !(byte = span_take(bytes, 1)))
		return false;
	size_t len_bytes = *byte & BER_MORE ? *byte & ~BER_MORE : 0;
	*len = *byte & BER_MORE ? 0 : *byte;
	if (!(byte = span_take(bytes, len_bytes)))
		return false;
	for (size_t i = 0; i < len_bytes; i++)
		*len = *len >> (8 * MAX_BER_LENGTH_BYTES) ? UNBOUNDED : *len << 8 | byte[i];
	return true;
}

static bool ber_test(const void *data, struct run *run)
{
	const struct ber *ber = data;
	if (run->at < run_start(run))
		return false;
	struct span bytes = run_bytes(run, run->at, run_end(run));
	int64_t len;
	if (bytes.len && bytes.data[0] != ber->type)
		return ber->optional;
	if (!ber_header_take(&bytes, &len) || (!ber->enters && len > (int64_t)bytes.len))
		return run_starved(run);
	run->at = run_end(run) - (int64_t)bytes.len + (ber->enters ? 0 : len);
	return true;
}

static bool ber_parse(struct builder *builder, char *value)
{
	struct ber *ber = BUILDER_NEW(builder, struct ber);
	int64_t type;
	if (!syntax_number(syntax_next(&value, ","), 0, UINT8_MAX, &type, builder->error))
		return false;
	*ber = (struct ber){ type, syntax_is("ber_data", builder->keyword->names), value };
	if (value && (ber->enters || !syntax_is(syntax_trim(value), "optional")))
		return REFUSE(builder, "unknown word `%.40s`", value);
	return builder_option(builder, ber_test, ber, OPTION_RELATIVE | OPTION_MOVES);
}

/* `content` is as much of the element as has come, and perhaps more. */
static bool is_faulty(const struct asn1 *asn1, uint8_t tag, int64_t len, struct span content)
{
	if (len > asn1->max_len)
		return true;
	if (!len || !content.len)
		return false;
	/* A bit string begins with the count of its unused bits. */
	if (tag == BER_BIT_STRING)
		return asn1->checks_bit_strings && content.data[0] > 8 * min_i64(len - 1, UINT8_MAX);
	return tag == BER_REAL && asn1->checks_reals && !(content.data[0] & REAL_NOT_DECIMAL) &&
	       len > MAX_DECIMAL_REAL;
}

/* Visits one element and all that it holds. They lie in that order, so no stack is needed. */
static bool asn1_test(const void *data, struct run *run)
{
	enum { ELEMENT_WORK = 8 };
	const struct asn1 *asn1 = data;
	int64_t at = (asn1->relative ? run->at : 0) + asn1->offset, end = -1;

	while (at >= run_start(run) && (end < 0 || at < end) && (run->budget -= ELEMENT_WORK) >= 0) {
		if (at >= run_end(run))
			return run_starved(run);

		struct span bytes = run_bytes(run, at, run_end(run));
		const uint8_t tag = bytes.data[0];
		int64_t len;

		if (!ber_header_take(&bytes, &len))
			return run_starved(run);
		if (is_faulty(asn1, tag, len, bytes))
			return true;
		if (len && !bytes.len)
			return run_starved(run);
		at = run_end(run) - (int64_t)bytes.len;
		end = end < 0 ? at + len : end;
		at += tag & BER_CONSTRUCTED ? 0 : len;
	}
	return false;
}

static bool asn1_parse(struct builder *builder, char *value)
{
	struct asn1 *asn1 = BUILDER_NEW(builder, struct asn1);

	asn1->max_len = INT64_MAX;
	for (const char *word; (word = syntax_next(&value, "," BLANKS));) {
		asn1->checks_bit_strings |= syntax_is(word, "bitstring_overflow");
		asn1->checks_reals |= syntax_is(word, "double_overflow");
		asn1->relative |= syntax_is(word, "relative_offset");
		if (syntax_is(word, "bitstring_overflow double_overflow print"))
			continue;
		if (!syntax_is(word, "oversize_length absolute_offset relative_offset"))
			return REFUSE(builder, "unknown word `%.40s`", word);
		if (!syntax_number(syntax_next(&value, "," BLANKS),
				   syntax_is(word, "relative_offset") ? -UINT16_MAX : 0, UINT32_MAX,
				   syntax_is(word, "oversize_length") ? &asn1->max_len : &asn1->offset,
				   builder->error))
			return false;
	}
	return builder_follower(builder, asn1_test, asn1,
				asn1->relative ? OPTION_RELATIVE : OPTION_FROM_START);
}

const struct keyword ber_keywords[] = {
	{ "asn1", IN_ALL, TAKES_VALUE, asn1_parse,
	  "an element has `oversize_length`, `bitstring_overflow` or `double_overflow`" },
	{ "ber_data", IN_SNORT3, TAKES_VALUE, ber_parse, "move into a BER element of this type" },
	{ "ber_skip", IN_SNORT3, TAKES_VALUE, ber_parse, "move past one" },
	{ 0 },
};
