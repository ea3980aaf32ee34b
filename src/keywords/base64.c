/* Decoding base64 (RFC 4648), as an option and as a transform. */
#include "keywords/builder.h"
#include "keywords/transform.h"

struct base64 {
	int64_t bytes, offset;
	unsigned slot;
	bool relative;
	bool skips_junk; /* as Snort does; Suricata stops there */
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

struct base64_transform {
	int64_t bytes, offset;
	enum { MODE_RFC4648, MODE_RFC2045, MODE_STRICT } mode;
};

/* A buffer of which nothing can be decoded stays as it is. */
static struct span from_base64(const struct transform_job *job)
{
	const struct base64_transform *base64 = job->transform->data;
	struct span text = job->in;
	unsigned bits = 0, bit_count = 0;
	size_t len = 0;

	if (!span_take(&text, base64->offset))
		return job->in;
	text.len = min_u64(text.len, base64->bytes ? (uint64_t)base64->bytes : SIZE_MAX);
	for (size_t at = 0; base64->mode == MODE_STRICT && at < text.len; at++)
		if (sextet_of(text.data[at]) < 0 && text.data[at] != '=')
			return job->in;
	for (size_t at = 0; at < text.len; at++) {
		const int sextet = sextet_of(text.data[at]);

		if (sextet < 0 && base64->mode != MODE_RFC2045)
			break;
		if (text.data[at] == '=')
			bit_count = 0;
		if (sextet < 0)
			continue;
		bits = bits << 6 | sextet;
		if ((bit_count += 6) >= 8) {
			bit_count -= 8;
			job->out[len++] = bits >> bit_count;
		}
	}
	return len ? (struct span){ job->out, len } : job->in;
}

static bool transform_parse(struct builder *builder, char *value)
{
	struct base64_transform *base64 = BUILDER_NEW(builder, struct base64_transform);
	const char *whole = pool_string(builder->pool, value);

	for (char *word; (word = syntax_next(&value, ","));) {
		const char *argument = syntax_argument(word);
		const int mode = syntax_choice(argument, "rfc4648 rfc2045 strict");

		if (syntax_is(word, "mode") && mode >= 0)
			base64->mode = mode;
		else if (!syntax_is(word, "bytes offset"))
			return REFUSE(builder, "it takes bytes, offset, and mode rfc4648, rfc2045 or strict");
		else if (!syntax_number(argument, 0, INT32_MAX,
					syntax_is(word, "bytes") ? &base64->bytes : &base64->offset,
					builder->error))
			return false;
	}
	return transform_add(builder, (struct transform){ from_base64, base64 }, whole);
}

const struct keyword base64_keywords[] = {
	{ "base64_decode", IN_ALL, TAKES_EITHER, decode_parse, "decode up to 64 KiB" },
	{ "base64_data", IN_ALL, TAKES_NOTHING, data_parse, "select what was decoded" },
	{ "from_base64", IN_SURICATA, TAKES_EITHER, transform_parse,
	  "a transform that decodes the buffer, with `bytes`, `offset` and `mode`" },
	{ 0 },
};
