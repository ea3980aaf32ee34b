#include "worker/team.h"

#include <rte_launch.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/heap.h"
#include "worker/saved_state.h"
#include "worker/worker.h"

enum { STOP_POLL_US = 50 };

unsigned team_frames(const struct settings *settings, unsigned live_ports)
{
	/* A pool's cache grows to half as much again as its size. A burst may be in each outbox and in the
	 * batch. */
	uint64_t size = team_size(settings);
	uint64_t each = settings->stream_frames + settings->defrag_frames + settings->policy_ring +
			2 * POOL_CACHE_FRAMES + 2 * MAX_FRAME_SEGMENTS + (size + live_ports + 2) * MAX_BURST;
	if (live_ports)
		each += MAX_OFFLOAD_DELAYED;
	if (size > 1)
		each += 2 * settings->worker_ring;
	return (unsigned)(size * (each + 2 * settings->port_descriptors * live_ports));
}

static struct rte_ring *ring_create(unsigned frames)
{
	unsigned slots = rte_align32pow2(frames);
	struct rte_ring *ring = aligned_alloc(RTE_CACHE_LINE_SIZE, (size_t)rte_ring_get_memsize(slots));
	if (!ring)
		heap_exhausted();
	rte_ring_init(ring, "handover", slots, RING_F_SP_ENQ | RING_F_SC_DEQ);
	return ring;
}

static bool should_sleep(const struct team_config *config)
{
	if (config->settings->worker_idle != WORKER_IDLE_AUTO)
		return config->settings->worker_idle == WORKER_IDLE_SLEEP;
	for (unsigned i = 0; i < config->port_count; i++)
		if (config->ports[i]->is_kernel || config->ports[i]->is_capture)
			return true;
	return false;
}

static bool has_one_receiver(const struct team_config *config)
{
	for (unsigned i = 0; i < config->port_count; i++)
		if (config->ports[i]->rx_queues > 1)
			return false;
	return true;
}

static bool all_prepared(const struct team *team)
{
	for (unsigned i = 0; i < team->size; i++)
		if (!team->workers[i])
			return false;
	return true;
}

static void wait_for(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0)
		;
}

static void live(struct worker *worker)
{
	worker_restore(worker, worker->team->state);
	sem_post(&worker->team->prepared);
	worker_run(worker);
	if (worker->team->config.saves_state)
		worker_save(worker);
	atomic_store(&worker->has_saved, true);
	engine_flush(worker->engine);
	atomic_store(&worker->has_finished, true);
}

static int lcore_main(void *argument)
{
	struct team *team = argument;
	int finished = team->finished;
	unsigned index = atomic_fetch_add(&team->running, 1);
	team->workers[index] = worker_create(team, index);
	sem_post(&team->prepared);
	wait_for(&team->released);
	if (team->may_run)
		live(team->workers[index]);
	if (atomic_fetch_sub(&team->running, 1) == 1)
		eventfd_write(finished, 1);
	return 0;
}

/* One at a time, so that the workers take the lcores in order. */
static bool launch(struct team *team, struct error *error)
{
	unsigned lcore = (unsigned)-1;
	for (unsigned i = 0; i < team->size; i++) {
		lcore = rte_get_next_lcore(lcore, true, false);
		rte_eal_remote_launch(lcore_main, team, lcore);
		wait_for(&team->prepared);
	}
	const struct team_config *config = &team->config;
	team->may_run =
		all_prepared(team)
			? !config->await_state || config->await_state(config->user, team, &team->state, error)
			: error_set(error,
				    "not enough memory for the workers; lower `memory` or `flow.capacity`");
	match_shared_restore(team->shared, team->state);
	for (unsigned i = 0; i < team->size; i++)
		sem_post(&team->released);
	for (unsigned i = 0; team->may_run && i < team->size; i++)
		wait_for(&team->prepared);
	return team->may_run;
}

struct team *team_start(const struct team_config *config, struct error *error)
{
	int finished = eventfd(0, EFD_CLOEXEC);
	if (finished < 0) {
		error_set(error, "cannot start the workers: %m");
		return NULL;
	}
	struct team *team = heap_zalloc(1, sizeof *team);
	*team = (struct team){
		.config = *config,
		.shared = match_shared_create(config->settings),
		.size = team_size(config->settings),
		.on_capture = config->ports[0]->is_capture,
		.has_one_receiver = has_one_receiver(config),
		.sleeps = should_sleep(config),
		.finished = finished,
	};
	sem_init(&team->prepared, false, 0);
	sem_init(&team->released, false, 0);
	team->workers = heap_zalloc(team->size, sizeof *team->workers);
	team->rings = heap_zalloc(team->size * team->size, sizeof *team->rings);
	for (unsigned i = 0; i < team->size * team->size; i++)
		team->rings[i] = ring_create((unsigned)config->settings->worker_ring);
	if (!launch(team, error)) {
		team_wait(team);
		team_destroy(team);
		return NULL;
	}
	return team;
}

int team_descriptor(const struct team *team)
{
	return team->finished;
}

void team_stop(struct team *team)
{
	atomic_store(&team->stopping, true);
}

void team_wait(struct team *team)
{
	if (team->has_ended)
		return;
	team->has_ended = true;
	/* DPDK's own wait spins, so it comes second. */
	eventfd_t ignored;
	eventfd_read(team->finished, &ignored);
	rte_eal_mp_wait_lcore();
	for (unsigned i = 0; team->config.profile && all_prepared(team) && i < team->size; i++)
		profile_add(team->config.profile, team->workers[i]->profile);
}

void team_await_last_burst(const struct team *team)
{
	while (atomic_load(&team->left[PHASE_RECEIVE]) < team->size)
		usleep(STOP_POLL_US);
}

void team_save_shared(const struct team *team, struct saver *saver)
{
	while (atomic_load(&team->left[PHASES - 1]) < team->size)
		usleep(STOP_POLL_US);
	/* A capture has its own time, by which nothing is known to have expired. */
	match_shared_save(team->shared, team->on_capture ? 0 : port_clock_us(), saver);
}

struct span team_saved(const struct team *team, unsigned worker)
{
	const struct worker *saver = team->workers[worker];
	while (!atomic_load(&saver->has_saved))
		usleep(STOP_POLL_US);
	return (struct span){ saver->saved.bytes, saver->saved.len };
}

const struct counters *team_counters(const struct team *team, unsigned worker)
{
	return &team->workers[worker]->counters;
}

void team_add_counters(const struct team *team, struct counters *sum)
{
	for (unsigned i = 0; i < team->size; i++)
		counters_add(sum, team_counters(team, i));
}

struct node_counts *team_node_counts(const struct team *team)
{
	struct node_counts *sums = heap_zalloc(MAX_POLICY_NODES + 1, sizeof *sums);
	for (unsigned i = 0; i < team->size; i++)
		walker_add_node_counts(team->workers[i]->walker, sums);
	return sums;
}

void team_destroy(struct team *team)
{
	for (unsigned i = 0; i < team->size; i++)
		worker_destroy(team->workers[i]);
	for (unsigned i = 0; i < team->size * team->size; i++)
		free(team->rings[i]);
	match_shared_destroy(team->shared);
	sem_destroy(&team->prepared);
	sem_destroy(&team->released);
	close(team->finished);
	free(team->rings);
	free(team->workers);
	free(team);
}
