/* Request targets, and the normal forms that each engine's rules expect of them. */
#pragma once

#include "protocol/text.h"

/* Each part lies in the target. The query and the fragment keep their first character. */
struct uri {
	struct span scheme, authority, path, query, fragment;
};

struct authority {
	struct span host, port;
	bool has_port;
};

struct uri uri_split(struct span target);
struct authority uri_split_authority(struct span authority);

/* These copy only if something changes. False if there is no room for that. */

/* Suricata's IDS personality: the path and all that follows it, decoded once. */
bool uri_suricata(struct parse *parse, struct span target, struct span *value);
bool uri_suricata_path(struct parse *parse, struct span target, struct span *value);
/* Snort's defaults. `path` is simplified; `rest` follows it directly, and is only decoded. */
bool uri_snort(struct parse *parse, struct span path, struct span rest, struct span *value);
/* What Snort does to headers and cookies. */
bool uri_snort_unescape(struct parse *parse, struct span text, struct span *value);

/* Snort's decoding for bytes that come in pieces: escapes, then escaped UTF-8, then escapes again. */
struct unescaper {
	struct percent {
		uint8_t len, digit;
	} first, second;
	uint8_t utf8_len, utf8[2];
};

enum { MAX_UNESCAPER_HOLDS = 6 };

static inline bool unescaper_is_idle(const struct unescaper *unescaper)
{
	return !(unescaper->first.len | unescaper->second.len | unescaper->utf8_len);
}

void unescaper_write(struct unescaper *unescaper, struct span bytes, struct builder *out);
void unescaper_flush(struct unescaper *unescaper, struct builder *out);
