/* One coding of a stack: what inflate.c and the decoders ask of each other. */
#pragma once

#include "protocol/coding/coding.h"
#include "protocol/text.h"

enum { OUTPUT_PIECE = 32 * 1024, MAX_MAGIC_LEN = 4 };

struct inflation;

/* Starts zeroed but for the first two. */
struct layer {
	struct inflation *inflation;
	uint8_t coding;
	bool is_unchanged; /* decoding is over, and bytes pass as they are */
	bool ended;	   /* a whole member or frame has been read */
	uint8_t held_len;
	uint8_t held[MAX_MAGIC_LEN]; /* too few bytes to tell what they begin */
	void *decoder;

	/* Of gzip and deflate. */
	uint32_t skip;
	uint8_t step;
	uint8_t gzip_flags; /* the optional parts still to come */
	uint8_t trailer_len;
	uint8_t given_early; /* of the literals that the inflater is yet to give */
};

struct codec {
	/* Takes some of the bytes, or changes the layer's state. */
	void (*read)(struct parse *parse, struct layer *layer, struct span *bytes);
	void (*destroy)(struct parse *parse, void *decoder);
};

extern const struct codec deflate_codec, brotli_codec, zstd_codec;

/* Passes on decoded bytes. False if decoding must stop. */
bool layer_emit(struct parse *parse, struct layer *layer, struct span bytes);
/* Has the layer take bytes that it held back. */
void layer_write(struct parse *parse, struct layer *layer, struct span bytes);
void layer_free_decoder(struct parse *parse, struct layer *layer);

/* Each ends the layer's decoding. */
void layer_stop(struct parse *parse, struct layer *layer);
void layer_fail_corrupt(struct parse *parse, struct layer *layer);
void layer_fail_no_memory(struct parse *parse, struct layer *layer);
/* For data of which a client may decode more than was passed on. */
void layer_fail_undecodable(struct parse *parse, struct layer *layer);

/* The libraries' allocator hooks. */
void *decoder_alloc(void *arena, size_t size);
void decoder_free(void *arena, void *block);
