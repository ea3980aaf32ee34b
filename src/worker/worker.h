/*
 * One worker, and the path of a frame through it:
 *
 *     port --> worker.c --> inspect.c --> egress.c --> port
 *              decode, spread   verdict       send, drop, reject
 *
 * Workers share only the rings between them, each with one producer and one consumer. A frame crosses at most
 * four: to the worker that owns its addresses, to the one that owns its ports, on to an overflow worker, and
 * to the worker that owns a transmit queue. All frames of a flow take the same way, so they stay in order.
 * With a queue for each worker and no overload, none crosses any.
 */
#pragma once

#include <rte_ring.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "decode/defrag.h"
#include "worker/overload.h"
#include "worker/team_config.h"

/* At the end, a phase begins once every worker has left the one before, so no frame is left in a ring. */
enum phase { PHASE_RECEIVE, PHASE_SPREAD, PHASE_SPREAD_BY_PORTS, PHASE_DIVERT, PHASE_SEND, PHASES };

struct team {
	struct team_config config;
	struct match_shared *shared;
	unsigned size;
	struct worker **workers;
	struct rte_ring **rings; /* [to * size + from] */
	bool on_capture;	 /* nothing may be lost, and time is the packets' */
	bool has_one_receiver, sleeps, may_run, has_ended;
	struct span state; /* that the workers begin with */
	atomic_bool stopping;
	atomic_uint left[PHASES];
	atomic_uint running;
	task_fn *task;
	void *task_argument;
	atomic_uint tasks_given;
	uint64_t missed[MAX_PORTS]; /* as last measured */
	sem_t prepared, released;
	int finished; /* an eventfd */
};

static inline struct rte_ring *team_ring(const struct team *team, unsigned from, unsigned to)
{
	return team->rings[to * team->size + from];
}

struct outbox {
	unsigned count;
	struct rte_mbuf *frames[MAX_BURST];
};

struct worker {
	/* Packets that wait to be inspected together. */
	struct packet batch[MAX_BURST];
	struct rte_mbuf *batch_frames[MAX_BURST];
	unsigned batch_count;

	struct team *team;
	const struct settings *settings;
	unsigned index;
	bool is_inline, is_overflow, spreads_by_ports;
	uint64_t now_us;

	struct profile *profile; /* or NULL */
	struct tracer *tracer;	 /* or NULL */
	struct arena *arena;
	struct event_sink *events;
	struct engine *engine;
	struct walker *walker;	   /* drives the engine, if there is a policy graph */
	struct offload_lane *lane; /* NULL without a card */
	struct defrag *defrag;
	struct decoder decoder;
	struct decoder recoder; /* for a second look at a packet, which must not count again */
	struct decoder opener;	/* whichever of the two suits the frame whose layers are being opened */
	bool is_reopening;	/* another worker has inspected that frame's wrappers */
	uint8_t layered_place;	/* of the innermost packet of the frame being inspected */
	unsigned held_segments;

	struct overload overload;
	uint64_t taken_in_a_row[MAX_PORTS]; /* frames, since the queue was last empty */
	unsigned port_depth[MAX_PORTS];
	unsigned nap_us;
	double ns_a_cycle;
	atomic_uint tasks_done;
	atomic_bool has_saved, has_finished;
	struct saver saved;
	struct port_traffic traffic[MAX_PORTS];

	struct outbox to_port[MAX_PORTS];
	struct outbox *to_worker;

	struct counters counters, uncounted;
	uint8_t scratch[MAX_FRAME_BYTES]; /* the bytes of the one chained frame being handled */
};

/* worker.c. On the worker's own lcore, so that its memory is on its own NUMA node. */
struct worker *worker_create(struct team *team, unsigned index);
void worker_run(struct worker *worker);
void worker_destroy(struct worker *worker);
/* Takes the frames that another worker has for this one. Returns how many. */
unsigned worker_poll_worker(struct worker *worker, unsigned from);

/* housekeeping.c */
static inline bool housekeeping_waits(const struct worker *worker)
{
	return atomic_load(&worker->tasks_done) != atomic_load(&worker->team->tasks_given);
}
void housekeeping_run(struct worker *worker);

/* inspect.c */
bool inspect_init(struct worker *worker);
void inspect_fini(struct worker *worker);
/* Where the next packet is to be decoded. */
static inline struct packet *inspect_slot(struct worker *worker)
{
	return HELD(&worker->batch[worker->batch_count]);
}
/* Takes the frame whose packet is in the slot. Unless it needs further passes, its verdict comes by the next
 * inspect_flush(). */
void inspect_frame(struct worker *worker, struct rte_mbuf *frame, struct packet *slot);
void inspect_flush(struct worker *worker);
/* Takes a frame that `is_copy`. */
void inspect_copy(struct worker *worker, struct rte_mbuf *frame, struct packet *packet);
/* Gives the policy graph's ring its share of a turn. Returns how many passes it made. */
unsigned inspect_recirculate(struct worker *worker, unsigned arrivals);

/* egress.c. Each takes the frame. */
void egress_forward(struct worker *worker, struct rte_mbuf *frame);
/* It overwrites the array. */
void egress_forward_all(struct worker *worker, struct rte_mbuf **frames, unsigned count);
void egress_drop(struct worker *worker, struct rte_mbuf *frame, enum drop_reason reason);
/* To another worker, which inspects it; its packet is in its notes. */
void egress_hand_over(struct worker *worker, struct rte_mbuf *frame, unsigned to);
void egress_reject(struct worker *worker, const struct packet *packet);
/* Forwards it once the card has given up its connection. The second is the lane's `release`. */
void egress_delay(struct worker *worker, struct rte_mbuf *frame);
void egress_release(void *user, void *frame);
void egress_flush(struct worker *worker);

/* balance.c: which worker inspects what. */
/* Where a frame goes next. Unless `is_placed`, that worker may yet hand it on. */
unsigned balance_owner(const struct worker *worker, const struct packet *packet, bool *is_placed);
/* Where it ends up, for a packet that is no tunnel or fragment. */
unsigned balance_owner_of_flow(const struct worker *worker, const struct packet *packet);
/* How many frames to ask a live port for. */
unsigned balance_burst(const struct worker *worker, unsigned index);
/* Call after each burst from a port, and balance_observe() before inspecting. */
void balance_note_burst(struct worker *worker, unsigned index, unsigned count);
void balance_observe(struct worker *worker);
/* The engine's `place_flow`. */
uint8_t balance_place_flow(void *user);
