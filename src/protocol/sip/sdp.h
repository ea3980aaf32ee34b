/* Session descriptions (RFC 8866), as SIP carries them. */
#pragma once

#include "protocol/record/record.h"

/* Each field's line, by its letter. Those from `m` on are of the media, and not of the whole session. */
#define SDP_LETTERS "osiuepcbtrzkamick"

enum { SDP_FIELDS = sizeof SDP_LETTERS - 1 };

/* clang-format off */
#define SDP_ROW(name, kind_of, text) { name, .kind = (kind_of), .directions = ON_BOTH, .help = "in SDP, " text }
#define SDP_ROWS(first) \
	[first] = SDP_ROW("sdp.origin", FIELD_TEXT, "who made the session"), \
	SDP_ROW("sdp.session_name", FIELD_TEXT, "the session's name"), \
	SDP_ROW("sdp.session_info", FIELD_TEXT, "what it is about"), \
	SDP_ROW("sdp.uri", FIELD_TEXT, "where more is said"), \
	SDP_ROW("sdp.email", FIELD_TEXT, "its contact's address"), \
	SDP_ROW("sdp.phone_number", FIELD_TEXT, "its contact's telephone"), \
	SDP_ROW("sdp.connection_data", FIELD_TEXT, "its network address"), \
	SDP_ROW("sdp.bandwidth", FIELD_LIST, "each bandwidth"), \
	SDP_ROW("sdp.time", FIELD_LIST, "each start and stop"), \
	SDP_ROW("sdp.repeat_time", FIELD_LIST, "each repetition"), \
	SDP_ROW("sdp.timezone", FIELD_TEXT, "its clock changes"), \
	SDP_ROW("sdp.encryption_key", FIELD_TEXT, "its key"), \
	SDP_ROW("sdp.attribute", FIELD_LIST, "each attribute"), \
	SDP_ROW("sdp.media.media", FIELD_LIST, "each medium's type, port and formats"), \
	{ "sdp.media.media_info", { "sdp.media.media_info sdp.media.session_info" }, .kind = FIELD_LIST, \
	  .directions = ON_BOTH, .help = "in SDP, each medium's title" }, \
	SDP_ROW("sdp.media.connection_data", FIELD_LIST, "each medium's network address"), \
	SDP_ROW("sdp.media.encryption_key", FIELD_LIST, "each medium's key")
/* clang-format on */

/* `field` counts from the first row. */
bool sdp_get(struct span body, unsigned field, unsigned index, struct span *value);
void sdp_describe(struct span body, struct record *record);
