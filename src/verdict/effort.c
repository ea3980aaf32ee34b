#include "verdict/effort.h"

#include <time.h>

#include "verdict/limit.h"

enum { GRACE_NS = 500000, NS_PER_MS = 1000000, FRAMING_BYTES = 24 };
/* A flow gets no state just to remember less. */
enum { NOTABLE_NS = 20000 };

/* A flow that is paced waits a thousand times its excess. */
enum { MAX_PAUSE_US = 2000000 };
/* Ten times what the costliest honest bytes take, and enough for a page fault in a busy virtual machine. */
enum { PACKET_NS = 50000000, PACKET_NS_A_BYTE = 200 };

enum { SUSPECT_GAP_NS = 200000, NS_PER_S = 1000000000 };

static uint64_t read_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

/* No flow may be charged for time in which the thread did not run, so a long gap is checked. */
uint64_t effort_clock_ns(void)
{
	static _Thread_local uint64_t last_ns, ran_ns;
	uint64_t now_ns = read_ns(CLOCK_MONOTONIC), gap_ns = now_ns - last_ns;
	last_ns = now_ns;
	ran_ns = gap_ns < SUSPECT_GAP_NS ? ran_ns + gap_ns : read_ns(CLOCK_THREAD_CPUTIME_ID);
	return ran_ns;
}

static uint64_t elapsed_ns(const struct effort *effort)
{
	return max_u64(effort->clock_ns(), effort->started_ns) - effort->started_ns;
}

static uint64_t allowance_ns(const struct verdict *verdict)
{
	const struct flow *flow = verdict->match->flow;
	uint64_t packets = (uint64_t)flow->packets[TO_SERVER] + flow->packets[TO_CLIENT];
	return GRACE_NS + verdict->settings->effort_ns *
				  (flow->bytes[TO_SERVER] + flow->bytes[TO_CLIENT] + packets * FRAMING_BYTES);
}

/* How much of `packet_ns` lies beyond the flow's allowance; 1 at least, if the flow is past that already. */
static int64_t excess_ns(const struct verdict *verdict, uint64_t packet_ns)
{
	const struct flow_storage *storage = verdict->match->flow->storage;
	uint64_t used = (storage ? storage->effort_ns : 0) + packet_ns, allowed = allowance_ns(verdict);
	return used > allowed ? (int64_t)min_u64(used - allowed, packet_ns + 1) : 0;
}

static uint64_t bytes_seen(const struct verdict *verdict)
{
	return verdict->counters->value[COUNTER_detect_raw_bytes] +
	       verdict->counters->value[COUNTER_detect_body_bytes];
}

static bool is_paced_instead(const struct verdict *verdict)
{
	struct flow *flow = match_real_flow(verdict->match);
	return verdict->match->packet && limit_guards(verdict, flow, COVERS_HEADERS);
}

bool effort_check(struct verdict *verdict)
{
	struct effort *effort = &verdict->effort;
	if (!verdict->match->flow)
		return true;
	uint64_t packet_ns = effort->started_ns ? elapsed_ns(effort) : 0;
	if (!effort->started_ns) {
		effort->started_ns = effort->clock_ns();
		effort->bytes_before = bytes_seen(verdict);
	}
	if (excess_ns(verdict, packet_ns) <= effort->reserve_ns)
		return true;
	/* The stream has taken this packet, so it is finished; only those after it can be paced. */
	bool is_paced = is_paced_instead(verdict);
	if (is_paced &&
	    packet_ns < PACKET_NS + PACKET_NS_A_BYTE * (bytes_seen(verdict) - effort->bytes_before))
		return true;
	effort->is_refused = true;
	limit_meet(verdict, is_paced ? LIMIT_packet_time : LIMIT_effort, COVERS_HEADERS);
	return false;
}

void effort_charge(struct verdict *verdict)
{
	struct effort *effort = &verdict->effort;
	struct flow *flow = verdict->match->flow;
	uint64_t packet_ns = elapsed_ns(effort);
	int64_t excess = excess_ns(verdict, packet_ns);
	effort->reserve_ns = effort->reserve_ns > excess ? effort->reserve_ns - excess : 0;
	verdict->pacing.is_on |= !effort->reserve_ns;
	/* Being refused is not charged, or a flow of small packets would never be inspected again. */
	if (effort->is_refused && packet_ns < NOTABLE_NS)
		return;
	if (!flow->storage && (packet_ns < NOTABLE_NS || !limit_storage(verdict)))
		return;
	flow->storage->effort_ns += packet_ns;
	if (excess && is_paced_instead(verdict)) {
		flow->storage->effort_ns = allowance_ns(verdict);
		flow->storage->costly_until_us = verdict->match->time_us + min_u64(excess, MAX_PAUSE_US);
	}
}

bool effort_is_half_spent(const struct verdict *verdict)
{
	return verdict->effort.clock_ns &&
	       2 * verdict->effort.reserve_ns < (int64_t)verdict->settings->effort_reserve_ms * NS_PER_MS;
}

void effort_refill(struct verdict *verdict)
{
	verdict->effort.reserve_ns = (int64_t)verdict->settings->effort_reserve_ms * NS_PER_MS;
}
