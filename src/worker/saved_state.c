#include "worker/saved_state.h"

#include "pipeline/saved_flows.h"

void worker_save(struct worker *worker)
{
	save_begin(&worker->saved, SAVED_WORKER);
	save_number(&worker->saved, worker->index);
	save_number(&worker->saved, worker->settings->worker_count);
	save_number(&worker->saved, worker->settings->worker_spread);
	save_end(&worker->saved);
	engine_save_flows(worker->engine, &worker->saved);
}

void worker_restore(struct worker *worker, struct span records)
{
	const unsigned workers = (unsigned)worker->settings->worker_count;
	/* A flow in a tunnel was placed by addresses that are not its own, so it stays where it was if it
	 * can. */
	uint64_t last_owner = 0, kind;
	bool keeps_owner = false;
	for (struct span fields; saved_record(&records, &kind, &fields);) {
		if (kind == SAVED_WORKER) {
			last_owner = saved_number(&fields);
			keeps_owner = saved_number(&fields) == workers && last_owner < workers &&
				      saved_number(&fields) == worker->settings->worker_spread;
		}
		struct flow_probe probe;
		if (kind != SAVED_FLOW || (keeps_owner && last_owner != worker->index) ||
		    !flow_probe_read(&probe, &fields))
			continue;
		if ((keeps_owner || balance_owner_of_flow(worker, &probe.packet) == worker->index) &&
		    engine_restore_flow(worker->engine, &probe, fields))
			COUNT(&worker->counters, flow_restored);
	}
}
