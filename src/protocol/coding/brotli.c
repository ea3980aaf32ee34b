/*
 * Brotli (RFC 7932). At an error the library withholds what it decoded in that call, though a client that
 * reads in smaller pieces would have had it.
 */
#include <brotli/decode.h>

#include "protocol/coding/layer.h"

/* Takes what it can of `bytes`. `*gave` is set if there was output. */
static BrotliDecoderResult decode(struct parse *parse, struct layer *layer, struct span *bytes, bool *gave)
{
	BrotliDecoderResult result;
	do {
		size_t no_room = 0; /* output is read where it lies, in the window */
		result = BrotliDecoderDecompressStream(layer->decoder, &bytes->len, &bytes->data, &no_room,
						       NULL, NULL);
		while (BrotliDecoderHasMoreOutput(layer->decoder)) {
			size_t len = OUTPUT_PIECE;
			const uint8_t *output = BrotliDecoderTakeOutput(layer->decoder, &len);
			*gave = true;
			if (!layer_emit(parse, layer, (struct span){ output, len }))
				return BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT;
		}
	} while (result == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT);
	return result;
}

static bool start(struct parse *parse, struct layer *layer)
{
	layer_free_decoder(parse, layer);
	layer->decoder = BrotliDecoderCreateInstance(decoder_alloc, decoder_free, parse->arena);
	if (!layer->decoder)
		layer_fail_no_memory(parse, layer);
	return layer->decoder;
}

/* With no magic number, a false label shows as an error in the first bytes. One at a time, none is lost. */
static void salvage(struct parse *parse, struct layer *layer, struct span bytes)
{
	BrotliDecoderResult result = BROTLI_DECODER_RESULT_NEEDS_MORE_INPUT;
	bool gave;
	if (!start(parse, layer))
		return;
	while (bytes.len && result == BROTLI_DECODER_RESULT_NEEDS_MORE_INPUT) {
		struct span one = text_take(&bytes, 1);
		result = decode(parse, layer, &one, &gave);
	}
	layer_fail_corrupt(parse, layer);
}

static bool lacks_memory(const BrotliDecoderState *decoder)
{
	const BrotliDecoderErrorCode code = BrotliDecoderGetErrorCode(decoder);
	return code <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES &&
	       code >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES;
}

static void brotli_read(struct parse *parse, struct layer *layer, struct span *bytes)
{
	bool has_begun = layer->decoder;
	if (!has_begun && !start(parse, layer))
		return;

	struct span rest = *bytes;
	const BrotliDecoderResult result = decode(parse, layer, &rest, &has_begun);
	if (result != BROTLI_DECODER_RESULT_ERROR)
		*bytes = rest;
	else if (lacks_memory(layer->decoder))
		layer_fail_no_memory(parse, layer);
	else if (has_begun)
		layer_fail_undecodable(parse, layer);
	else
		salvage(parse, layer, *bytes);
	if (result == BROTLI_DECODER_RESULT_SUCCESS)
		layer_stop(parse, layer);
}

static void brotli_destroy(struct parse *parse, void *decoder)
{
	BrotliDecoderDestroyInstance(decoder);
}

const struct codec brotli_codec = { brotli_read, brotli_destroy };
