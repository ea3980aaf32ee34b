/* One keyword of the rule language. */
#pragma once

#include "protocol/protocol.h"

struct builder;

enum takes { TAKES_VALUE, TAKES_NOTHING, TAKES_EITHER };

/* A family of keywords is an array of these, ending in a row with no names. */
struct keyword {
	const char *names; /* separated by spaces */
	uint8_t dialects;  /* IN_ bits */
	enum takes takes;
	/* `value` is trimmed, and the parser's to cut up. NULL for a keyword that is left out on purpose. */
	bool (*parse)(struct builder *builder, char *value);
	const char *help;
	const void *data; /* for a parser that serves several rows */
};
