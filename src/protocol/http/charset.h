/*
 * Narrows a page in UTF-16 or UTF-32 to bytes, for Snort's rules. Only high bytes that are zero are left out,
 * so text that is falsely labelled comes through as it is.
 */
#pragma once

#include "protocol/text.h"

enum { CHARSET_SNIFF_LEN = 4 };

/* Zeroed, it changes nothing. */
struct narrower {
	uint8_t width;	    /* of a code unit; 0 for bytes */
	uint8_t low_at, at; /* places within one */
	bool is_sniffing;
	uint8_t held_len;
	uint8_t held[CHARSET_SNIFF_LEN];
};

void narrower_init(struct narrower *narrower, struct span content_type);
/* While it is sniffing: takes the first bytes, and gives what there is of them once they tell. */
void narrower_sniff(struct narrower *narrower, struct span *bytes, struct builder *out);
/* The same for a body that ends before they do. */
void narrower_flush(struct narrower *narrower, struct builder *out);
/* After that, if it has a width. It never gives more than it takes. */
void narrower_write(struct narrower *narrower, struct span bytes, struct builder *out);

static inline bool narrower_is_idle(const struct narrower *narrower)
{
	return !narrower->width && !narrower->is_sniffing;
}
