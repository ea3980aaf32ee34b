/* The log formats. Each appends one whole entry for a event, or nothing. */
#pragma once

#include "base/hash.h"
#include "base/text.h"
#include "output/eve_log.h"
#include "output/outlet.h"
#include "output/stats.h"

struct format_context {
	const struct settings *settings;
	const char *host;
	const char *const *port_names; /* NULL for a capture */
	bool is_inline;
	void *record_room;     /* MAX_RECORD_BYTES, for any use while one event is written */
	bool is_repeated_drop; /* the event is not the first drop of its flow and direction */

	/* What pcapng_format() wrote last. */
	struct hash_key key;
	uint64_t last_packet;
	uint8_t last_link;
};

typedef void format_fn(struct text *text, const struct queued *event, struct format_context *context);

format_fn fast_format, pcapng_format;
void eve_write(struct outlet *outlet, const struct queued *event, const struct eve_log *log,
	       const struct format_context *context);
void eve_write_stats(struct outlet *outlet, const struct stats *stats, const struct eve_log *log,
		     const struct format_context *context);

/* Version 1 of the Community ID flow hash, which Zeek, Suricata and others compute alike. */
void community_id_format(struct text *text, const struct queued *event, uint16_t seed);
