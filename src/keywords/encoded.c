/* Options that see through an encoding: base64 (RFC 4648) and BER (X.690). */
#include "keywords/builder.h"

enum { BER_LONG_TAG = 0x1f, BER_MORE = 0x80, MAX_BER_TAG_BYTES = 5, MAX_BER_LENGTH_BYTES = 4 };

struct base64 {
	int64_t bytes, offset;
	unsigned slot;
	bool relative;
	bool skips_junk; /* as Snort does; Suricata stops there */
};

struct ber {
	uint8_t type;
	bool enters, optional;
};

static int sextet_of(uint8_t c)
{
	if (c >= 'A' && c <= 'Z')
		return c - 'A';
	if (c >= 'a' && c <= 'z')
		return c - 'a' + 26;
	if (c >= '0' && c <= '9')
		return c - '0' + 52;
	return c == '+' ? 62 : c == '/' ? 63 : -1;
}

/* Snort reads a header's value: on over folded lines, but not into the next header. */
static bool ends_text(const struct base64 *base64, struct span text, size_t at)
{
	if (!base64->skips_junk || text.data[at] == '=')
		return true;
	return text.data[at] == '\n' && at + 1 < text.len && text.data[at + 1] != ' ' &&
	       text.data[at + 1] != '\t';
}

/* No library decoder stops and skips as the engines do. Returns the bytes read. */
static size_t base64_read(const struct base64 *base64, struct span text, uint8_t *out, size_t *len)
{
	unsigned bits = 0, bit_count = 0;
	size_t at = 0;
	for (*len = 0; at < text.len && *len < MAX_DECODED_BYTES; at++) {
		int sextet = sextet_of(text.data[at]);
		if (sextet < 0 && ends_text(base64, text, at))
			break;
		if (sextet < 0)
			continue;
		bits = bits << 6 | sextet;
		if ((bit_count += 6) >= 8) {
			bit_count -= 8;
			out[(*len)++] = bits >> bit_count;
		}
	}
	/* Snort takes a short last group only if it is padded. */
	if (base64->skips_junk && (at == text.len || text.data[at] != '='))
		*len -= *len % 3;
	return at;
}

static bool decode_test(const void *data, struct run *run)
{
	const struct base64 *base64 = data;
	int64_t from = (base64->relative ? run->at : 0) + base64->offset;
	int64_t wanted = base64->bytes ? from + base64->bytes : UNBOUNDED;
	if (from < run_start(run))
		return false;
	if (from >= run_end(run))
		return run_starved(run);
	struct view *decoded = &run->decoded[base64->slot];
	uint8_t *out = run->match->worker->decoded[base64->slot];
	*decoded = (struct view){ { out } };
	int64_t used = (int64_t)base64_read(base64, run_bytes(run, from, min_i64(wanted, run_end(run))), out,
					    &decoded->bytes.len);
	run->budget -= 4 * used;
	if (from + used == run_end(run) && wanted > run_end(run)) {
		decoded->end = run->view->end;
		run_starved(run);
	}
	return decoded->bytes.len;
}

static bool decode_parse(struct builder *builder, char *value)
{
	struct base64 *base64 = BUILDER_NEW(builder, struct base64);
	for (char *word; (word = syntax_next(&value, ","));) {
		const char *argument = syntax_argument(word);
		if (syntax_is(word, "relative") && *argument)
			return REFUSE(builder, "a comma is missing before `%.40s`", argument);
		if (syntax_is(word, "relative"))
			base64->relative = true;
		else if (!syntax_is(word, "bytes offset"))
			return REFUSE(builder, "unknown word `%.40s`", word);
		else if (!syntax_number(argument, 0, INT32_MAX,
					syntax_is(word, "bytes") ? &base64->bytes : &base64->offset,
					builder->error))
			return false;
	}
	if (builder->decoding_count == MAX_DECODINGS)
		return REFUSE(builder, "the rule has more than %d", MAX_DECODINGS);
	base64->skips_junk = builder->rule->dialect != DIALECT_SURICATA;
	base64->slot = builder->decoding_count;
	unsigned traits = OPTION_DEFINES | (base64->relative ? OPTION_RELATIVE : OPTION_FROM_START);
	builder->decoding_chain = builder_follower(builder, decode_test, base64, traits)->chain;
	builder->decoding_count++;
	return true;
}

static bool data_test(const void *slot, struct run *run)
{
	run->view = &run->decoded[*(const unsigned *)slot];
	run->at = 0;
	return true;
}

/* The options on decoded bytes extend the chain that decoded them, so that it can try other places. */
static bool data_parse(struct builder *builder, char *value)
{
	if (!builder->decoding_count)
		return REFUSE(builder, "no base64_decode comes before it");
	unsigned *slot = BUILDER_NEW(builder, unsigned);
	*slot = builder->decoding_count - 1;
	builder_select(builder, builder->chains[builder->decoding_chain].source);
	builder->chain = (int)builder->decoding_chain;
	return builder_option(builder, data_test, slot, OPTION_MOVES | OPTION_LEAVES);
}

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

const struct keyword decode_keywords[] = {
	{ "base64_decode", IN_ALL, TAKES_EITHER, decode_parse, "decode up to 64 KiB" },
	{ "base64_data", IN_ALL, TAKES_NOTHING, data_parse, "select what was decoded" },
	{ "ber_data", IN_SNORT3, TAKES_VALUE, ber_parse, "move into a BER element of this type" },
	{ "ber_skip", IN_SNORT3, TAKES_VALUE, ber_parse, "move past one" },
	{ 0 },
};
