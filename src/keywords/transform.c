/* Suricata's transforms. Each can work in place, so one scratch buffer serves a whole list of them. */
#include "keywords/transform.h"

/* OpenSSL's newer digest calls allocate, which the packet path may not. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <isa-l/igzip_lib.h>
#include <libpsl.h>
#include <openssl/md5.h>
#include <openssl/sha.h>
#include <stdio.h>

#include "keywords/regex/regex.h"

enum { MAX_KEY_BYTES = 4096, MAX_TRANSFORMS = 16, MAX_NAME_BYTES = 255 };
enum { DEFAULT_INFLATED_BYTES = 1024, MAX_INFLATED_BYTES = 1024 * 1024 };

static struct span dot_prefix(const struct transform_job *job)
{
	memmove(job->out + 1, job->in.data, job->in.len);
	job->out[0] = '.';
	return (struct span){ job->out, job->in.len + 1 };
}

static struct span url_decode(const struct transform_job *job)
{
	const uint8_t *in = job->in.data;
	size_t len = 0;
	for (size_t i = 0; i < job->in.len; i++) {
		uint8_t c = in[i] == '+' ? ' ' : in[i];
		if (c == '%' && i + 2 < job->in.len && hex_value(in[i + 1]) >= 0 &&
		    hex_value(in[i + 2]) >= 0) {
			c = hex_value(in[i + 1]) * 16 + hex_value(in[i + 2]);
			i += 2;
		}
		job->out[len++] = c;
	}
	return (struct span){ job->out, len };
}

static struct span blanks_squeeze(const struct transform_job *job, bool keeps_first)
{
	size_t len = 0;
	for (size_t i = 0; i < job->in.len; i++)
		if (!is_blank(job->in.data[i]) || (keeps_first && (!len || !is_blank(job->out[len - 1]))))
			job->out[len++] = job->in.data[i];
	return (struct span){ job->out, len };
}

static struct span strip_whitespace(const struct transform_job *job)
{
	return blanks_squeeze(job, false);
}

static struct span compress_whitespace(const struct transform_job *job)
{
	return blanks_squeeze(job, true);
}

static struct span to_lowercase(const struct transform_job *job)
{
	for (size_t i = 0; i < job->in.len; i++)
		job->out[i] = ascii_lower(job->in.data[i]);
	return (struct span){ job->out, job->in.len };
}

static struct span to_uppercase(const struct transform_job *job)
{
	for (size_t i = 0; i < job->in.len; i++) {
		uint8_t c = job->in.data[i];
		job->out[i] = c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c;
	}
	return (struct span){ job->out, job->in.len };
}

static struct span to_md5(const struct transform_job *job)
{
	MD5_CTX context;
	MD5_Init(&context);
	MD5_Update(&context, job->in.data, job->in.len);
	MD5_Final(job->out, &context);
	return (struct span){ job->out, MD5_DIGEST_LENGTH };
}

static struct span to_sha1(const struct transform_job *job)
{
	SHA_CTX context;
	SHA1_Init(&context);
	SHA1_Update(&context, job->in.data, job->in.len);
	SHA1_Final(job->out, &context);
	return (struct span){ job->out, SHA_DIGEST_LENGTH };
}

static struct span to_sha256(const struct transform_job *job)
{
	SHA256_CTX context;
	SHA256_Init(&context);
	SHA256_Update(&context, job->in.data, job->in.len);
	SHA256_Final(job->out, &context);
	return (struct span){ job->out, SHA256_DIGEST_LENGTH };
}

static struct span xor_with_key(const struct transform_job *job)
{
	const struct span key = *(const struct span *)job->transform->data;
	for (size_t i = 0; i < job->in.len; i++)
		job->out[i] = job->in.data[i] ^ key.data[i % key.len];
	return (struct span){ job->out, job->in.len };
}

/* A buffer that the pattern does not match stays as it is. */
static struct span regex_capture(const struct transform_job *job)
{
	struct regex_search search = { job->in };
	enum regex_result result = regex_search(job->transform->data, job->worker->regex, &search);
	int64_t budget = job->worker->budget;
	if (result == REGEX_LIMIT)
		result = regex_search_linear(job->transform->data, job->worker->regex, &search, &budget);
	if (result == REGEX_LIMIT) {
		COUNT(job->worker->counters, match_work_limit);
		job->worker->is_transform_undecided = true;
	}
	return result == REGEX_MATCH && search.group.data ? search.group : job->in;
}

static struct span header_lowercase(const struct transform_job *job)
{
	bool in_name = true;
	for (size_t i = 0; i < job->in.len; i++) {
		uint8_t c = job->in.data[i];
		job->out[i] = in_name ? ascii_lower(c) : c;
		in_name = c == '\n' || (in_name && c != ':');
	}
	return (struct span){ job->out, job->in.len };
}

static struct span strip_pseudo_headers(const struct transform_job *job)
{
	bool at_line_start = true, is_pseudo = false;
	size_t len = 0;
	for (size_t i = 0; i < job->in.len; i++) {
		uint8_t c = job->in.data[i];
		is_pseudo = at_line_start ? c == ':' : is_pseudo;
		at_line_start = c == '\n';
		if (!is_pseudo)
			job->out[len++] = c;
	}
	return (struct span){ job->out, len };
}

/* The end of a name that `find` picks by the Public Suffix List. A name without one stays as it is. */
static struct span name_suffix(struct span name, const char *(*find)(const psl_ctx_t *list, const char *name))
{
	char text[MAX_NAME_BYTES + 1];
	const size_t end = name.len - (name.data[name.len - 1] == '.'), len = min_u64(end, MAX_NAME_BYTES);

	for (size_t i = 0; i < len; i++) {
		const uint8_t c = name.data[end - len + i];

		text[i] = (char)(c ? ascii_lower(c) : '?');
	}
	text[len] = '\0';

	const char *suffix = find(psl_builtin(), text + strspn(text, "."));

	if (suffix)
		span_take(&name, end - strlen(suffix));
	return name;
}

static struct span domain(const struct transform_job *job)
{
	return name_suffix(job->in, psl_registrable_domain);
}

static struct span top_level_domain(const struct transform_job *job)
{
	return name_suffix(job->in, psl_unregistrable_domain);
}

/* Gives what comes out before any fault. If nothing does, the buffer stays as it is. */
static struct span inflate_whole(const struct transform_job *job)
{
	struct inflate_state *state = job->worker->inflater;

	isal_inflate_init(state);
	state->crc_flag = *(const uint32_t *)job->transform->data;
	state->next_in = (uint8_t *)job->in.data;
	state->avail_in = job->in.len;
	state->next_out = job->spare;
	state->avail_out = job->transform->max_len;
	isal_inflate(state);

	const size_t len = job->transform->max_len - state->avail_out;

	return len ? (struct span){ memcpy(job->out, job->spare, len), len } : job->in;
}

static size_t longest_result(const struct buffer *buffer)
{
	size_t len = 0;

	for (const struct transform *each = buffer->transforms; each && each->apply; each++)
		len = max_u64(len, each->max_len);
	return len;
}

size_t transform_room(const struct buffer *buffer, size_t len)
{
	const size_t spare = longest_result(buffer);

	return buffer->transforms
		       ? max_u64(max_u64(len, spare), SHA256_DIGEST_LENGTH) + MAX_TRANSFORMS + spare
		       : 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is written through the job
struct span transform_apply(const struct buffer *buffer, struct match_worker *worker, struct span bytes,
			    uint8_t *scratch)
{
	struct transform_job job = { buffer->transforms, worker, bytes, scratch,
				     scratch + transform_room(buffer, bytes.len) - longest_result(buffer) };
	worker->is_transform_undecided = false;
	for (; job.transform && job.transform->apply && job.in.len; job.transform++)
		job.in = job.transform->apply(&job);
	return job.in;
}

bool transform_ran_out(const struct match_worker *worker)
{
	return worker->is_transform_undecided;
}

bool transform_add(struct builder *builder, struct transform transform, const char *value)
{
	struct source model = *builder->selected;
	struct transform transforms[MAX_TRANSFORMS + 1] = { 0 };
	size_t count = 0;
	char key[MAX_KEY_BYTES];
	if (model.buffer.source != SOURCE_FIELD ||
	    (builder->decoding_count && builder->chain == (int)builder->decoding_chain))
		return REFUSE(builder, "it must follow the sticky keyword of a protocol's buffer");
	for (; model.buffer.transforms && model.buffer.transforms[count].apply; count++)
		transforms[count] = model.buffer.transforms[count];
	if (count == MAX_TRANSFORMS || snprintf(key, sizeof key, "%s;%s:%s", model.key,
						builder->keyword->names, value) >= (int)sizeof key)
		return REFUSE(builder, "the buffer's transforms are too many or too long");
	transforms[count++] = transform;
	model.buffer.transforms = POOL_COPY(builder->pool, transforms, count + 1);
	model.key = key;
	builder_select(builder, builder_source(builder, &model));
	return true;
}

static bool plain_parse(struct builder *builder, char *value)
{
	return transform_add(builder, *(const struct transform *)builder->keyword->data, value);
}

static bool xor_parse(struct builder *builder, char *value)
{
	const char *digits = syntax_unquote(value);
	size_t len = strlen(digits) / 2;
	uint8_t *key = pool_alloc(builder->pool, len);
	if (!len || strspn(digits, "0123456789abcdefABCDEF") != 2 * len || digits[2 * len])
		return REFUSE(builder, "the key must be pairs of hexadecimal digits");
	for (size_t i = 0; i < len; i++)
		key[i] = hex_value(digits[2 * i]) * 16 + hex_value(digits[2 * i + 1]);
	return transform_add(
		builder,
		(struct transform){ xor_with_key, POOL_COPY(builder->pool, (&(struct span){ key, len }), 1) },
		digits);
}

static bool regex_parse(struct builder *builder, char *value)
{
	const char *pattern = syntax_unquote(value);
	struct regex *regex = regex_intern(builder->shared, pattern, 0, builder->error);
	if (!regex || !regex_prepare(regex, REGEX_WHOLE, builder->error))
		return false;
	if (regex_group_count(regex) != 1)
		return REFUSE(builder, "the pattern must have one capturing group");
	return transform_add(builder, (struct transform){ regex_capture, regex }, pattern);
}

static bool inflate_parse(struct builder *builder, char *value)
{
	const char *size = syntax_argument(value);
	int64_t max_len = DEFAULT_INFLATED_BYTES;

	if (*value && !syntax_is(value, "max-size"))
		return REFUSE(builder, "it takes only `max-size`");
	if (*value && !syntax_number(size, 1, MAX_INFLATED_BYTES, &max_len, builder->error))
		return false;
	return transform_add(builder, (struct transform){ inflate_whole, builder->keyword->data, max_len },
			     size);
}

#define PLAIN(name, apply, help)                                                                             \
	{                                                                                                    \
		name, IN_SURICATA, TAKES_NOTHING, plain_parse, help, &(const struct transform)               \
		{                                                                                            \
			apply                                                                                \
		}                                                                                            \
	}

const struct keyword transform_keywords[] = {
	PLAIN("dotprefix", dot_prefix, "put a dot in front"),
	PLAIN("domain", domain, "a name's registered domain, by the Public Suffix List: `bbc.co.uk`"),
	PLAIN("tld", top_level_domain, "a name's public suffix: `co.uk`"),
	PLAIN("url_decode", url_decode, "decode `%41` and `+`"),
	PLAIN("strip_whitespace", strip_whitespace, "remove white space"),
	PLAIN("compress_whitespace", compress_whitespace, "keep the first byte of each run of it"),
	PLAIN("to_lowercase", to_lowercase, "make letters small"),
	PLAIN("to_uppercase", to_uppercase, "make them capitals"),
	PLAIN("to_md5", to_md5, "its MD5 digest"),
	PLAIN("to_sha1", to_sha1, "its SHA-1 digest"),
	PLAIN("to_sha256", to_sha256, "its SHA-256 digest"),
	PLAIN("header_lowercase", header_lowercase, "make the names of headers small"),
	PLAIN("strip_pseudo_headers", strip_pseudo_headers, "remove HTTP/2's lines that begin with a colon"),
	{ "xor", IN_SURICATA, TAKES_VALUE, xor_parse, "combine with a repeating key" },
	{ "gunzip", IN_SURICATA, TAKES_EITHER, inflate_parse,
	  "decompress gzip, up to 1,024 bytes or `max-size`", &(const uint32_t){ ISAL_GZIP } },
	{ "zlib_deflate", IN_SURICATA, TAKES_EITHER, inflate_parse,
	  "decompress zlib, up to 1,024 bytes or `max-size`", &(const uint32_t){ ISAL_ZLIB } },
	{ "pcrexform", IN_SURICATA, TAKES_VALUE, regex_parse, "keep what a pattern's group captures" },
	{ 0 },
};
