/* The log formats. Each appends one whole line for a record, or nothing. */
#pragma once

#include "output/record.h"
#include "output/text.h"

struct format_context {
	const struct settings *settings;
	const char *host;
	const char *const *port_names; /* NULL for a capture */
};

typedef void format_fn(struct text *text, const struct record *record, const struct format_context *context);

void eve_format(struct text *text, const struct record *record, const struct format_context *context);
void fast_format(struct text *text, const struct record *record, const struct format_context *context);

/* Version 1 of the Community ID flow hash, which Zeek, Suricata and others compute alike. */
void community_id_format(struct text *text, const struct record *record, uint16_t seed);
