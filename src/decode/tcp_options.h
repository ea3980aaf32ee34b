/* Reading a TCP header's options. */
#pragma once

#include "decode/wire.h"

enum tcp_option {
	TCP_OPTION_END = 0,
	TCP_OPTION_NOP = 1,
	TCP_OPTION_MSS = 2,
	TCP_OPTION_SCALE = 3,
	TCP_OPTION_SACK_PERMITTED = 4,
	TCP_OPTION_SACK = 5,
	TCP_OPTION_TIMESTAMPS = 8,
	TCP_OPTION_MD5 = 19,
	TCP_OPTION_AUTHENTICATION = 29,
	TCP_OPTION_FAST_OPEN = 34,
	TCP_OPTION_EXPERIMENT_1 = 253,
	TCP_OPTION_EXPERIMENT_2 = 254,
};

/* Of a header that is known to be whole. */
static inline struct span tcp_options(const uint8_t *tcp)
{
	return (struct span){ tcp + TCP_BYTES, tcp_header_len(tcp) - TCP_BYTES };
}

/* Takes the next option that has a length, with its kind and length. At a bad one, leaves `options` not
 * empty. */
static inline bool tcp_option_take(struct span *options, struct span *option)
{
	while (options->len && options->data[0] == TCP_OPTION_NOP)
		span_take(options, 1);
	if (options->len && options->data[0] == TCP_OPTION_END)
		options->len = 0;
	*option = (struct span){ options->data, options->len >= 2 ? options->data[1] : 0 };
	return option->len >= 2 && span_take(options, option->len);
}
