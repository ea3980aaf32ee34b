/* Where frames come from and go to. Each queue of a port is used by one worker only. */
#pragma once

#include <stdatomic.h>

#include "port/frame.h"
#include "port/pair.h"

struct port;

struct port_ops {
	/* Gives frames, with the port's part of their notes set. */
	unsigned (*receive)(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned most);
	/* Takes as many as it returns, from the front. It must not change them: the store may still refer to
	 * them. */
	unsigned (*send)(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned count);
	/* Optional, for a port that must be told of a frame that it gave and that weir drops. Borrows it. */
	void (*discard)(struct port *port, unsigned queue, struct rte_mbuf *frame);
	/* Optional, for a port that gathers what it is told. Called at the end of each turn. */
	void (*flush)(struct port *port, unsigned queue);
	/* Optional: how full a receive queue is, in percent; negative if the driver cannot tell. */
	int (*backlog)(struct port *port, unsigned queue);
	/* Optional: frames lost before weir received them. For the main thread, as some drivers block in it.
	 */
	uint64_t (*missed)(struct port *port);
	/* Optional, and for the main thread. The second is false if the driver cannot do it. */
	bool (*has_link)(struct port *port);
	bool (*set_link)(struct port *port, bool up);
	/* False if something failed on the way; it was reported then. */
	bool (*close)(struct port *port);
};

/* What flow rules need to know of a DPDK device. */
struct ethdev {
	uint16_t id;
	bool has_hairpin; /* its receive queue after the workers' leads to the other port */
	uint64_t rss_types;
	uint8_t rss_key_len, rss_key[UINT8_MAX];
};

struct port {
	const struct port_ops *ops;
	const char *driver;
	const struct ethdev *ethdev; /* or NULL */
	const char *interface;	     /* the kernel's name for it, or NULL */
	unsigned rx_queues;
	unsigned tx_queues;	  /* 0 if it sends nothing */
	int descriptor;		  /* readable when frames wait, or -1 */
	const int *queue_sockets; /* or NULL; else one such descriptor for each receive queue */
	bool is_capture;	  /* it has its own clock, and waits for the workers */
	bool is_mapped; /* its frames lie one after another in a file, and nothing puts them into the cache */
	bool is_kernel; /* the kernel needs CPU time to feed it */
	bool is_shareable; /* the weir that replaces this one can open it meanwhile */
	bool is_sparse;	   /* it gives only the frames that a card finds suspicious */
	bool keeps_frames; /* its driver does not give all its buffers back when it is closed */
	atomic_bool ended; /* it has given its last frame */
	uint64_t size;	   /* of a capture's files; 0 if unknown */
};

struct port_config {
	const struct settings *settings;
	struct rte_mempool *pool;
	unsigned rx_queues, tx_queues; /* wanted; a port may have fewer */
	const char *hairpin_peer;      /* the port that a NIC may forward to by itself, or NULL */
	bool is_urgent;	      /* the wire is waiting, so the other ports must not wait for its link */
	const int *inherited; /* or NULL: the `queue_sockets` of the weir that this one replaces */
};

/* `path` is a file, a folder of them or "-". What is sent goes to `out_path`, unless that is NULL. */
struct port *capture_open(const char *path, const char *out_path, struct rte_mempool *pool,
			  struct error *error);

bool port_has_link(struct port *port);
/* Takes the link down, so that the far end notices, or up again. False if that cannot be done. */
bool port_set_link(struct port *port, bool up);

/* The clock of live ports. */
uint64_t port_clock_us(void);
