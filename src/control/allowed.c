#include "control/allowed.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/heap.h"
#include "base/log.h"
#include "control/describe.h"

static void take_table(void *table, struct engine *engine, unsigned worker)
{
	engine_set_exemptions(engine, table);
}

static void publish(struct run *run, const struct exemptions *table)
{
	struct exemptions *copy = table->count ? heap_copy(table, sizeof *table) : NULL;
	team_visit_engines(run->workers, take_table, copy);
	free(run->exemptions);
	run->exemptions = copy;
}

static uint64_t seconds_left(const struct exemption *exemption)
{
	const uint64_t now_us = port_clock_us();
	return (max_u64(exemption->until_us, now_us) - now_us + US_PER_S - 1) / US_PER_S;
}

static void log_exemption(const struct exemption *exemption)
{
	json_t *address = describe_address(exemption->address, exemption->ip_version);
	char rules[sizeof "sid 4294967295"] = "all rules";
	if (exemption->sid)
		snprintf(rules, sizeof rules, "sid %u", exemption->sid);
	if (seconds_left(exemption))
		log_line("allow: %s is exempt from %s for %" PRIu64 " s", json_string_value(address), rules,
			 seconds_left(exemption));
	else
		log_line("allow: %s is no longer exempt from %s", json_string_value(address), rules);
	json_decref(address);
}

struct unblocking {
	const struct exemption *exemption;
	atomic_size_t count;
};

static bool has_host(const struct exemption *exemption, const struct flow *flow)
{
	return flow->address[0] == exemption->address || flow->address[1] == exemption->address;
}

static bool is_unblocked(void *user, const struct flow *flow)
{
	struct unblocking *unblocking = user;
	const struct exemption *exemption = unblocking->exemption;
	const bool is_chosen = flow->flags & FLOW_BLOCKED && has_host(exemption, flow) &&
			       (!exemption->sid || exemption->sid == flow_blocker_sid(flow));
	if (is_chosen)
		atomic_fetch_add(&unblocking->count, 1);
	return is_chosen;
}

static bool is_of_host(void *exemption, const struct flow *flow)
{
	return has_host(exemption, flow);
}

bool allowed_add(struct run *run, const struct exemption *exemption, size_t *unblocked, struct error *error)
{
	struct exemptions table = run->exemptions ? *run->exemptions : (struct exemptions){ 0 };
	unsigned at = 0;
	while (at < table.count &&
	       (table.items[at].address != exemption->address || table.items[at].sid != exemption->sid))
		at++;
	if (at == table.count && !seconds_left(exemption))
		return error_set(error, "there is no such exemption");
	if (at == MAX_EXEMPTIONS)
		return error_set(error, "at most %d exemptions can hold at once", MAX_EXEMPTIONS);
	table.count += at == table.count;
	table.items[at] = *exemption;
	publish(run, &table);
	struct unblocking unblocking = { exemption };
	if (seconds_left(exemption)) {
		log_exemption(exemption);
		team_sweep_flows(run->workers, flow_table_forget, is_unblocked, &unblocking);
	}
	*unblocked = unblocking.count;
	allowed_expire(run);
	return true;
}

void allowed_expire(struct run *run)
{
	for (unsigned i = 0; run->exemptions && i < run->exemptions->count;) {
		struct exemption ended = run->exemptions->items[i];
		if (seconds_left(&ended)) {
			i++;
			continue;
		}
		struct exemptions table = *run->exemptions;
		table.items[i] = table.items[--table.count];
		publish(run, &table);
		log_exemption(&ended);
		/* Rules on addresses run once for a flow, and must now stop those that are open. */
		team_sweep_flows(run->workers, flow_table_reconsider, is_of_host, &ended);
	}
}

json_t *allowed_describe(const struct run *run)
{
	json_t *list = json_array();
	for (unsigned i = 0; run->exemptions && i < run->exemptions->count; i++) {
		const struct exemption *each = &run->exemptions->items[i];
		json_array_append_new(list,
				      json_pack("{so so* sI}", "address",
						describe_address(each->address, each->ip_version),
						"signature_id", each->sid ? json_integer(each->sid) : NULL,
						"seconds_left", (json_int_t)seconds_left(each)));
	}
	return list;
}

void allowed_save(const struct run *run, struct saver *saver)
{
	for (unsigned i = 0; run->exemptions && i < run->exemptions->count; i++) {
		const struct exemption *each = &run->exemptions->items[i];
		const uint64_t numbers[] = { (uint64_t)(each->address >> 64), (uint64_t)each->address,
					     each->ip_version, each->sid, each->until_us };
		save_begin(saver, SAVED_EXEMPTION);
		for (size_t k = 0; k < COUNT_OF(numbers); k++)
			save_number(saver, numbers[k]);
		save_end(saver);
	}
}

void allowed_restore(struct run *run, struct span records)
{
	struct exemptions table = { 0 };
	uint64_t kind;
	for (struct span fields; saved_record(&records, &kind, &fields) && kind != SAVED_WORKER;) {
		if (kind != SAVED_EXEMPTION || table.count == MAX_EXEMPTIONS)
			continue;
		struct exemption *each = &table.items[table.count++];
		each->address = (address_t)saved_number(&fields) << 64;
		each->address |= saved_number(&fields);
		each->ip_version = saved_number(&fields) == 4 ? 4 : 6;
		each->sid = (uint32_t)saved_number(&fields);
		each->until_us = saved_number(&fields);
	}
	if (table.count)
		publish(run, &table);
}
