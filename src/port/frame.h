/* Frames: mbufs, possibly chained, with weir's notes in their private area. Each has one owning worker. */
#pragma once

#include <rte_mbuf.h>

#include "base/error.h"
#include "decode/decode.h"

enum { MAX_FRAME_BYTES = 256 * 1024, SEGMENT_BYTES = RTE_MBUF_DEFAULT_DATAROOM };
enum { MAX_FRAME_SEGMENTS = MAX_FRAME_BYTES / SEGMENT_BYTES, POOL_CACHE_FRAMES = 256 };

/*
 * DPDK's rings and pools order memory in ways that ThreadSanitizer cannot see. These two mark where a frame
 * leaves one thread and where it reaches the next.
 */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define FRAME_LEAVES(frame) __tsan_release(frame)
#define FRAME_ARRIVES(frame) __tsan_acquire(frame)
#else
#define FRAME_LEAVES(frame) ((void)(frame))
#define FRAME_ARRIVES(frame) ((void)(frame))
#endif

/* In `ol_flags`: the kernel vouches for the bytes, and fills the checksums in later, so they must stay as
 * they are. */
#define FRAME_CHECKSUM_PENDING RTE_MBUF_F_LAST_FREE

struct frame_notes {
	/* Set by the port. */
	uint64_t time_us;
	uint32_t wire_len;
	uint8_t format;	     /* index into link_formats */
	bool is_from_server; /* a guess, by a port that `is_sparse` */
	struct {
		uint32_t id, mark;
		uint8_t queue;
	} queued; /* which of the firewall's packets it is a copy of */

	/* The workers'. */
	uint8_t way_out;       /* a port's index */
	bool has_verdict;      /* it only needs sending */
	bool is_reply;	       /* made by weir, so neither received nor forwarded */
	bool is_rewritten;     /* weir has changed its bytes */
	bool is_placed;	       /* it is at, or on its way to, the worker of its flow */
	bool is_copy;	       /* of a packet out of a tunnel or fragments, only to be inspected */
	struct packet decoded; /* only while it crosses to another worker */
};

static inline struct frame_notes *frame_notes(struct rte_mbuf *frame)
{
	return rte_mbuf_to_priv(frame);
}

extern const struct frame_ops frame_references;

/* On the calling lcore's NUMA node. */
struct rte_mempool *frame_pool_create(unsigned frames, struct error *error);

/* A frame with a copy of at most MAX_FRAME_BYTES bytes and blank notes; NULL while the pool is too low. */
struct rte_mbuf *frame_create(struct rte_mempool *pool, struct span bytes);
/*
 * Makes a buffer fresh from a pool the same, pointing at up to 65,535 bytes that outlive it. Not for a pool
 * that a device uses.
 */
static inline void frame_borrow(struct rte_mbuf *frame, struct span bytes)
{
	FRAME_ARRIVES(frame);
	frame->buf_addr = (void *)bytes.data;
	frame->data_off = 0;
	frame->ol_flags = frame->packet_type = 0;
	frame->pkt_len = frame->data_len = (uint16_t)bytes.len;
	memset(frame_notes(frame), 0, offsetof(struct frame_notes, decoded));
}

void frame_free(struct rte_mbuf *frame);
/* All are of one pool. It overwrites the array. */
void frames_free(struct rte_mbuf **frames, unsigned count);

/* In place, or for a chain gathered into `scratch`, which has room for MAX_FRAME_BYTES. */
static inline uint8_t *frame_bytes(struct rte_mbuf *frame, uint8_t *scratch)
{
	return (uint8_t *)rte_pktmbuf_read(frame, 0, frame->pkt_len, scratch);
}

/* Writes gathered bytes back into their chain. */
void frame_scatter(struct rte_mbuf *frame, const uint8_t *bytes);
