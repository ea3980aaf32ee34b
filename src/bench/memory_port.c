#include "bench/memory_port.h"

#include <rte_cycles.h>
#include <rte_mbuf_dyn.h>

#include "base/heap.h"
#include "bench/schedule.h"
#include "port/capture_file.h"
#include "port/spread.h"

/* Where each address's last 16 bits lie in the IP header. */
enum { SOURCE_END_V4 = 14, DESTINATION_END_V4 = 18, SOURCE_END_V6 = 22, DESTINATION_END_V6 = 38 };

struct stored_frame {
	size_t offset;
	uint32_t len;
	uint16_t address_ends[2]; /* 0 if it is not IP */
	uint8_t format;
};

struct playing_queue {
	_Alignas(RTE_CACHE_LINE_SIZE) struct stored_frame *frames;
	size_t count;
	uint8_t *bytes;
	size_t bytes_len;
	struct schedule schedule;
	double cycles_apart; /* 0 unless frames come at a rate */
	uint64_t taken, missed, waiting, start;
	bool ended;
};

struct memory_port {
	struct playing_queue queues[MAX_WORKERS];
	struct port port;
	struct playback playback;
	struct rte_mempool *pool;
	struct meter *meters;
	int stamps_offset;
	uint64_t descriptors, frame_count;
	atomic_uint queues_ended;
	atomic_bool is_winding_down; /* some queue is past its steady part */
};

static struct memory_port *memory_of(struct port *port)
{
	return CONTAINER_OF(port, struct memory_port, port);
}

static struct stamps *stamps_of(const struct memory_port *memory, struct rte_mbuf *frame)
{
	return RTE_MBUF_DYNFIELD(frame, memory->stamps_offset, struct stamps *);
}

/* How many frames are there to be taken. Those that did not fit in the queue are missed. */
static uint64_t arrive(const struct memory_port *memory, struct playing_queue *queue, uint64_t now)
{
	if (!queue->cycles_apart)
		return UINT64_MAX;
	if (!queue->start)
		queue->start = now;
	uint64_t arrived = (uint64_t)((double)(now - queue->start) / queue->cycles_apart);
	for (; arrived - queue->taken > memory->descriptors && !schedule_is_over(&queue->schedule);
	     queue->taken++, queue->missed++)
		schedule_take(&queue->schedule);
	queue->waiting = schedule_is_over(&queue->schedule) ? 0 : arrived - queue->taken;
	return queue->waiting;
}

static struct rte_mbuf *play(const struct memory_port *memory, const struct playing_queue *queue,
			     struct turn turn)
{
	const struct stored_frame *stored = &queue->frames[turn.frame];
	const struct span bytes = { queue->bytes + stored->offset, stored->len };
	struct rte_mbuf *frame = frame_create(memory->pool, bytes);
	if (!frame)
		return NULL;
	/* The same change to both addresses leaves the frame's queue as it is. */
	for (unsigned i = 0; i < 2 && stored->address_ends[i]; i++) {
		const uint16_t end = load_le16(bytes.data + stored->address_ends[i]) ^ turn.variant;
		memcpy(rte_pktmbuf_mtod_offset(frame, void *, stored->address_ends[i]), &end, sizeof end);
	}
	frame_notes(frame)->wire_len = stored->len;
	frame_notes(frame)->format = stored->format;
	return frame;
}

/* DMA would not make a worker wait for memory, so a burst's waits at least overlap. */
static unsigned take_turns(struct playing_queue *queue, struct turn *turns, uint64_t wanted)
{
	unsigned count = 0;
	for (; count < wanted && !schedule_is_over(&queue->schedule); count++) {
		turns[count] = schedule_take(&queue->schedule);
		prefetch(&queue->frames[turns[count].frame]);
	}
	for (unsigned i = 0; i < count; i++)
		prefetch_all(queue->bytes + queue->frames[turns[i].frame].offset, 2 * (size_t)CACHE_LINE);
	return count;
}

/* A frame for which the pool has no buffer is missed, as a NIC would miss it. */
static unsigned play_burst(const struct memory_port *memory, struct playing_queue *queue,
			   struct rte_mbuf **frames, uint64_t wanted)
{
	uint64_t now_us = port_clock_us();
	struct turn turns[MAX_BURST];
	unsigned count = 0;
	for (unsigned i = 0, turn_count = take_turns(queue, turns, wanted); i < turn_count; i++) {
		if (i + 1 < turn_count) {
			const struct stored_frame *next = &queue->frames[turns[i + 1].frame];
			prefetch_all(queue->bytes + next->offset, next->len);
		}
		struct rte_mbuf *frame = play(memory, queue, turns[i]);
		queue->taken++;
		if (!frame) {
			queue->missed++;
			continue;
		}
		frame_notes(frame)->time_us = now_us;
		stamps_of(memory, frame)->arrived =
			queue->start + (uint64_t)((double)queue->taken * queue->cycles_apart);
		frames[count++] = frame;
	}
	return count;
}

/* Queues are timed only while all are busy: one that lags would otherwise have the machine to itself. */
static void time_steady_part(struct memory_port *memory, const struct playing_queue *queue,
			     struct meter *meter)
{
	bool is_steady = schedule_is_steady(&queue->schedule);
	if (meter->is_running && !is_steady)
		memory->is_winding_down = true;
	if (meter->is_running != (is_steady && !(memory->is_winding_down && meter->frames)))
		meter_toggle(meter);
}

static unsigned receive(struct port *port, unsigned index, struct rte_mbuf **frames, unsigned most)
{
	struct memory_port *memory = memory_of(port);
	struct playing_queue *queue = &memory->queues[index];
	struct meter *meter = &memory->meters[index];
	time_steady_part(memory, queue, meter);
	if (schedule_is_over(&queue->schedule) && !queue->ended) {
		queue->ended = true;
		if (atomic_fetch_add(&memory->queues_ended, 1) + 1 == port->rx_queues)
			port->ended = true;
	}
	uint64_t now = rte_rdtsc();
	unsigned count = play_burst(memory, queue, frames, min_u64(arrive(memory, queue, now), most));
	uint64_t bytes = 0;
	for (unsigned i = 0; i < count; i++) {
		stamps_of(memory, frames[i])->received = now;
		bytes += frames[i]->pkt_len;
	}
	if (meter->is_running)
		meter_note_received(meter, count, bytes, now);
	return count;
}

static unsigned transmit(struct port *port, unsigned index, struct rte_mbuf **frames, unsigned count)
{
	struct memory_port *memory = memory_of(port);
	struct meter *meter = &memory->meters[index];
	bool is_timed = meter->is_running && memory->playback.rate;
	uint64_t now = rte_rdtsc();
	for (unsigned i = 0; is_timed && i < count; i++)
		meter_note_sent(meter, stamps_of(memory, frames[i]), now);
	frames_free(frames, count);
	return count;
}

static int backlog(struct port *port, unsigned index)
{
	return (int)(memory_of(port)->queues[index].waiting * PERCENT / memory_of(port)->descriptors);
}

static uint64_t missed(struct port *port)
{
	uint64_t total = 0;
	for (unsigned i = 0; i < port->rx_queues; i++)
		total += memory_of(port)->queues[i].missed;
	return total;
}

static bool close_port(struct port *port)
{
	struct memory_port *memory = memory_of(port);
	for (unsigned i = 0; i < port->rx_queues; i++) {
		free(memory->queues[i].frames);
		free(memory->queues[i].bytes);
	}
	free(memory);
	return true;
}

static void store(struct memory_port *memory, FILE **streams, const struct decoder *decoder,
		  const struct captured *frame)
{
	struct packet packet = { .data = (uint8_t *)frame->bytes.data,
				 .len = (uint32_t)frame->bytes.len,
				 .link = link_formats[frame->format].link };
	decode_packet(decoder, &packet);
	unsigned index = packet.ip_version ? spread_worker(spread_hash(&packet), memory->port.rx_queues) : 0;
	struct playing_queue *queue = &memory->queues[index];
	struct stored_frame *stored = APPEND(queue->frames, queue->count);
	*stored = (struct stored_frame){ .offset = (size_t)ftell(streams[index]),
					 .len = packet.len,
					 .format = frame->format };
	if (packet.ip_version && packet.l3 < SEGMENT_BYTES / 2) {
		stored->address_ends[0] =
			packet.l3 + (packet.ip_version == 4 ? SOURCE_END_V4 : SOURCE_END_V6);
		stored->address_ends[1] =
			packet.l3 + (packet.ip_version == 4 ? DESTINATION_END_V4 : DESTINATION_END_V6);
	}
	fwrite(packet.data, 1, packet.len, streams[index]);
	memory->frame_count++;
}

static void load(struct memory_port *memory, struct capture_file *file, const struct settings *settings)
{
	FILE *streams[MAX_WORKERS] = { 0 };
	for (unsigned i = 0; i < memory->port.rx_queues; i++)
		streams[i] = heap_stream((char **)&memory->queues[i].bytes, &memory->queues[i].bytes_len);
	struct counters uncounted = { 0 };
	for (struct captured frame; capture_file_read(file, &frame);)
		store(memory, streams, &(struct decoder){ settings, &uncounted }, &frame);
	for (unsigned i = 0; i < memory->port.rx_queues; i++)
		fclose(streams[i]);
}

struct port *memory_port_open(const struct playback *playback, const struct port_config *config,
			      struct error *error)
{
	static const struct rte_mbuf_dynfield stamps = { .name = "weir_bench_stamps",
							 .size = sizeof(struct stamps),
							 .align = _Alignof(struct stamps) };
	static const struct port_ops ops = { .receive = receive,
					     .send = transmit,
					     .backlog = backlog,
					     .missed = missed,
					     .close = close_port };
	int stamps_offset = rte_mbuf_dynfield_register(&stamps);
	if (stamps_offset < 0) {
		error_set(error, "a packet buffer has no room for time stamps");
		return NULL;
	}
	struct capture_file *file = capture_file_open(playback->capture, error);
	if (!file)
		return NULL;
	struct memory_port *memory = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof *memory);
	if (!memory)
		heap_exhausted();
	*memory = (struct memory_port){
		.port = { .ops = &ops,
			  .driver = "memory",
			  .rx_queues = config->rx_queues,
			  .tx_queues = config->tx_queues,
			  .descriptor = -1 },
		.playback = *playback,
		.pool = config->pool,
		.stamps_offset = stamps_offset,
		.descriptors = config->settings->port_descriptors,
	};
	load(memory, file, config->settings);
	capture_file_close(file);
	if (memory->frame_count)
		return &memory->port;
	close_port(&memory->port);
	error_set(error, "%s holds no packets", playback->capture);
	return NULL;
}

void memory_port_rewind(struct port *port, struct meter *meters, bool steady_only)
{
	struct memory_port *memory = memory_of(port);
	const struct playback *playback = &memory->playback;
	memory->meters = meters;
	memory->queues_ended = 0;
	memory->is_winding_down = false;
	port->ended = false;
	for (unsigned i = 0; i < port->rx_queues; i++) {
		struct playing_queue *queue = &memory->queues[i];
		double rate = playback->rate * (double)queue->count / (double)memory->frame_count;
		queue->cycles_apart = rate ? (double)rte_get_tsc_hz() / rate : 0;
		queue->taken = queue->missed = queue->waiting = queue->start = 0;
		queue->ended = false;
		schedule_init(&queue->schedule, queue->count, playback->laps, playback->copies, steady_only);
	}
}

const struct stamps *memory_port_stamps(struct port *port, struct rte_mbuf *frame)
{
	return stamps_of(memory_of(port), frame);
}
