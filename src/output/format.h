/* The log formats. Each appends one whole entry for a record, or nothing. */
#pragma once

#include "base/hash.h"
#include "output/record.h"
#include "output/text.h"

struct format_context {
	const struct settings *settings;
	const char *host;
	const char *const *port_names; /* NULL for a capture */

	/* What pcapng_format() wrote last. */
	struct hash_key key;
	uint64_t last_packet;
	uint8_t last_link;
};

struct stats {
	struct counters counters;
	uint64_t time_us, uptime_s;
};

typedef void format_fn(struct text *text, const struct record *record, struct format_context *context);

format_fn eve_format, fast_format, pcapng_format;
void eve_format_stats(struct text *text, const struct stats *stats, const struct format_context *context);

/* Parts of an EVE event. */

/* Sorts the values, and writes their dotted keys as nested objects. */
void values_format(struct text *text, struct event_value *values, size_t count);
void dns_format(struct text *text, const struct record *record);
/* Version 1 of the Community ID flow hash, which Zeek, Suricata and others compute alike. */
void community_id_format(struct text *text, const struct record *record, uint16_t seed);
