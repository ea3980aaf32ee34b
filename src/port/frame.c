#include "port/frame.h"

#include <rte_errno.h>

enum { NOTES_BYTES = RTE_CACHE_LINE_ROUNDUP(sizeof(struct frame_notes)) };

static void hold(void *frame)
{
	rte_mbuf_refcnt_update(frame, 1);
}

static void release(void *frame)
{
	frame_free(frame);
}

const struct frame_ops frame_references = { .hold = hold, .release = release };

static bool populate(struct rte_mempool *pool, struct error *error)
{
	/* A stack hands out the buffer freed last, which is still in the cache. */
	if (rte_mempool_set_ops_byname(pool, "stack", NULL) != 0)
		return error_set(error,
				 "DPDK's stack mempool driver is missing; install librte-mempool-stack");
	rte_pktmbuf_pool_init(pool,
			      &(struct rte_pktmbuf_pool_private){ RTE_MBUF_DEFAULT_BUF_SIZE, NOTES_BYTES });
	int result = rte_mempool_populate_default(pool);
	if (result < 0)
		return error_set(error, "%s", rte_strerror(-result));
	rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
	return true;
}

struct rte_mempool *frame_pool_create(unsigned frames, struct error *error)
{
	/*
	 * Without hugepages DPDK would give each buffer a page to itself, for DMA's sake. They would then all
	 * share a few cache sets, and the last of them would lie outside the region that AF_XDP maps.
	 */
	unsigned flags = rte_eal_has_hugepages() || rte_eal_has_pci() ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG;
	struct rte_mempool *pool = rte_mempool_create_empty(
		"frames", frames, sizeof(struct rte_mbuf) + NOTES_BYTES + RTE_MBUF_DEFAULT_BUF_SIZE,
		POOL_CACHE_FRAMES, sizeof(struct rte_pktmbuf_pool_private), (int)rte_socket_id(), flags);
	if (pool ? populate(pool, error) : error_set(error, "%s", rte_strerror(rte_errno)))
		return pool;
	error_prefix(error, "cannot make a pool of %u packet buffers: ", frames);
	rte_mempool_free(pool);
	return NULL;
}

/* Moves as much as fits from the front of `bytes` into a new segment. */
static struct rte_mbuf *segment_create(struct rte_mempool *pool, struct span *bytes)
{
	size_t len = min_u64(bytes->len, SEGMENT_BYTES);
	struct rte_mbuf *segment = rte_mbuf_raw_alloc(pool);
	if (UNLIKELY(!segment))
		return NULL;
	FRAME_ARRIVES(segment);
	rte_pktmbuf_reset(segment);
	segment->pkt_len = segment->data_len = (uint16_t)len;
	segment->buf_addr = (char *)(segment + 1) + NOTES_BYTES; /* it may have borrowed before */
	/* If gcc knows a bound, it copies with `rep movs`, which is slow for short frames. */
	memcpy(rte_pktmbuf_mtod(segment, void *), span_take(bytes, len), HELD(len));
	return segment;
}

struct rte_mbuf *frame_create(struct rte_mempool *pool, struct span bytes)
{
	struct rte_mbuf *frame = segment_create(pool, &bytes);
	if (UNLIKELY(!frame))
		return NULL;
	for (struct rte_mbuf *last = frame; bytes.len; last = last->next) {
		last->next = segment_create(pool, &bytes);
		if (!last->next) {
			frame_free(frame);
			return NULL;
		}
		frame->nb_segs++;
		frame->pkt_len += last->next->data_len;
	}
	memset(frame_notes(frame), 0, offsetof(struct frame_notes, decoded));
	return frame;
}

void frame_free(struct rte_mbuf *frame)
{
	while (frame) {
		struct rte_mbuf *next = frame->next;
		struct rte_mbuf *unused = rte_pktmbuf_prefree_seg(frame);
		FRAME_LEAVES(frame);
		if (unused)
			rte_mbuf_raw_free(unused);
		frame = next;
	}
}

void frames_free(struct rte_mbuf **frames, unsigned count)
{
	unsigned unused = 0;
	for (unsigned i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];
		if (UNLIKELY(frame->nb_segs > 1 || rte_mbuf_refcnt_read(frame) > 1)) {
			frame_free(frame);
		} else {
			FRAME_LEAVES(frame);
			frames[unused++] = frame;
		}
	}
	if (unused)
		rte_mempool_put_bulk(frames[0]->pool, (void **)frames, unused);
}

void frame_scatter(struct rte_mbuf *frame, const uint8_t *bytes)
{
	for (; frame; bytes += frame->data_len, frame = frame->next)
		memcpy(rte_pktmbuf_mtod(frame, void *), bytes, frame->data_len);
}
