#include "prefilter/candidates.h"

#include <stdlib.h>

#include "base/heap.h"
#include "mspm/search.h"
#include "prefilter/header.h"

enum { MAX_INSERTION_SORT = 24 };

void prefilter_scratch_init(struct prefilter_scratch *scratch, const struct ruleset *ruleset)
{
	const size_t rules = ruleset->list->count;
	scratch->candidates = heap_zalloc(rules, sizeof *scratch->candidates);
	scratch->is_candidate = heap_zalloc(rules / 64 + 1, sizeof *scratch->is_candidate);
	for (size_t i = 0; i < ruleset->matcher_count; i++) {
		hits_fit(&scratch->hits, ruleset->matchers[i]);
		hits_fit(&scratch->chunk_hits, ruleset->matchers[i]);
	}
}

void prefilter_scratch_fini(struct prefilter_scratch *scratch)
{
	free(scratch->candidates);
	free(scratch->is_candidate);
	hits_fini(&scratch->hits);
	hits_fini(&scratch->chunk_hits);
}

void candidates_consider(struct prefilter *prefilter, uint32_t id)
{
	const struct rule *rule = &prefilter->ruleset->rules[id];
	uint64_t *bits = &prefilter->scratch.is_candidate[id / 64];
	prefilter->funnel |= FUNNEL_PATTERN;
	if (*bits & BIT(id % 64) || !header_fits(prefilter, rule) ||
	    (UNLIKELY(prefilter->admits) && !prefilter->admits(prefilter, rule)))
		return;
	prefilter->funnel |= FUNNEL_HEADER;
	*bits |= BIT(id % 64);
	prefilter->scratch.candidates[prefilter->count++] = id;
	prefilter->may_write |= rule->may_write;
}

static void on_found(void *prefilter, uint32_t id)
{
	candidates_consider(prefilter, id);
}

bool candidates_from_addresses(struct prefilter *prefilter)
{
	const struct address_index *index = &prefilter->ruleset->addresses;
	const struct match *match = prefilter->match;
	bool is_named = address_index_lookup(index, match->source, on_found, prefilter);
	is_named |= address_index_lookup(index, match->destination, on_found, prefilter);
	for (size_t i = 0; i < index->broad_count; i++) {
		const struct broad_rule *each = &index->broad[i];
		if (each->ip_proto < 0 || each->ip_proto == match->ip_proto) {
			candidates_consider(prefilter, each->rule);
			is_named = true;
		}
	}
	return is_named;
}

static inline bool precheck_passes(const struct precheck *check, const struct packet *packet)
{
	if (!packet)
		return true;
	if ((packet->tcp_flags & check->tcp_flags_mask) != check->tcp_flags ||
	    packet->payload_len < check->min_dsize || packet->payload_len > check->max_dsize ||
	    (check->ip_proto >= 0 && check->ip_proto != packet->ip_proto))
		return false;
	return check->icmp_type < 0 ||
	       (packet->flags & PACKET_TRANSPORT && packet->data[packet->l4] == check->icmp_type);
}

static void consider_prechecks(struct prefilter *prefilter, const struct prechecks *prechecks)
{
	const struct packet *packet = prefilter->match->packet;
	for (uint32_t i = 0; i < prechecks->count; i++)
		if (precheck_passes(&prechecks->items[i], packet))
			candidates_consider(prefilter, prechecks->items[i].rule);
}

ALWAYS_INLINE void candidates_from_prechecks(struct prefilter *prefilter, const struct prechecks *prechecks)
{
	if (prechecks->count)
		consider_prechecks(prefilter, prechecks);
}

static struct prechecks needing_bit(const struct prechecks *by_flowbit, uint32_t bit)
{
	uint32_t low = 0, high = by_flowbit->count;
	while (low < high) {
		uint32_t middle = (low + high) / 2;
		if (by_flowbit->items[middle].needs_bit < bit)
			low = middle + 1;
		else
			high = middle;
	}
	while (high < by_flowbit->count && by_flowbit->items[high].needs_bit == bit)
		high++;
	return (struct prechecks){ by_flowbit->items + low, high - low };
}

static void consider_set_bits(struct prefilter *prefilter, const struct prechecks *by_flowbit,
			      const struct flowvars *flowvars)
{
	const uint32_t *bits = NULL;
	size_t count = flowvars ? flowvars_bits(flowvars, &bits) : 0;
	for (size_t i = 0; i < count; i++) {
		struct prechecks enabled = needing_bit(by_flowbit, bits[i]);
		candidates_from_prechecks(prefilter, &enabled);
	}
}

static void consider_flowbits(struct prefilter *prefilter, const struct prechecks *by_flowbit)
{
	const struct flow_trial *trial = match_flow_trial(prefilter->match);
	consider_set_bits(prefilter, by_flowbit, match_flowvars(prefilter->match));
	if (UNLIKELY(trial))
		consider_set_bits(prefilter, by_flowbit, trial->flowvars);
	for (uint32_t i = 0; prefilter->may_write && i < by_flowbit->count; i++)
		if (prefilter->may_write & state_sign(by_flowbit->items[i].needs_bit) &&
		    precheck_passes(&by_flowbit->items[i], prefilter->match->packet))
			candidates_consider(prefilter, by_flowbit->items[i].rule);
}

ALWAYS_INLINE void candidates_from_flowbits(struct prefilter *prefilter, const struct prechecks *by_flowbit)
{
	if (by_flowbit->count)
		consider_flowbits(prefilter, by_flowbit);
}

ALWAYS_INLINE void candidates_from_anchors(struct prefilter *prefilter, const struct filter *filter,
					   struct span bytes)
{
	if (filter->anchored)
		anchored_lookup(filter->anchored, bytes, on_found, prefilter);
}

/* Whether no occurrence of the fast pattern can have its secondary pattern beside it. */
static bool lacks_secondary(const struct secondary *secondary, const struct hit *hit,
			    const struct scanned *scanned)
{
	int64_t from = (int64_t)hit->first_end + secondary->from, to = (int64_t)hit->last_end + secondary->to;
	bool is_within = from >= (int64_t)scanned->from && to <= (int64_t)scanned->to;
	if (!secondary->pattern.len || !(is_within || scanned->is_whole))
		return false;
	from = from > 0 ? from : 0;
	to = to < (int64_t)scanned->to ? to : (int64_t)scanned->to;
	return to <= from ||
	       !search_literal((struct span){ scanned->bytes + from, (size_t)(to - from) },
			       (struct span){ secondary->pattern.bytes, secondary->pattern.len },
			       secondary->pattern.nocase);
}

void candidates_from_hits(struct prefilter *prefilter, const struct filter *filter, const struct hits *hits,
			  const struct scanned *scanned)
{
	for (const struct hit *hit = hits->items; hit < hits->items + hits->count; hit++) {
		if (hit->last_end <= scanned->from || hit->first_end > scanned->to)
			continue;
		for (uint32_t i = filter->pattern_start[hit->pattern];
		     i < filter->pattern_start[hit->pattern + 1]; i++) {
			prefilter->funnel |= FUNNEL_PATTERN;
			if (!lacks_secondary(&filter->pattern_rules[i].secondary, hit, scanned))
				candidates_consider(prefilter, filter->pattern_rules[i].rule);
		}
	}
}

ALWAYS_INLINE void candidates_from_scan_after(struct prefilter *prefilter, const struct filter *filter,
					      struct span before, struct span bytes, struct hits *hits)
{
	if (!filter->floating)
		return;
	mspm_scan_after(filter->floating, before, bytes, hits);
	if (UNLIKELY(hits->count))
		candidates_from_hits(prefilter, filter, hits, &(struct scanned){ bytes.data, 0, bytes.len });
}

ALWAYS_INLINE void candidates_from_scan(struct prefilter *prefilter, const struct filter *filter,
					struct span bytes)
{
	struct hits *hits = &prefilter->scratch.hits;
	if (!filter->floating)
		return;
	mspm_scan(filter->floating, bytes, hits);
	if (UNLIKELY(hits->count))
		candidates_from_hits(prefilter, filter, hits,
				     &(struct scanned){ bytes.data, 0, bytes.len, .is_whole = true });
}

uint32_t candidates_take(struct prefilter *prefilter)
{
	uint32_t *ids = prefilter->scratch.candidates, count = prefilter->count;
	uint64_t *is_candidate = prefilter->scratch.is_candidate;
	if (count <= MAX_INSERTION_SORT) {
		for (uint32_t i = 0; i < count; i++) {
			uint32_t id = ids[i], at = i;
			is_candidate[id / 64] = 0;
			for (; at && ids[at - 1] > id; at--)
				ids[at] = ids[at - 1];
			ids[at] = id;
		}
	} else {
		for (uint32_t word = 0, at = 0; at < count; word++)
			for (uint64_t *bits = &is_candidate[word]; *bits; *bits &= *bits - 1)
				ids[at++] = word * 64 + (uint32_t)__builtin_ctzll(*bits);
	}
	prefilter->count = 0;
	prefilter->may_write = 0;
	return count;
}
