/* HTTP/2 frames (RFC 9113 4), and the keywords that speak of one. */
#pragma once

#include "protocol/record/record.h"

enum frame_type {
	FRAME_DATA,
	FRAME_HEADERS,
	FRAME_PRIORITY,
	FRAME_RST_STREAM,
	FRAME_SETTINGS,
	FRAME_PUSH_PROMISE,
	FRAME_PING,
	FRAME_GOAWAY,
	FRAME_WINDOW_UPDATE,
	FRAME_CONTINUATION,
};

enum { FRAME_END_STREAM = 0x01, FRAME_END_HEADERS = 0x04, FRAME_PADDED = 0x08, FRAME_HAS_PRIORITY = 0x20 };
enum { FRAME_HEADER_LEN = 9, FRAME_PRIORITY_LEN = 5, FRAME_ID_MASK = 0x7fffffff };

/* Offers a frame to rules as a message of its own. `payload` is its first bytes, after any pad length. */
void frame_announce(struct parse *parse, uint8_t type, uint32_t stream_id, struct span payload);
field_get_fn frame_get;
void frame_describe(struct message *message, struct record *record);

bool frame_parse_type(const char *text, enum dialect dialect, void *argument, struct error *error);
bool frame_parse_error(const char *text, enum dialect dialect, void *argument, struct error *error);
bool frame_test_number(const void *argument, struct span value);
bool frame_parse_setting(const char *text, enum dialect dialect, void *argument, struct error *error);
bool frame_test_setting(const void *argument, struct span value);
