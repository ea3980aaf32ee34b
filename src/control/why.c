#include "control/why.h"

#include <pcap/pcap.h>

#include "base/heap.h"
#include "base/syntax.h"
#include "base/text.h"
#include "compile/compare.h"
#include "control/describe.h"
#include "control/evidence_file.h"
#include "decode/decode.h"
#include "pipeline/spare.h"
#include "pipeline/stages.h"

enum { MAX_EVIDENCE_BYTES = 1 * MIB, SNAP_LEN = 256 * KIB };

struct found {
	const struct block *block;
	unsigned worker;
};

struct search {
	const struct why_query *query;
	struct byte_ring *copies; /* by worker */
	struct found *found;
	size_t count;
	const struct found *asked; /* whose evidence is being fetched */
	struct evidence *evidence; /* MAX_EVIDENCE_BYTES */
	bool has_evidence;
};

bool why_read_address(const char *text, struct why_query *query, struct error *error)
{
	query->has_address = strcmp(text, "any") != 0;
	return !query->has_address || describe_read_address(text, &query->address, error);
}

static void copy_blocks(void *user, struct engine *engine, unsigned worker)
{
	const struct search *search = user;
	const struct why_query *query = search->query;
	const struct byte_ring *ring = &engine_blocks(engine)->summaries;
	for (uint64_t at = ring->first; at < ring->end; at = ring_next(ring, at)) {
		const struct span entry = ring_entry(ring, at);
		const struct block *block = (const struct block *)entry.data;
		if (!query->has_address || block->address[0] == query->address ||
		    block->address[1] == query->address)
			memcpy(ring_add(&search->copies[worker], entry.len, &(uint64_t){ 0 }), entry.data,
			       entry.len);
	}
}

static int earliest_first(const void *a, const void *b)
{
	const struct block *first = ((const struct found *)a)->block,
			   *second = ((const struct found *)b)->block;
	if (first->time_us != second->time_us)
		return first->time_us < second->time_us ? -1 : 1;
	return (first > second) - (first < second);
}

static void find_blocks(struct run *run, struct search *search)
{
	team_visit_engines(run->workers, copy_blocks, search);
	for (unsigned worker = 0; worker < team_size(run->team.settings); worker++) {
		const struct byte_ring *ring = &search->copies[worker];
		for (uint64_t at = ring->first; at < ring->end; at = ring_next(ring, at))
			*APPEND(search->found, search->count) =
				(struct found){ (const struct block *)ring_entry(ring, at).data, worker };
	}
	if (search->count)
		qsort(search->found, search->count, sizeof *search->found, earliest_first);
}

static json_t *describe_matched(struct span matched)
{
	json_t *list = json_array();
	while (matched.len) {
		const struct span name = span_take_until(&matched, 0);
		const size_t len = *span_take(&matched, 1);
		json_array_append_new(
			list, json_pack("{so so}", "buffer", describe_bytes(name), "bytes",
					describe_bytes((struct span){ span_take(&matched, len), len })));
	}
	return list;
}

static json_t *describe_cause(const struct block *block)
{
	static const char *const reasons[] = { [DROP_rule] = "rule",
					       [DROP_policy] = "policy",
					       [DROP_uninspected] = "limit",
					       [DROP_paced] = "paced" };
	json_t *cause = json_pack("{ss so*}", "reason", reasons[block->reason], "policy_node",
				  block->node ? json_integer(block->node) : NULL);
	if (block->limit)
		json_object_set_new(cause, "limit",
				    json_pack("{ss ss}", "name", limit_table[block->limit].name,
					      "explanation", limit_table[block->limit].help));
	if (block->sid)
		json_object_set_new(cause, "rule",
				    json_pack("{sI sI sI so so so}", "gid", (json_int_t)block->gid,
					      "signature_id", (json_int_t)block->sid, "rev",
					      (json_int_t)block->rev, "signature",
					      describe_bytes(block_part(block, BLOCK_MESSAGE)), "text",
					      describe_bytes(block_part(block, BLOCK_RULE)), "matched",
					      describe_matched(block_part(block, BLOCK_MATCHED))));
	if (block->lens[BLOCK_CONTEXT])
		json_object_set_new(cause, "feeds", describe_record(block_part(block, BLOCK_CONTEXT), 0));
	return cause;
}

static json_t *describe_block(const struct block *block)
{
	json_t *object = describe_ends(block->address, block->port, block->ip_version, block->ip_proto);
	json_t *record = describe_record(block_part(block, BLOCK_RECORD), block->service);
	json_object_update_new(object, json_pack("{sI sI ss* so*}", "time_us", (json_int_t)block->time_us,
						 "flow_id", (json_int_t)block->flow_id, "app_proto",
						 block->service ? protocols[block->service]->name : NULL,
						 "name", describe_name(record)));
	json_object_update_new(object, describe_cause(block));
	json_object_set_new(object, "transaction", record);
	return object;
}

static void copy_evidence(void *user, struct engine *engine, unsigned worker)
{
	struct search *search = user;
	if (worker != search->asked->worker)
		return;
	const struct span entry =
		ring_entry(&engine_blocks(engine)->evidence, search->asked->block->evidence - 1);
	search->has_evidence = entry.len && entry.len <= MAX_EVIDENCE_BYTES;
	if (search->has_evidence)
		memcpy(search->evidence, entry.data, entry.len);
}

/* Writes evidence, and tries it on the rules in force. */
struct replay {
	struct run *run;
	struct dictionary rules;
	pcap_dumper_t *dumper;
	struct match_shared *shared;
	struct spare *spare;
	const struct block *block;
	bool has_fired;
};

static void note_event(struct event_sink *sink, const struct event *event)
{
	struct replay *replay = CONTAINER_OF(sink, struct spare, events)->user;
	replay->has_fired |= event->type == EVENT_ALERT && event->rule->sid == replay->block->sid;
}

static void take_frame(void *user, struct span frame, uint64_t time_us)
{
	struct replay *replay = user;
	const struct pcap_pkthdr header = { { (time_t)(time_us / US_PER_S),
					      (suseconds_t)(time_us % US_PER_S) },
					    (uint32_t)frame.len,
					    (uint32_t)frame.len };
	struct packet packet = { (uint8_t *)frame.data, .time_us = time_us, .len = (uint32_t)frame.len,
				 .link = LINK_ETHERNET };
	pcap_dump((u_char *)replay->dumper, &header, frame.data);
	if (!replay->spare)
		return;
	decode_packet(&(struct decoder){ &replay->spare->settings, &replay->spare->counters }, &packet);
	const bool is_dropped = spare_inspect(replay->spare, &packet).drop == DROP_rule;
	replay->has_fired |= is_dropped && replay->spare->engine->verdict.blocker->sid == replay->block->sid;
}

static const char *what_is_missing(const struct replay *replay, const struct evidence *evidence)
{
	const struct block *block = replay->block;
	const struct rule *rule = rule_counterpart(
		&replay->rules, &(struct rule){ .gid = block->gid, .sid = block->sid, .node = block->node });
	if (!rule || !span_starts(span_of(rule->text), block_part(block, BLOCK_RULE)))
		return "not checked, since the rule has been changed or removed";
	if (rule_counts_matches(rule))
		return "the earlier matches that the rule's threshold counted are missing";
	if (rule->flags & RULE_READS_XBITS)
		return "the flow that set the rule's xbit is missing";
	if (rule->flags & RULE_READS_STATE)
		return "the earlier traffic that set the rule's flowbit was no longer held";
	if (evidence->is_restated)
		return "the start of the body was no longer held, and nor were its framing and coding";
	return evidence->lacks_start ? "the start of the connection was no longer held"
				     : "the flow's earlier packets, as they were sent, are missing";
}

static json_t *write_evidence(struct replay *replay, struct search *search, const struct found *found)
{
	search->asked = found;
	search->has_evidence = false;
	if (found->block->evidence)
		team_visit_engines(replay->run->workers, copy_evidence, search);
	if (!search->has_evidence)
		return json_pack("{sb ss}", "fires", false, "missing",
				 found->block->sid ? "it has made way for newer evidence, within why.memory"
						   : "only rules leave evidence");
	replay->block = found->block;
	replay->has_fired = false;
	evidence_each_frame(found->block, search->evidence, replay->run->team.settings, take_frame, replay);
	if (replay->spare)
		engine_flush(replay->spare->engine);
	return json_pack("{sb ss*}", "fires", replay->has_fired, "missing",
			 replay->has_fired ? NULL : what_is_missing(replay, search->evidence));
}

static void add_evidence(struct run *run, struct search *search, size_t first, json_t *answer)
{
	const struct settings *settings = run->team.settings;
	char *file;
	size_t len;
	pcap_t *model = pcap_open_dead(DLT_EN10MB, SNAP_LEN);
	struct replay replay = { run, rules_index(ruleset_rules(run->ruleset)),
				 pcap_dump_fopen(model, heap_stream(&file, &len)),
				 match_shared_create(settings) };
	if ((replay.spare = spare_create(settings, run->ruleset, replay.shared, run->options->is_inline))) {
		replay.spare->events.emit = note_event;
		replay.spare->user = &replay;
	}
	search->evidence = heap_zalloc(MAX_EVIDENCE_BYTES, 1);
	for (size_t i = first; i < search->count; i++)
		json_object_set_new(json_array_get(json_object_get(answer, "blocks"), i - first), "evidence",
				    write_evidence(&replay, search, &search->found[i]));
	pcap_dump_close(replay.dumper);
	pcap_close(model);
	struct text encoded = { 0 };
	text_base64(&encoded, (struct span){ (const uint8_t *)file, len });
	json_object_set_new(answer, "pcap", json_stringn(encoded.data, encoded.len));
	text_fini(&encoded);
	free(file);
	free(search->evidence);
	spare_destroy(replay.spare);
	match_shared_destroy(replay.shared);
	dictionary_clear(&replay.rules);
}

json_t *why_answer(struct run *run, const struct why_query *query)
{
	const unsigned workers = team_size(run->team.settings);
	/* More than a worker's own, whose entries may be spaced otherwise. */
	const uint64_t room = (run->team.settings->why_memory / RING_ALIGNMENT + 1) * RING_ALIGNMENT;
	struct search search = { query, heap_zalloc(workers, sizeof *search.copies) };
	for (unsigned i = 0; i < workers; i++)
		search.copies[i] = (struct byte_ring){ heap_zalloc(room, 1), room };
	find_blocks(run, &search);
	const size_t first = search.count - min_u64(search.count, query->count);
	json_t *blocks = json_array(),
	       *answer = json_pack("{sI so}", "count", (json_int_t)search.count, "blocks", blocks);
	for (size_t i = first; i < search.count; i++)
		json_array_append_new(blocks, describe_block(search.found[i].block));
	if (query->wants_evidence)
		add_evidence(run, &search, first, answer);
	for (unsigned i = 0; i < workers; i++)
		free(search.copies[i].bytes);
	free(search.copies);
	free(search.found);
	return answer;
}
