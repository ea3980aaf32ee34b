/* A stream with its store and a recording sink, and TCP segments to give it. */
#pragma once

#include "stream/stream.h"
#include "test.h"

enum { MAX_WIRE_BYTES = 1 << 18, WIRE_HEADERS = 44 };

/* What a test says about a segment. `seq` and `ack` count from the initial numbers, so a first byte is 1. */
struct tcp {
	enum direction direction;
	uint8_t flags;
	uint32_t seq, ack;
	struct span bytes;
	uint16_t lost;
	uint16_t window; /* 0 for 65,535 */
	uint8_t scale;	 /* 0 for no such option */
	uint8_t ttl;	 /* 0 for 64 */
	uint8_t port;
};

/* What the sink was given in one direction. A gap shows as one `?` a byte. */
struct received {
	char text[MAX_WIRE_BYTES];
	size_t len;
	unsigned gaps, closes, strays;
};

struct wire {
	struct settings settings;
	struct counters counters;
	struct stream_context context;
	struct stream_sink sink;
	struct stream stream;
	uint32_t isn[2];
	bool is_plain; /* no segment takes the short way */
	unsigned routine_segments;
	struct received received[2];
	void (*on_data)(struct wire *wire, enum direction direction);
	/* The last segment as it would leave. */
	uint8_t sent[WIRE_HEADERS + UINT16_MAX];
	uint16_t sent_flags;
};

/* Frames are heap blocks of the exact size, freed with their last reference. */
extern const struct frame_ops wire_frames;
void *wire_frame(struct span bytes, uint8_t **data);
size_t wire_frames_alive(void);

/* `settings` may be NULL for the defaults. The client's numbers wrap after a few bytes. */
struct wire *wire_create(const struct settings *settings, bool is_inline);
/* Finishes the stream, and asserts that no frame and no arena block is left. */
void wire_destroy(struct wire *wire);

/* An IPv4 packet in `data`, which has room for WIRE_HEADERS and the payload. */
struct packet wire_packet(const uint32_t isn[2], struct tcp tcp, uint8_t *data);
enum drop_reason wire_send_on(struct wire *wire, struct stream *stream, struct tcp tcp);
enum drop_reason wire_send(struct wire *wire, struct tcp tcp);
void wire_handshake(struct wire *wire);
/* The client sends `text` at `seq`. */
enum drop_reason wire_data(struct wire *wire, uint32_t seq, const char *text);
/* The server acknowledges. */
void wire_ack(struct wire *wire, uint32_t ack);

#define assert_received(wire, direction, expected)                                                           \
	assert_string_equal((wire)->received[direction].text, expected)
#define assert_counted(wire, id, expected) assert_int_equal((wire)->counters.value[COUNTER_##id], expected)
