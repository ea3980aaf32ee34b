#include "stream/wire.h"

#include <netinet/in.h>

#include "base/heap.h"

enum { ARENA_BYTES = 16 << 20, TCP_AT = 20, USUAL_TTL = 64 };

struct frame {
	unsigned references;
	uint8_t data[];
};

static size_t frames_alive;

static void hold(void *frame)
{
	((struct frame *)frame)->references++;
}

static void release(void *frame)
{
	if (--((struct frame *)frame)->references)
		return;
	frames_alive--;
	free(frame);
}

const struct frame_ops wire_frames = { hold, release };

void *wire_frame(struct span bytes, uint8_t **data)
{
	struct frame *frame = heap_zalloc(1, sizeof *frame + bytes.len);
	frame->references = 1;
	frames_alive++;
	*data = memcpy(frame->data, bytes.data, bytes.len);
	return frame;
}

size_t wire_frames_alive(void)
{
	return frames_alive;
}

static char *extend(struct received *received, size_t len)
{
	assert_true(received->len + len < MAX_WIRE_BYTES);
	received->len += len;
	return received->text + received->len - len;
}

static void on_data(struct stream_sink *sink, enum direction direction, struct span bytes, void *frame)
{
	struct wire *wire = CONTAINER_OF(sink, struct wire, sink);
	assert_true(bytes.len > 0);
	memcpy(extend(&wire->received[direction], bytes.len), bytes.data, bytes.len);
	if (wire->on_data)
		wire->on_data(wire, direction);
}

static void on_gap(struct stream_sink *sink, enum direction direction, uint64_t len)
{
	struct received *received = &CONTAINER_OF(sink, struct wire, sink)->received[direction];
	memset(extend(received, len), '?', len);
	received->gaps++;
}

static void on_close(struct stream_sink *sink, enum direction direction)
{
	CONTAINER_OF(sink, struct wire, sink)->received[direction].closes++;
}

static void on_stray(struct stream_sink *sink, enum direction direction)
{
	CONTAINER_OF(sink, struct wire, sink)->received[direction].strays++;
}

struct wire *wire_create(const struct settings *settings, bool is_inline)
{
	struct wire *wire = heap_zalloc(1, sizeof *wire);
	struct arena *arena = arena_create(ARENA_BYTES);
	wire->settings = settings ? *settings : settings_default;
	wire->sink = (struct stream_sink){ on_data, on_gap, on_close, on_stray };
	wire->context = (struct stream_context){
		.settings = &wire->settings,
		.arena = arena,
		.store = store_create(&wire->settings, arena, &wire->counters, &wire_frames),
		.counters = &wire->counters,
		.sink = &wire->sink,
		.is_inline = is_inline,
	};
	wire->isn[TO_SERVER] = UINT32_MAX - 4;
	wire->isn[TO_CLIENT] = INT32_MAX - 4;
	return wire;
}

static void ignore_gap(struct stream_sink *sink, enum direction direction, uint64_t len)
{
}

void wire_destroy(struct wire *wire)
{
	wire->sink.gap = ignore_gap; /* a probe may lie a gigabyte on */
	stream_drain(&wire->context, &wire->stream);
	stream_discard(&wire->context, &wire->stream);
	store_destroy(wire->context.store);
	assert_int_equal(frames_alive, 0);
	assert_int_equal(arena_used(wire->context.arena), 0);
	arena_destroy(wire->context.arena);
	free(wire);
}

struct packet wire_packet(const uint32_t isn[2], struct tcp tcp, uint8_t *data)
{
	bool back = tcp.direction == TO_CLIENT;
	struct {
		uint8_t ip[12], source[4], destination[4];
		uint32_t ports, seq, ack;
		uint8_t offset, flags;
		uint16_t window;
		uint8_t unused[4], options[4];
	} headers = {
		.source = { 10, 0, 0, 1 + back },
		.destination = { 10, 0, 0, 2 - back },
		.seq = htonl(isn[back] + tcp.seq),
		.ack = htonl(isn[!back] + tcp.ack),
		.flags = tcp.flags,
		.window = htons(tcp.window ? tcp.window : UINT16_MAX),
		.options = { 1, tcp.scale ? 3 : 0, 3, tcp.scale },
	};
	static_assert(sizeof headers == WIRE_HEADERS, "no padding");
	memcpy(data, &headers, sizeof headers);
	if (tcp.bytes.len)
		memcpy(data + WIRE_HEADERS, tcp.bytes.data, tcp.bytes.len);
	return (struct packet){
		.data = data,
		.len = WIRE_HEADERS + (uint32_t)tcp.bytes.len,
		.payload_len = (uint32_t)tcp.bytes.len,
		.payload_lost = tcp.lost,
		.l4 = TCP_AT,
		.payload = WIRE_HEADERS,
		.source_port = back ? 80 : 40000,
		.destination_port = back ? 40000 : 80,
		.flags = PACKET_TRANSPORT,
		.ip_version = 4,
		.ip_proto = IPPROTO_TCP,
		.tcp_flags = tcp.flags,
		.ttl = tcp.ttl ? tcp.ttl : USUAL_TTL,
		.port = tcp.port,
	};
}

enum drop_reason wire_send_on(struct wire *wire, struct stream *stream, struct tcp tcp)
{
	struct packet packet = wire_packet(wire->isn, tcp, wire->sent);
	packet.frame = wire_frame((struct span){ wire->sent, packet.len }, &packet.data);
	enum drop_reason reason = DROP_none;
	if (wire->is_plain || !stream_is_next(&wire->context, stream, &packet, tcp.direction)) {
		reason = stream_segment(&wire->context, stream, &packet, tcp.direction);
	} else {
		stream_take_next(&wire->context, stream, &packet, tcp.direction);
		wire->routine_segments++;
		if (packet.payload_len)
			on_data(&wire->sink, tcp.direction, packet_payload(&packet), packet.frame);
	}
	memcpy(wire->sent, packet.data, packet.len);
	wire->sent_flags = packet.flags;
	release(packet.frame);
	return reason;
}

enum drop_reason wire_send(struct wire *wire, struct tcp tcp)
{
	return wire_send_on(wire, &wire->stream, tcp);
}

void wire_handshake(struct wire *wire)
{
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_SYN }), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_SYN | TCP_ACK, 0, 1 }), DROP_none);
	assert_int_equal(wire_send(wire, (struct tcp){ TO_SERVER, TCP_ACK, 1, 1 }), DROP_none);
}

enum drop_reason wire_data(struct wire *wire, uint32_t seq, const char *text)
{
	return wire_send(wire,
			 (struct tcp){ TO_SERVER, TCP_ACK, seq, 1, { (const uint8_t *)text, strlen(text) } });
}

void wire_ack(struct wire *wire, uint32_t ack)
{
	assert_int_equal(wire_send(wire, (struct tcp){ TO_CLIENT, TCP_ACK, 1, ack }), DROP_none);
}
