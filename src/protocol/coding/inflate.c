/*
 * A decoder takes from 85 KiB to several MiB. So on a crowded worker a new body keeps its compressed bytes
 * between packets instead, and decodes them afresh each time, for as long as that costs little.
 */
#include "protocol/coding/inflate.h"
#include "protocol/coding/layer.h"
#include "protocol/worker.h"

/* Deflate grows 1,032 times at most, zstd 32 times as much, and Brotli holds 16 MiB of zeros in 13 bytes. */
enum { DEFLATE_GRACE = 1 * MIB, DENSE_GRACE = 64 * MIB, DENSE_RATIO_FACTOR = 32 };
/* What one packet may inflate to beyond `http.inflate-ratio`: a full segment of zstd gives up to 46 MiB. */
enum { PACKET_GRACE = 64 * MIB };

enum { MAX_REPLAY_INPUT = 32 * KIB, MAX_REPLAY_WORK = 1 * MIB, REPLAY_SETUP_WORK = 4 * KIB };
/* A worker is crowded once this share of its memory is in use. */
enum { CROWDED_DIVISOR = 4 };

static const struct codec *const codecs[] = {
	[CODING_GZIP] = &deflate_codec,
	[CODING_DEFLATE] = &deflate_codec,
	[CODING_BROTLI] = &brotli_codec,
	[CODING_ZSTD] = &zstd_codec,
};

struct inflation {
	inflation_sink_fn *sink;
	void *user;
	uint64_t bytes_in, bytes_out;
	uint64_t given, to_skip; /* of the sink's bytes; a replay skips those that it has had */
	struct kept input;	 /* all of it, unless `keeps_decoders` */
	uint32_t replay_work;
	uint8_t count, faults;
	bool is_dense, keeps_decoders, is_replaying;
	struct layer layers[]; /* the outermost first */
};

void *decoder_alloc(void *arena, size_t size)
{
	return arena_alloc_large(arena, size);
}

void decoder_free(void *arena, void *block)
{
	arena_free(arena, block);
}

void layer_free_decoder(struct parse *parse, struct layer *layer)
{
	if (layer->decoder)
		codecs[layer->coding]->destroy(parse, layer->decoder);
	layer->decoder = NULL;
}

void layer_stop(struct parse *parse, struct layer *layer)
{
	layer_free_decoder(parse, layer);
	layer->is_unchanged = true;
}

void layer_fail_corrupt(struct parse *parse, struct layer *layer)
{
	layer_stop(parse, layer);
	layer->inflation->faults |= INFLATE_CORRUPT;
	COUNT(parse->counters, inflate_corrupt);
}

void layer_fail_no_memory(struct parse *parse, struct layer *layer)
{
	layer_stop(parse, layer);
	COUNT(parse->counters, inflate_no_room);
	parse_meet_limit(parse, LIMIT_parser_memory);
}

void layer_fail_undecodable(struct parse *parse, struct layer *layer)
{
	layer_stop(parse, layer);
	layer->inflation->faults |= INFLATE_CORRUPT;
	parse_meet_limit(parse, LIMIT_http_undecodable);
}

static bool is_bomb(const struct parse *parse, const struct inflation *inflation)
{
	uint64_t allowed = inflation->bytes_in * parse->settings->http_inflate_ratio;
	if (inflation->is_dense)
		allowed = max_u64(allowed * DENSE_RATIO_FACTOR, DENSE_GRACE);
	return inflation->bytes_out > max_u64(allowed, DEFLATE_GRACE) || parse->inflated > PACKET_GRACE;
}

/* Every layer's output counts, since a bomb may expand to much that the next layer reads as nothing. */
static void charge(struct parse *parse, struct inflation *inflation, size_t len)
{
	inflation->bytes_out += len;
	parse->inflated += (int64_t)len;
	counter_add(parse->counters, COUNTER_inflate_bytes, len);
	if (is_bomb(parse, inflation) || (len == OUTPUT_PIECE && !parse_may_go_on(parse))) {
		inflation->faults |= INFLATE_BOMB;
		parse_meet_limit(parse, LIMIT_http_inflate_ratio);
	}
}

static void pass_on(struct parse *parse, struct layer *layer, struct span bytes)
{
	struct inflation *inflation = layer->inflation;
	if (layer + 1 < inflation->layers + inflation->count) {
		layer_write(parse, layer + 1, bytes);
		return;
	}
	inflation->to_skip -= text_take(&bytes, inflation->to_skip).len;
	inflation->given += bytes.len;
	if (bytes.len)
		inflation->sink(parse, inflation->user, bytes);
}

bool layer_emit(struct parse *parse, struct layer *layer, struct span bytes)
{
	struct inflation *inflation = layer->inflation;
	pass_on(parse, layer, bytes);
	if (!(inflation->faults & INFLATE_BOMB) && !inflation->is_replaying)
		charge(parse, inflation, bytes.len);
	return !(inflation->faults & INFLATE_BOMB);
}

void layer_write(struct parse *parse, struct layer *layer, struct span bytes)
{
	while (bytes.len && !(layer->inflation->faults & INFLATE_BOMB)) {
		if (layer->is_unchanged)
			pass_on(parse, layer, text_take(&bytes, bytes.len));
		else
			codecs[layer->coding]->read(parse, layer, &bytes);
	}
}

static bool is_crowded(const struct parse *parse)
{
	const uint64_t most = parse->settings->http_inflaters;
	return (most && parse->worker->inflaters >= most) ||
	       arena_used(parse->arena) > arena_size(parse->arena) / CROWDED_DIVISOR;
}

static void keep_decoders(struct parse *parse, struct inflation *inflation)
{
	inflation->keeps_decoders = true;
	parse->worker->inflaters++;
	kept_clear(parse, &inflation->input);
}

struct inflation *inflation_create(struct parse *parse, const enum coding *codings, unsigned count,
				   inflation_sink_fn *sink, void *user)
{
	struct inflation *inflation = parse_zalloc(parse, sizeof *inflation + count * sizeof(struct layer));
	if (!inflation)
		return NULL;
	inflation->sink = sink;
	inflation->user = user;
	inflation->count = (uint8_t)count;
	for (unsigned i = 0; i < count; i++) {
		inflation->layers[i] = (struct layer){ inflation, codings[count - 1 - i] };
		inflation->is_dense |= codings[i] == CODING_BROTLI || codings[i] == CODING_ZSTD;
	}
	if (!is_crowded(parse))
		keep_decoders(parse, inflation);
	return inflation;
}

static void replay(struct parse *parse, struct inflation *inflation)
{
	inflation->to_skip = inflation->given;
	inflation->is_replaying = true;
	layer_write(parse, inflation->layers, kept_span(&inflation->input));
	inflation->is_replaying = false;
}

/* Gives up the decoders if the next packet can afford to bring them back to here. */
static void settle_decoders(struct parse *parse, struct inflation *inflation, struct span bytes)
{
	const uint64_t work =
		inflation->replay_work + REPLAY_SETUP_WORK + inflation->bytes_in + inflation->bytes_out;
	bool may_replay =
		!inflation->faults && work <= MAX_REPLAY_WORK && inflation->bytes_in <= MAX_REPLAY_INPUT;
	for (unsigned i = 0; i < inflation->count; i++)
		may_replay &= !inflation->layers[i].held_len;
	if (!may_replay || !kept_append(parse, &inflation->input, bytes, MAX_REPLAY_INPUT)) {
		keep_decoders(parse, inflation);
		return;
	}
	inflation->replay_work = (uint32_t)work;
	for (struct layer *layer = inflation->layers; layer < inflation->layers + inflation->count; layer++) {
		layer_free_decoder(parse, layer);
		*layer = (struct layer){ inflation, layer->coding };
	}
}

unsigned inflation_write(struct parse *parse, struct inflation *inflation, struct span bytes)
{
	const unsigned known = inflation->faults;
	if (!inflation->keeps_decoders)
		replay(parse, inflation);
	inflation->bytes_in += bytes.len;
	parse->inflated -= (int64_t)(bytes.len * parse->settings->http_inflate_ratio);
	layer_write(parse, inflation->layers, bytes);
	if (!inflation->keeps_decoders)
		settle_decoders(parse, inflation, bytes);
	for (unsigned i = 0; inflation->faults & INFLATE_BOMB && i < inflation->count; i++)
		layer_stop(parse, &inflation->layers[i]);
	return inflation->faults & ~known;
}

void inflation_finish(struct parse *parse, struct inflation *inflation)
{
	for (struct layer *layer = inflation->layers; layer < inflation->layers + inflation->count; layer++) {
		layer_stop(parse, layer);
		layer_write(parse, layer, (struct span){ layer->held, layer->held_len });
	}
	parse->worker->inflaters -= inflation->keeps_decoders;
	kept_clear(parse, &inflation->input);
	arena_free(parse->arena, inflation);
}
