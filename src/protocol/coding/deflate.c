/*
 * ISA-L gets the bare deflate data. The wrappers are read here, because senders mislabel them and because
 * their checksums must not be checked: a browser uses the bytes whether or not the sum is right.
 */
#include <isa-l/igzip_lib.h>

#include "protocol/coding/layer.h"

enum { WORTH_WARMING = 1024, MAX_ENTRY_SYMBOLS = 3 };

/* RFC 1952 2.3 and RFC 1950 2.2 */
enum { MAGIC_LEN = 2, GZIP_MAGIC = 0x1f8b, GZIP_AFTER_FLAGS = 6, GZIP_TRAILER = 8, ZLIB_TRAILER = 4 };
enum { GZIP_HEADER_CRC = 2, GZIP_EXTRA = 4, GZIP_NAME = 8, GZIP_COMMENT = 16 };
enum { ZLIB_METHOD_MASK = 0x8f20, ZLIB_METHOD = 0x0800, ZLIB_CHECK = 31 };

enum step { AT_MAGIC, AT_FLAGS, AT_OPTIONS, AT_EXTRA_HIGH, IN_DEFLATE };

static void enter_deflate(struct parse *parse, struct layer *layer)
{
	layer->step = IN_DEFLATE;
	layer->decoder = arena_alloc(parse->arena, sizeof(struct inflate_state));
	if (layer->decoder)
		isal_inflate_init(layer->decoder);
	else
		layer_fail_no_memory(parse, layer);
}

/* Other flows have been through the cache since, and inflating would meet each of its misses in turn. */
static void warm_up(const struct inflate_state *state)
{
	size_t history = min_u64(state->tmp_out_valid, ISAL_DEF_HIST_SIZE);
	touch_all(&state->lit_huff_code, sizeof state->lit_huff_code.short_code_lookup);
	touch_all(&state->dist_huff_code, sizeof state->dist_huff_code);
	touch_all(state->tmp_out_buffer + state->tmp_out_valid - history, history);
}

/* What was decoded before an error, but did not fit the output. */
static struct span stranded_output(const struct inflate_state *state)
{
	return span_from((struct span){ state->tmp_out_buffer, (size_t)state->tmp_out_valid },
			 (size_t)state->tmp_out_processed);
}

static bool emit(struct parse *parse, struct layer *layer, struct span output)
{
	layer->given_early -= text_take(&output, layer->given_early).len;
	return layer_emit(parse, layer, output);
}

/* The literals at the front of an entry of ISA-L's table. It does not document this layout, so a test holds
 * it to zlib. */
static unsigned entry_literals(const struct inflate_state *state, uint64_t bits,
			       uint8_t literals[MAX_ENTRY_SYMBOLS])
{
	enum { LONG_CODE = 1 << 25, COUNT_SHIFT = 26 };
	const uint32_t entry =
		state->lit_huff_code.short_code_lookup[bits & (BIT(ISAL_DECODE_LONG_BITS) - 1)];
	const unsigned count = entry & LONG_CODE ? 0 : entry >> COUNT_SHIFT & MAX_ENTRY_SYMBOLS;
	uint32_t symbols = entry & (LONG_CODE - 1);
	unsigned len = 0;
	for (; len < count && (len + 1 < count || symbols <= UINT8_MAX); symbols >>= 8)
		literals[len++] = (uint8_t)symbols;
	return len;
}

/*
 * ISA-L decodes several symbols at once, and none of them until the last has come. A client already has the
 * literals before that, which may complete a match. They are those that stay the same whether zeros or ones
 * follow.
 */
static void emit_withheld(struct parse *parse, struct layer *layer)
{
	const struct inflate_state *state = layer->decoder;
	const uint64_t known = BIT(min_u64((uint64_t)state->read_in_length, ISAL_DECODE_LONG_BITS)) - 1;
	uint8_t with_zeros[MAX_ENTRY_SYMBOLS], with_ones[MAX_ENTRY_SYMBOLS];
	const size_t most = min_u64(entry_literals(state, state->read_in & known, with_zeros),
				    entry_literals(state, state->read_in | ~known, with_ones));
	uint8_t len = 0;

	while (len < most && with_zeros[len] == with_ones[len])
		len++;
	emit(parse, layer, (struct span){ with_zeros, len });
	layer->given_early += len;
}

static void read_deflate(struct parse *parse, struct layer *layer, struct span *bytes)
{
	struct inflate_state *state = layer->decoder;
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
	} while (emit(parse, layer, (struct span){ output, sizeof output - state->avail_out }) &&
		 status == ISAL_DECOMP_OK && !state->avail_out && state->block_state != ISAL_BLOCK_FINISH);

	if (status != ISAL_DECOMP_OK) {
		emit(parse, layer, stranded_output(state));
		layer_fail_corrupt(parse, layer);
		return;
	}
	span_take(bytes, bytes->len - state->avail_in);
	if (state->block_state == ISAL_BLOCK_CODED && state->avail_out) {
		emit_withheld(parse, layer);
	} else if (state->block_state == ISAL_BLOCK_FINISH) {
		unsigned read_ahead = (unsigned)state->read_in_length / 8;
		layer->skip = layer->trailer_len - min_u64(read_ahead, layer->trailer_len);
		layer->ended = true;
		layer->step = AT_MAGIC;
		layer_free_decoder(parse, layer);
	}
}

/* Returns whether the two bytes were a wrapper's, and so are no part of the data. */
static bool choose_wrapper(struct parse *parse, struct layer *layer, unsigned magic)
{
	if (magic == GZIP_MAGIC) {
		layer->trailer_len = GZIP_TRAILER;
		layer->skip = 1; /* the method */
		layer->step = AT_FLAGS;
		return true;
	}
	if (layer->ended) {
		layer_stop(parse, layer);
		return false;
	}
	bool is_zlib = (magic & ZLIB_METHOD_MASK) == ZLIB_METHOD && magic % ZLIB_CHECK == 0;
	layer->trailer_len = is_zlib ? ZLIB_TRAILER : 0;
	if (is_zlib || layer->coding == CODING_DEFLATE)
		enter_deflate(parse, layer);
	else
		layer_fail_corrupt(parse, layer);
	return is_zlib;
}

static void read_magic(struct parse *parse, struct layer *layer, struct span *bytes)
{
	if (layer->held_len) {
		uint8_t first = layer->held[0];
		layer->held_len = 0;
		if (choose_wrapper(parse, layer, first << 8 | *bytes->data))
			span_take(bytes, 1);
		else
			layer_write(parse, layer, (struct span){ &first, 1 });
	} else if (bytes->len < MAGIC_LEN) {
		layer->held[layer->held_len++] = *span_take(bytes, 1);
	} else if (choose_wrapper(parse, layer, load_be16(bytes->data))) {
		span_take(bytes, MAGIC_LEN);
	}
}

static void read_gzip_option(struct parse *parse, struct layer *layer, struct span *bytes)
{
	unsigned string = layer->gzip_flags & GZIP_NAME ? GZIP_NAME : layer->gzip_flags & GZIP_COMMENT;
	if (layer->gzip_flags & GZIP_EXTRA) {
		layer->gzip_flags &= ~GZIP_EXTRA;
		layer->held[0] = *span_take(bytes, 1);
		layer->step = AT_EXTRA_HIGH;
	} else if (string) {
		if (text_ends_with(text_take(bytes, text_find(*bytes, '\0') + 1), '\0'))
			layer->gzip_flags &= ~string;
	} else {
		layer->skip = layer->gzip_flags & GZIP_HEADER_CRC ? sizeof(uint16_t) : 0;
		enter_deflate(parse, layer);
	}
}

static void deflate_read(struct parse *parse, struct layer *layer, struct span *bytes)
{
	layer->skip -= text_take(bytes, layer->skip).len;
	if (!bytes->len)
		return;
	switch (layer->step) {
	case AT_MAGIC:
		read_magic(parse, layer, bytes);
		break;
	case AT_FLAGS:
		layer->gzip_flags = *span_take(bytes, 1);
		layer->skip = GZIP_AFTER_FLAGS;
		layer->step = AT_OPTIONS;
		break;
	case AT_OPTIONS:
		read_gzip_option(parse, layer, bytes);
		break;
	case AT_EXTRA_HIGH:
		layer->skip = *span_take(bytes, 1) << 8 | layer->held[0];
		layer->step = AT_OPTIONS;
		break;
	default:
		read_deflate(parse, layer, bytes);
	}
}

static void deflate_destroy(struct parse *parse, void *decoder)
{
	arena_free(parse->arena, decoder);
}

const struct codec deflate_codec = { deflate_read, deflate_destroy };
