/* Zstandard (RFC 8878): any number of frames, some of them skippable. */
#define ZSTD_STATIC_LINKING_ONLY /* for the allocator hooks, which the shared library exports too */
#include <zstd.h>
#include <zstd_errors.h>

#include "protocol/coding/layer.h"

enum { MAX_WINDOW_LOG = 23 }; /* RFC 9659 */

/* The formats before version 0.8, which the library would decode on the heap. */
static bool is_legacy(uint32_t magic)
{
	enum { LEGACY_FORMATS = 10 };
	return magic < ZSTD_MAGICNUMBER && magic >= ZSTD_MAGICNUMBER - LEGACY_FORMATS;
}

static void begin_frame(struct parse *parse, struct layer *layer, uint32_t magic)
{
	if (magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) {
		layer->decoder = ZSTD_createDStream_advanced(
			(ZSTD_customMem){ decoder_alloc, decoder_free, parse->arena });
		if (!layer->decoder) {
			layer_fail_no_memory(parse, layer);
			return;
		}
		ZSTD_DCtx_setParameter(layer->decoder, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
		ZSTD_DCtx_setParameter(layer->decoder, ZSTD_d_forceIgnoreChecksum, ZSTD_d_ignoreChecksum);
	} else if (is_legacy(magic)) {
		layer_fail_undecodable(parse, layer);
	} else if (layer->ended) {
		layer_stop(parse, layer);
	} else {
		layer_fail_corrupt(parse, layer);
	}
}

static void read_magic(struct parse *parse, struct layer *layer, struct span *bytes)
{
	layer->held[layer->held_len++] = *span_take(bytes, 1);
	if (layer->held_len < MAX_MAGIC_LEN)
		return;
	layer->held_len = 0;
	begin_frame(parse, layer, load_le32(layer->held));
	layer_write(parse, layer, (struct span){ layer->held, MAX_MAGIC_LEN });
}

static void fail(struct parse *parse, struct layer *layer, ZSTD_ErrorCode code)
{
	if (code == ZSTD_error_memory_allocation)
		layer_fail_no_memory(parse, layer);
	else if (code == ZSTD_error_frameParameter_windowTooLarge)
		layer_fail_undecodable(parse, layer);
	else
		layer_fail_corrupt(parse, layer);
}

/*
 * A call that fails does not say what it wrote. So input and output take turns: with no room to write, the
 * library stops after one block, and with nothing to read, it cannot meet the next.
 */
static void read_block(struct parse *parse, struct layer *layer, struct span *bytes)
{
	uint8_t room[OUTPUT_PIECE];
	ZSTD_inBuffer input = { bytes->data, bytes->len }, no_input = { bytes->data };
	ZSTD_outBuffer output = { room };
	size_t result = ZSTD_decompressStream(layer->decoder, &output, &input);

	while (result && !ZSTD_isError(result) && output.pos == output.size) {
		output = (ZSTD_outBuffer){ room, sizeof room };
		result = ZSTD_decompressStream(layer->decoder, &output, &no_input);
		if (!layer_emit(parse, layer, (struct span){ room, output.pos }))
			return;
	}
	if (ZSTD_isError(result)) {
		fail(parse, layer, ZSTD_getErrorCode(result));
		return;
	}
	span_take(bytes, input.pos);
	if (!result) {
		layer->ended = true;
		layer_free_decoder(parse, layer);
	}
}

static void zstd_read(struct parse *parse, struct layer *layer, struct span *bytes)
{
	(layer->decoder ? read_block : read_magic)(parse, layer, bytes);
}

static void zstd_destroy(struct parse *parse, void *decoder)
{
	ZSTD_freeDStream(decoder);
}

const struct codec zstd_codec = { zstd_read, zstd_destroy };
