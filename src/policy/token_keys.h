/* The keys of a `token` node, and the tokens that they make. No key leaves this file. */
#pragma once

#include "base/error.h"
#include "decode/token.h"

struct token_keys;

struct token_keys *token_keys_read(const char *path, struct error *error);
void token_keys_destroy(struct token_keys *keys);
bool token_keys_equal(const struct token_keys *a, const struct token_keys *b);

/* Each worker gives its own index, and shares nothing with the others. The first key signs. */
void token_make(struct token_keys *keys, unsigned worker, const struct packet *packet,
		uint8_t token[TOKEN_BYTES]);

enum token_state { TOKEN_GOOD, TOKEN_UNKNOWN_KEY, TOKEN_STALE, TOKEN_FORGED };

enum token_state token_check(struct token_keys *keys, unsigned worker, const struct packet *packet,
			     const uint8_t token[TOKEN_BYTES], uint32_t max_age_s);
