/*
 * ISA-L gets the bare deflate data. The wrappers are read here, because senders mislabel them and because
 * their checksums must not be checked: a browser uses the bytes whether or not the sum is right.
 */
#include "protocol/inflate.h"

#include <isa-l/igzip_lib.h>

#include "protocol/text.h"
#include "protocol/worker.h"
#include "weir/pages.h"

enum { OUTPUT_PIECE = 32 * 1024, BOMB_GRACE = 1024 * 1024, WORTH_WARMING = 1024 };

/* RFC 1952 2.3 and RFC 1950 2.2 */
enum { MAGIC_LEN = 2, GZIP_MAGIC = 0x1f8b, GZIP_AFTER_FLAGS = 6, GZIP_TRAILER = 8, ZLIB_TRAILER = 4 };
enum { GZIP_HEADER_CRC = 2, GZIP_EXTRA = 4, GZIP_NAME = 8, GZIP_COMMENT = 16 };
enum { ZLIB_METHOD_MASK = 0x8f20, ZLIB_METHOD = 0x0800, ZLIB_CHECK = 31 };

enum step { AT_MAGIC, AT_FLAGS, AT_OPTIONS, AT_EXTRA_HIGH, IN_DEFLATE, UNCHANGED };

union inflater {
	struct inflate_state state;
	union inflater *next_free;
};

struct layer {
	union inflater *inflater;
	uint32_t skip;
	uint8_t step, coding;
	uint8_t gzip_flags; /* the optional parts still to come */
	uint8_t trailer_len;
	uint8_t held; /* the first byte of a pair */
	bool holding;
	bool ended; /* a whole member has been read */
};

struct inflation {
	inflation_sink_fn *sink;
	void *user;
	uint64_t bytes_in, bytes_out;
	unsigned count, faults;
	struct layer layers[INFLATE_LAYERS_MOST]; /* the outermost first */
};

void inflater_pool_init(struct inflater_pool *pool, size_t size)
{
	*pool = (struct inflater_pool){ .all = pages_zalloc(size, sizeof *pool->all), .size = size };
}

void inflater_pool_fini(struct inflater_pool *pool)
{
	pages_release(pool->all, pool->size * sizeof *pool->all);
}

/* The last one freed is the first reused: it is in the cache, and pages never needed are never touched. */
static union inflater *pool_take(struct inflater_pool *pool)
{
	union inflater *inflater = pool->free;
	if (inflater)
		pool->free = inflater->next_free;
	else if (pool->touched < pool->size)
		inflater = &pool->all[pool->touched++];
	return inflater;
}

static void leave_deflate(struct parse *parse, struct layer *layer, enum step next)
{
	struct inflater_pool *pool = &parse->worker->inflaters;
	layer->step = next;
	if (!layer->inflater)
		return;
	layer->inflater->next_free = pool->free;
	pool->free = layer->inflater;
	layer->inflater = NULL;
}

static void enter_deflate(struct parse *parse, struct layer *layer)
{
	layer->inflater = pool_take(&parse->worker->inflaters);
	layer->step = layer->inflater ? IN_DEFLATE : UNCHANGED;
	if (layer->inflater) {
		isal_inflate_init(&layer->inflater->state);
		return;
	}
	parse_meet_limit(parse, LIMIT_http_inflaters);
}

static void note_corrupt(struct parse *parse, struct inflation *inflation, struct layer *layer)
{
	leave_deflate(parse, layer, UNCHANGED);
	inflation->faults |= INFLATE_CORRUPT;
	COUNT(parse->counters, inflate_corrupt);
}

/* Every layer's output counts, since a bomb may expand to much that the next layer reads as nothing. */
static void charge(struct parse *parse, struct inflation *inflation, size_t len)
{
	inflation->bytes_out += len;
	counter_add(parse->counters, COUNTER_inflate_bytes, len);
	bool is_too_large = inflation->bytes_out > BOMB_GRACE &&
			    inflation->bytes_out > inflation->bytes_in * parse->settings->http_inflate_ratio;
	if (is_too_large || (len == OUTPUT_PIECE && !parse_may_go_on(parse))) {
		inflation->faults |= INFLATE_BOMB;
		COUNT(parse->counters, inflate_bomb);
	}
}

static void write_layer(struct parse *parse, struct inflation *inflation, unsigned depth, struct span bytes);

/* Other flows have been through the cache since, and inflating would meet each of its misses in turn. */
static void warm_up(const struct inflate_state *state)
{
	size_t history = min_u64(state->tmp_out_valid, ISAL_DEF_HIST_SIZE);
	touch_all(&state->lit_huff_code, sizeof state->lit_huff_code.short_code_lookup);
	touch_all(&state->dist_huff_code, sizeof state->dist_huff_code);
	touch_all(state->tmp_out_buffer + state->tmp_out_valid - history, history);
}

static void read_deflate(struct parse *parse, struct inflation *inflation, unsigned depth, struct span *bytes)
{
	struct layer *layer = &inflation->layers[depth];
	struct inflate_state *state = &layer->inflater->state;
	uint8_t output[OUTPUT_PIECE];
	int status;

	if (state->total_out && bytes->len >= WORTH_WARMING)
		warm_up(state);
	state->next_in = (uint8_t *)bytes->data;
	state->avail_in = (uint32_t)bytes->len;
	do {
		state->next_out = output;
		state->avail_out = sizeof output;
		status = isal_inflate(state);
		size_t len = sizeof output - state->avail_out;
		write_layer(parse, inflation, depth + 1, (struct span){ output, len });
		if (!(inflation->faults & INFLATE_BOMB))
			charge(parse, inflation, len);
	} while (status == ISAL_DECOMP_OK && !state->avail_out && state->block_state != ISAL_BLOCK_FINISH &&
		 !(inflation->faults & INFLATE_BOMB));

	if (status != ISAL_DECOMP_OK) {
		note_corrupt(parse, inflation, layer);
		return;
	}
	span_take(bytes, bytes->len - state->avail_in);
	if (state->block_state == ISAL_BLOCK_FINISH) {
		unsigned read_ahead = (unsigned)state->read_in_length / 8;
		layer->skip = layer->trailer_len - min_u64(read_ahead, layer->trailer_len);
		layer->ended = true;
		leave_deflate(parse, layer, AT_MAGIC);
	}
}

/* Returns whether the two bytes were a wrapper's, and so are no part of the data. */
static bool choose_wrapper(struct parse *parse, struct inflation *inflation, struct layer *layer,
			   unsigned magic)
{
	if (magic == GZIP_MAGIC) {
		layer->trailer_len = GZIP_TRAILER;
		layer->skip = 1; /* the method */
		layer->step = AT_FLAGS;
		return true;
	}
	if (layer->ended) {
		layer->step = UNCHANGED;
		return false;
	}
	bool is_zlib = (magic & ZLIB_METHOD_MASK) == ZLIB_METHOD && magic % ZLIB_CHECK == 0;
	layer->trailer_len = is_zlib ? ZLIB_TRAILER : 0;
	if (is_zlib || layer->coding == CODING_DEFLATE)
		enter_deflate(parse, layer);
	else
		note_corrupt(parse, inflation, layer);
	return is_zlib;
}

static void read_magic(struct parse *parse, struct inflation *inflation, unsigned depth, struct span *bytes)
{
	struct layer *layer = &inflation->layers[depth];
	if (layer->holding) {
		uint8_t first = layer->held;
		layer->holding = false;
		if (choose_wrapper(parse, inflation, layer, first << 8 | *bytes->data))
			span_take(bytes, 1);
		else
			write_layer(parse, inflation, depth, (struct span){ &first, 1 });
	} else if (bytes->len < MAGIC_LEN) {
		layer->held = *span_take(bytes, 1);
		layer->holding = true;
	} else if (choose_wrapper(parse, inflation, layer, load_be16(bytes->data))) {
		span_take(bytes, MAGIC_LEN);
	}
}

static void read_gzip_option(struct parse *parse, struct layer *layer, struct span *bytes)
{
	unsigned string = layer->gzip_flags & GZIP_NAME ? GZIP_NAME : layer->gzip_flags & GZIP_COMMENT;
	if (layer->gzip_flags & GZIP_EXTRA) {
		layer->gzip_flags &= ~GZIP_EXTRA;
		layer->held = *span_take(bytes, 1);
		layer->step = AT_EXTRA_HIGH;
	} else if (string) {
		if (text_ends_with(text_take(bytes, text_find(*bytes, '\0') + 1), '\0'))
			layer->gzip_flags &= ~string;
	} else {
		layer->skip = layer->gzip_flags & GZIP_HEADER_CRC ? sizeof(uint16_t) : 0;
		enter_deflate(parse, layer);
	}
}

static void write_layer(struct parse *parse, struct inflation *inflation, unsigned depth, struct span bytes)
{
	if (depth == inflation->count) {
		if (bytes.len)
			inflation->sink(parse, inflation->user, bytes);
		return;
	}
	struct layer *layer = &inflation->layers[depth];
	while (!(inflation->faults & INFLATE_BOMB)) {
		layer->skip -= text_take(&bytes, layer->skip).len;
		if (!bytes.len)
			return;
		switch (layer->step) {
		case AT_MAGIC:
			read_magic(parse, inflation, depth, &bytes);
			break;
		case AT_FLAGS:
			layer->gzip_flags = *span_take(&bytes, 1);
			layer->skip = GZIP_AFTER_FLAGS;
			layer->step = AT_OPTIONS;
			break;
		case AT_OPTIONS:
			read_gzip_option(parse, layer, &bytes);
			break;
		case AT_EXTRA_HIGH:
			layer->skip = *span_take(&bytes, 1) << 8 | layer->held;
			layer->step = AT_OPTIONS;
			break;
		case IN_DEFLATE:
			read_deflate(parse, inflation, depth, &bytes);
			break;
		default:
			write_layer(parse, inflation, depth + 1, bytes);
			return;
		}
	}
}

struct inflation *inflation_create(struct parse *parse, const enum coding *codings, unsigned count,
				   inflation_sink_fn *sink, void *user)
{
	struct inflation *inflation = parse_zalloc(parse, sizeof *inflation);
	if (!inflation)
		return NULL;
	inflation->sink = sink;
	inflation->user = user;
	inflation->count = count;
	for (unsigned i = 0; i < count; i++)
		inflation->layers[i].coding = codings[count - 1 - i];
	return inflation;
}

unsigned inflation_write(struct parse *parse, struct inflation *inflation, struct span bytes)
{
	unsigned known = inflation->faults;
	inflation->bytes_in += bytes.len;
	write_layer(parse, inflation, 0, bytes);
	if (inflation->faults & INFLATE_BOMB) {
		parse->limit = LIMIT_http_inflate_ratio;
		for (unsigned i = 0; i < inflation->count; i++)
			leave_deflate(parse, &inflation->layers[i], UNCHANGED);
	}
	return inflation->faults & ~known;
}

void inflation_finish(struct parse *parse, struct inflation *inflation)
{
	for (unsigned i = 0; i < inflation->count; i++) {
		struct layer *layer = &inflation->layers[i];
		leave_deflate(parse, layer, UNCHANGED);
		if (layer->holding)
			write_layer(parse, inflation, i + 1, (struct span){ &layer->held, 1 });
	}
	arena_free(parse->arena, inflation);
}
