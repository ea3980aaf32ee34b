#include "verdict/changes.h"

#include "base/hash.h"

/* A change keeps the records of its first few flows, since those may yet be withdrawn. */
enum { RECORDS_A_CHANGE = 4 };

static struct trial_change *change_for(struct trial_changes *changes, const struct trial_cause *cause)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
	for (uint64_t at = hash_fold((uintptr_t)cause->rule + cause->limit, golden_ratio);; at++) {
		uint16_t *place = &changes->index[at % COUNT_OF(changes->index)];
		if (!*place && changes->change_count == MAX_CHANGES)
			return NULL;
		if (!*place) {
			changes->changes[changes->change_count].cause = *cause;
			*place = (uint16_t)++changes->change_count;
		}
		struct trial_change *change = &changes->changes[*place - 1];
		if (change->cause.rule == cause->rule && change->cause.limit == cause->limit &&
		    change->cause.is_candidates == cause->is_candidates)
			return change;
	}
}

static struct trial_sample *add_sample(struct trial_changes *changes, struct trial_change *change,
				       const struct match *match, struct span record)
{
	const struct flow *flow = match->flow;
	if (change->samples == SAMPLES_A_CHANGE || changes->sample_count == MAX_SAMPLES)
		return NULL;
	if (change->samples++ >= RECORDS_A_CHANGE || record.len > CHANGE_RECORD_BYTES - changes->record_len)
		record.len = 0;
	struct trial_sample *sample = &changes->samples[changes->sample_count++];
	*sample = (struct trial_sample){
		.address = { flow ? flow->address[0] : match->source,
			     flow ? flow->address[1] : match->destination },
		.port = { flow ? flow->port[0] : match->source_port,
			  flow ? flow->port[1] : match->destination_port },
		.time_us = match->time_us,
		.change = (uint32_t)(change - changes->changes),
		.record_at = changes->record_len,
		.record_len = (uint32_t)record.len,
		.ip_version = match->packet->ip_version,
		.ip_proto = match->ip_proto,
		.service = flow ? flow->service : 0,
	};
	if (record.len)
		memcpy(changes->records + changes->record_len, record.data, record.len);
	changes->record_len += record.len;
	return sample;
}

void changes_add(struct trial_changes *changes, const struct trial_cause *cause, const struct match *match,
		 struct span record, struct flow_trial *flow)
{
	struct trial_change *change = change_for(changes, cause);
	if (!change) {
		changes->flows_lost++;
		return;
	}
	change->flows++;
	struct trial_sample *sample = add_sample(changes, change, match, record);
	if (flow) {
		flow->change = change;
		flow->sample = sample;
	}
}

void changes_withdraw(struct flow_trial *flow)
{
	if (flow->change)
		flow->change->flows--;
	if (flow->sample)
		flow->sample->is_withdrawn = true;
	flow->change = NULL;
	flow->sample = NULL;
}

void changes_copy(struct trial_changes *copy, const struct trial_changes *changes)
{
	memcpy(copy, changes,
	       offsetof(struct trial_changes, changes) + changes->change_count * sizeof *changes->changes);
	memcpy(copy->samples, changes->samples, changes->sample_count * sizeof *changes->samples);
	memcpy(copy->records, changes->records, changes->record_len);
}
