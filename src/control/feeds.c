#include "control/feeds.h"

#include "base/log.h"
#include "datasets/save.h"

const struct catalog *feeds_catalog(const struct run *run)
{
	return ruleset_rules(run->ruleset)->catalog;
}

static void wait_for_workers(void *run)
{
	team_measure(((struct run *)run)->workers);
}

struct set_readers feeds_readers(struct run *run)
{
	return (struct set_readers){ wait_for_workers, run };
}

static bool has_changed_address(void *changes, const struct flow *flow)
{
	for (unsigned end = 0; end < 2; end++) {
		const uint64_t wire[2] = { htobe64((uint64_t)(flow->address[end] >> 64)),
					   htobe64((uint64_t)flow->address[end]) };
		if (contents_find(changes, (struct span){ (const uint8_t *)wire, sizeof wire }, false))
			return true;
	}
	return false;
}

/* A flow's addresses are looked up only as it begins, so those that a change concerns are looked up again. */
static void reconsider_flows(struct run *run, struct dataset *set)
{
	if (set->changes)
		team_sweep_flows(run->workers, flow_table_reconsider, has_changed_address, set->changes);
	contents_destroy(set->changes);
	set->changes = NULL;
}

bool feeds_reload(struct run *run, struct dataset *set, bool is_forced, FILE *report, struct error *error)
{
	const struct set_readers readers = feeds_readers(run);
	const size_t before = dataset_contents(set)->table.count;
	if (!dataset_reload(set, is_forced, &readers, report, error)) {
		COUNT(&run->counters, feeds_failed);
		return error_prefix(error, "dataset %s keeps its %zu entries: ", set->definition.name,
				    before);
	}
	COUNT(&run->counters, feeds_reloaded);
	reconsider_flows(run, set);
	fprintf(report, "dataset %s: %zu entries, from %zu\n", set->definition.name,
		(size_t)dataset_contents(set)->table.count, before);
	return true;
}

void feeds_refresh(struct run *run, bool is_forced, FILE *report)
{
	const struct catalog *catalog = feeds_catalog(run);
	struct error error;
	for (size_t i = 0; i < catalog->count; i++)
		if (dataset_is_stale(catalog->sets[i]) &&
		    !feeds_reload(run, catalog->sets[i], is_forced, report, &error))
			fprintf(report, "%s\n", error.text);
}

void feeds_tend(struct run *run)
{
	const struct catalog *catalog = feeds_catalog(run);
	const struct set_readers readers = feeds_readers(run);
	for (size_t i = 0; i < catalog->count; i++) {
		dataset_tend(catalog->sets[i], &readers);
		reconsider_flows(run, catalog->sets[i]);
	}
}

bool feeds_save(const struct run *run, struct error *error)
{
	const struct catalog *catalog = feeds_catalog(run);
	bool good = true;
	for (size_t i = 0; i < catalog->count; i++)
		good &= dataset_save(catalog->sets[i], error);
	return good;
}

static bool has_set(const struct rule_list *list, const struct dataset *set)
{
	return catalog_find(list->catalog, set->definition.name) == set;
}

bool feeds_are_same(const struct rule_list *a, const struct rule_list *b)
{
	bool same = a->catalog->count == b->catalog->count && !a->catalog->geoip;
	for (size_t i = 0; same && i < a->catalog->count; i++)
		same = has_set(b, a->catalog->sets[i]);
	return same;
}

void feeds_retire(const struct rule_list *old, const struct rule_list *list)
{
	struct error error;
	for (size_t i = 0; i < old->catalog->count; i++)
		if (!has_set(list, old->catalog->sets[i]) && !dataset_save(old->catalog->sets[i], &error))
			log_line("%s", error.text);
}
