/* Google's QUIC, whose ClientHello is a list of tagged values: in the clear before version 50. */
#pragma once

#include "protocol/value.h"

struct google_hello {
	struct span tags; /* eight bytes each: the tag, and where its value ends */
	struct span values;
};

/* The version's four letters, as "Q046"; no data if the datagram has none. */
struct span google_version(struct span datagram);
bool google_hello_find(struct span datagram, struct google_hello *hello);
bool google_give_value(const struct google_hello *hello, const char tag[4], struct span *value);
/* The CYU fingerprint's text: "46,PAD-SNI-...". */
bool google_give_cyu(struct parse *parse, const struct google_hello *hello, struct span version,
		     struct span *value);
/* The same, in as many bytes as `tags` has at most. Returns the end. */
uint8_t *google_put_cyu(uint8_t *out, struct span tags, struct span version);
