#include "bench/memory_port.h"

#include "port/capture_file.h"
#include "weir/heap.h"
#include "weir/spread.h"

/* Where each address's last 16 bits lie in the IP header. */
enum { SOURCE_END_V4 = 14, DESTINATION_END_V4 = 18, SOURCE_END_V6 = 22, DESTINATION_END_V6 = 38 };

static const double seconds_a_us = 1e-6;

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
	uint64_t taken, missed, waiting, start_us;
	bool ended;
};

struct memory_port {
	struct playing_queue queues[WORKERS_MOST];
	struct port port;
	struct playback playback;
	struct rte_mempool *pool;
	uint64_t descriptors, frame_count;
	atomic_uint queues_ended;
};

static struct memory_port *memory_of(struct port *port)
{
	return CONTAINER_OF(port, struct memory_port, port);
}

/* How many frames are there to be taken. Those that did not fit in the queue are missed. */
static uint64_t arrive(const struct memory_port *memory, struct playing_queue *queue, uint64_t now_us)
{
	uint64_t total = queue->count * memory->playback.laps;
	if (!memory->playback.rate)
		return total - queue->taken;
	if (!queue->start_us)
		queue->start_us = now_us;
	double rate = memory->playback.rate * (double)queue->count / (double)memory->frame_count;
	uint64_t arrived =
		min_u64((uint64_t)((double)(now_us - queue->start_us) * seconds_a_us * rate), total);
	queue->waiting = min_u64(arrived - min_u64(queue->taken, arrived), memory->descriptors);
	uint64_t lost = arrived - min_u64(queue->taken + queue->waiting, arrived);
	queue->missed += lost;
	queue->taken += lost;
	return queue->waiting;
}

static struct rte_mbuf *play(const struct memory_port *memory, const struct playing_queue *queue)
{
	const struct stored_frame *stored = &queue->frames[queue->taken % queue->count];
	struct rte_mbuf *frame =
		frame_create(memory->pool, (struct span){ queue->bytes + stored->offset, stored->len });
	if (!frame)
		return NULL;
	/* The same change to both addresses leaves the frame's queue as it is. */
	uint64_t lap = queue->taken / queue->count;
	for (unsigned i = 0; i < 2 && stored->address_ends[i]; i++) {
		uint8_t *end = rte_pktmbuf_mtod_offset(frame, uint8_t *, stored->address_ends[i]);
		end[0] ^= (uint8_t)lap;
		end[1] ^= (uint8_t)(lap >> CHAR_BIT);
	}
	frame_notes(frame)->wire_len = stored->len;
	frame_notes(frame)->format = stored->format;
	return frame;
}

static unsigned receive(struct port *port, unsigned index, struct rte_mbuf **frames, unsigned most)
{
	struct memory_port *memory = memory_of(port);
	struct playing_queue *queue = &memory->queues[index];
	uint64_t now_us = port_clock_us();
	uint64_t wanted = min_u64(arrive(memory, queue, now_us), most);
	unsigned count = 0;
	for (; count < wanted && (frames[count] = play(memory, queue)); count++, queue->taken++)
		frame_notes(frames[count])->time_us = now_us;
	if (!queue->ended && queue->taken == queue->count * memory->playback.laps) {
		queue->ended = true;
		if (atomic_fetch_add(&memory->queues_ended, 1) + 1 == port->rx_queues)
			port->ended = true;
	}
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
	FILE *streams[WORKERS_MOST] = { 0 };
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
	static const struct port_ops ops = {
		.receive = receive, .backlog = backlog, .missed = missed, .close = close_port
	};
	struct capture_file *file = capture_file_open(playback->capture, error);
	if (!file)
		return NULL;
	struct memory_port *memory = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof *memory);
	if (!memory)
		heap_exhausted();
	*memory = (struct memory_port){
		.port = { .ops = &ops, .driver = "memory", .rx_queues = config->rx_queues, .descriptor = -1 },
		.playback = *playback,
		.pool = config->pool,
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
