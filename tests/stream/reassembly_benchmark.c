/*
 * Nanoseconds a segment, from its arrival in a frame to its release, through the flow table and the stream:
 * indirect against copying reassembly by segment size, then the worst orders, then a table under a flood.
 */
#include <netinet/in.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#include "base/heap.h"
#include "flow/flow.h"
#include "stream/wire.h"

enum {
	FRAME_BYTES = 2048,
	SEGMENTS = 400000,
	FLIGHT = 10,
	BODY_WINDOW = 64 * 1024,
	SOURCE_AT = 12,
	DESTINATION_AT = 16
};

struct frame {
	struct frame *next_free;
	unsigned references;
	uint8_t data[FRAME_BYTES];
};

static struct rig {
	struct settings settings;
	struct counters counters;
	struct stream_context context;
	struct stream_sink sink;
	struct flow_table *table;
	struct frame *frames, *free_frames;
	struct window *body; /* of the flow being sent on, if it keeps one */
} rig;

static void hold(void *frame)
{
	((struct frame *)frame)->references++;
}

static void release(void *held)
{
	struct frame *frame = held;
	if (--frame->references)
		return;
	frame->next_free = rig.free_frames;
	rig.free_frames = frame;
}

static void on_data(struct stream_sink *sink, enum direction direction, struct span bytes, void *frame)
{
	if (!rig.body)
		return;
	window_trim(rig.context.store, rig.body, rig.body->end - min_u64(rig.body->end, BODY_WINDOW));
	window_append(rig.context.store, rig.body, bytes, frame);
}

static void on_end(void *user, struct flow *flow)
{
	stream_discard(&rig.context, &flow->stream);
}

static void start(uint64_t frames)
{
	static const struct frame_ops frame_ops = { hold, release };
	rig = (struct rig){ .settings = settings_default, .sink = { on_data } };
	rig.settings.stream_frames = frames;
	struct arena *arena = arena_create(arena_size_for(&rig.settings));
	struct store *store = store_create(&rig.settings, arena, &rig.counters, &frame_ops);
	rig.context = (struct stream_context){ &rig.settings, arena, store, &rig.counters, &rig.sink, true };
	rig.table = flow_table_create(&rig.settings, &rig.counters, on_end, NULL);
	rig.frames = heap_zalloc(frames + 1, sizeof *rig.frames);
	for (size_t i = 0; i <= frames; i++) {
		hold(&rig.frames[i]);
		release(&rig.frames[i]);
	}
}

static void stop(void)
{
	flow_table_destroy(rig.table);
	store_destroy(rig.context.store);
	arena_destroy(rig.context.arena);
	free(rig.frames);
}

static struct flow *send_tcp(uint32_t client, enum direction direction, uint8_t flags, uint32_t seq,
			     uint32_t ack, size_t len)
{
	static const uint8_t payload[FRAME_BYTES];
	static const uint32_t isn[2];
	struct frame *frame = rig.free_frames;
	rig.free_frames = frame->next_free;
	hold(frame);
	struct tcp tcp = { direction, flags, seq, ack, { payload, len }, .scale = 7 };
	struct packet packet = wire_packet(isn, tcp, frame->data);
	packet.frame = frame;
	memcpy(frame->data + (direction == TO_SERVER ? SOURCE_AT : DESTINATION_AT), &client, sizeof client);
	uint32_t hash = flow_hash(rig.table, &packet);
	struct flow *flow = flow_get(rig.table, &packet, hash, flow_prefetch(rig.table, hash), &direction);
	if (flow && stream_is_next(&rig.context, &flow->stream, &packet, direction))
		stream_take_next(&rig.context, &flow->stream, &packet, direction);
	else if (flow)
		stream_segment(&rig.context, &flow->stream, &packet, direction);
	release(frame);
	return flow;
}

static void establish(uint32_t flows)
{
	for (uint32_t client = 0; client < flows; client++) {
		send_tcp(client, TO_SERVER, TCP_SYN, 0, 0, 0);
		send_tcp(client, TO_CLIENT, TCP_SYN | TCP_ACK, 0, 1, 0);
		send_tcp(client, TO_SERVER, TCP_ACK, 1, 1, 0);
		send_tcp(client, TO_CLIENT, TCP_ACK, 1, 1, 0);
	}
}

/* Processor time, so that other programs disturb it less. */
static double now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* The flows take turns to send a flight, which one ACK answers. */
static double time_transfers(uint64_t frames, uint32_t flows, uint32_t size, bool with_bodies)
{
	start(frames);
	establish(flows);
	struct window *bodies = heap_zalloc(flows, sizeof *bodies);
	double began = now_ns();
	for (uint32_t turn = 0; turn < SEGMENTS / FLIGHT; turn++) {
		uint32_t client = turn % flows, seq = 1 + turn / flows * FLIGHT * size;
		rig.body = with_bodies ? &bodies[client] : NULL;
		for (unsigned i = 0; i < FLIGHT; i++, seq += size)
			send_tcp(client, TO_SERVER, TCP_ACK, seq, 1, size);
		send_tcp(client, TO_CLIENT, TCP_ACK, 1, seq, 0);
	}
	double each = (now_ns() - began) / SEGMENTS;
	stop();
	free(bodies);
	return each;
}

static void compare_with_copying(uint32_t flows, bool with_bodies)
{
	static const uint32_t sizes[] = { 1, 64, 256, 536, 1460 };
	printf("\n%u flows%s\n%8s %9s %9s\n", flows, with_bodies ? ", each with a body window" : "", "bytes",
	       "indirect", "copying");
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		double indirect =
			time_transfers(settings_default.stream_frames, flows, sizes[i], with_bodies);
		printf("%8u %9.0f %9.0f\n", sizes[i], indirect,
		       time_transfers(0, flows, sizes[i], with_bodies));
	}
}

/* One-byte segments make `holes` holes, a power of two, in scattered order; then they are filled. */
static double time_holes(uint32_t holes)
{
	const uint32_t odd_stride = 40503;
	start(settings_default.stream_frames);
	establish(1);
	double began = now_ns();
	for (uint32_t first = 2; first; first--)
		for (uint32_t i = 0; i < holes; i++)
			send_tcp(0, TO_SERVER, TCP_ACK, first + 2 * (i * odd_stride % holes), 1, 1);
	double each = (now_ns() - began) / (2 * holes);
	stop();
	return each;
}

static long peak_mib(void)
{
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss / 1024;
}

static bool survives_flood(void)
{
	enum { FLOWS = 1000000, SYNS = 10000000, SIZE = 1000 };
	start(settings_default.stream_frames);
	establish(FLOWS);
	for (uint32_t client = 0; client < FLOWS; client++)
		send_tcp(client, TO_SERVER, TCP_ACK, client % 100 ? 1 : 1 + SIZE, 1, SIZE);
	printf("\n%u flows with data, 1%% out of order: peak %ld MiB\n", FLOWS, peak_mib());
	double began = now_ns();
	for (uint32_t client = FLOWS; client < FLOWS + SYNS; client++)
		send_tcp(client, TO_SERVER, TCP_SYN, 0, 0, 0);
	printf("then %u SYNs: %.0f ns each, peak %ld MiB\n", SYNS, (now_ns() - began) / SYNS, peak_mib());
	uint32_t kept = 0;
	for (uint32_t client = 0; client < FLOWS; client++) {
		const struct flow *flow = send_tcp(client, TO_CLIENT, TCP_ACK, 1, 1, 0);
		kept += flow && flow->packets[TO_CLIENT] > 1;
	}
	printf("established flows kept: %u\n", kept);
	stop();
	return kept == FLOWS;
}

int main(void)
{
	compare_with_copying(100, false);
	compare_with_copying(50, true);
	compare_with_copying(1000, true);
	printf("\n%8s %9s\n", "holes", "each");
	for (uint32_t holes = 1 << 10; holes <= 1 << 19; holes <<= 3)
		printf("%8u %9.0f\n", holes, time_holes(holes));
	return survives_flood() ? EXIT_SUCCESS : EXIT_FAILURE;
}
