/* Undoes a Content-Transfer-Encoding (RFC 2045 6) as the bytes arrive, as leniently as mail readers do. */
#pragma once

#include "protocol/text.h"

enum transfer_encoding { TRANSFER_PLAIN, TRANSFER_BASE64, TRANSFER_QUOTED_PRINTABLE };
enum { MAX_TRANSFER_PIECE = 8192, TRANSFER_ROOM = MAX_TRANSFER_PIECE + 8 };

/* Starts zeroed but for `encoding`. */
struct transfer {
	uint8_t encoding;
	uint8_t held_len;
	uint8_t held[4];
};

enum transfer_encoding transfer_encoding_named(struct span name);
/* Decodes at most MAX_TRANSFER_PIECE bytes. `out` has TRANSFER_ROOM. */
void transfer_decode(struct transfer *transfer, struct span bytes, struct builder *out);
/* Gives what an unfinished group holds. */
void transfer_flush(struct transfer *transfer, struct builder *out);
