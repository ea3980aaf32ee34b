/* The log formats. Each appends one whole entry for a event, or nothing. */
#pragma once

#include "base/hash.h"
#include "base/text.h"
#include "output/eve_log.h"
#include "output/queued.h"

struct format_context {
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

typedef void format_fn(struct text *text, const struct queued *event, struct format_context *context);

format_fn fast_format, pcapng_format;
void eve_format(struct text *text, const struct queued *event, const struct eve_log *log,
		const struct format_context *context);
void eve_format_stats(struct text *text, const struct stats *stats, const struct eve_log *log,
		      const struct format_context *context);

/* Parts of an EVE event. */

void stats_format(struct text *text, const struct stats *stats);
/* Version 1 of the Community ID flow hash, which Zeek, Suricata and others compute alike. */
void community_id_format(struct text *text, const struct queued *event, uint16_t seed);
