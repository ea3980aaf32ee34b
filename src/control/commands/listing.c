#include "control/commands/listing.h"

#include "base/heap.h"
#include "control/describe.h"

static const double seconds_a_us = 1e-6;

/* The largest flows so far. The array is cut back to `wanted` whenever it holds twice as many. */
struct ranking {
	struct ranked_flow {
		struct flow flow;
		unsigned worker;
	} * items;
	size_t count, wanted, seen;
	bool has_address;
	address_t address;
};

static uint64_t size_of(const void *item)
{
	const struct flow *flow = &((const struct ranked_flow *)item)->flow;
	return flow->bytes[TO_SERVER] + flow->bytes[TO_CLIENT];
}

static int largest_first(const void *a, const void *b)
{
	return (size_of(a) < size_of(b)) - (size_of(a) > size_of(b));
}

static void cut_back(struct ranking *ranking)
{
	qsort(ranking->items, ranking->count, sizeof *ranking->items, largest_first);
	ranking->count = min_u64(ranking->count, ranking->wanted);
}

static void rank(void *user, const struct flow *flow, unsigned worker)
{
	struct ranking *ranking = user;
	if (ranking->has_address && flow->address[0] != ranking->address &&
	    flow->address[1] != ranking->address)
		return;
	ranking->seen++;
	ranking->items[ranking->count++] = (struct ranked_flow){ *flow, worker };
	if (ranking->count == 2 * ranking->wanted)
		cut_back(ranking);
}

static const char *state_of(const struct flow *flow)
{
	if (flow->flags & FLOW_BLOCKED)
		return "blocked";
	if (flow->flags & FLOW_PASSED)
		return "passed";
	return flow->flags & FLOW_ENCRYPTED ? "encrypted" : "inspected";
}

static json_t *describe_flow(const struct ranked_flow *item)
{
	const struct flow *flow = &item->flow;
	json_t *object = json_pack("{sI ss* ss sb sI sI sf si}", "flow_id", (json_int_t)flow_id(flow),
				   "app_proto", flow->service ? protocols[flow->service]->name : NULL,
				   "state", state_of(flow), "alerted", flow->flags & FLOW_ALERTED, "pkts",
				   (json_int_t)flow->packets[TO_SERVER] + flow->packets[TO_CLIENT], "bytes",
				   (json_int_t)size_of(item), "age",
				   (double)(flow->last_us - flow->first_us) * seconds_a_us, "worker",
				   (int)item->worker + 1);
	json_object_update_new(object,
			       describe_ends(flow->address, flow->port, flow->ip_version, flow->ip_proto));
	if (flow_blocker_sid(flow))
		json_object_set_new(object, "signature_id", json_integer(flow_blocker_sid(flow)));
	return object;
}

bool command_flows(struct call *call)
{
	struct ranking ranking = { 0 };
	if (!command_take_count(call, &ranking.wanted))
		return false;
	ranking.has_address = call->argc;
	if (call->argc && !describe_read_address(call->argv[0], &ranking.address, call->error))
		return false;
	ranking.items = heap_zalloc(2 * ranking.wanted, sizeof *ranking.items);
	team_each_flow(call->run->workers, rank, &ranking);
	cut_back(&ranking);
	json_t *flows = json_array();
	for (size_t i = 0; i < ranking.count; i++)
		json_array_append_new(flows, describe_flow(&ranking.items[i]));
	free(ranking.items);
	call->result = json_pack("{sI so}", "count", (json_int_t)ranking.seen, "flows", flows);
	return true;
}

struct ranked_rule {
	const struct rule *rule;
	struct rule_activity activity;
};

static int busiest_first(const void *a, const void *b)
{
	const struct ranked_rule *first = a, *second = b;
	if (first->activity.evaluated != second->activity.evaluated)
		return first->activity.evaluated > second->activity.evaluated ? -1 : 1;
	return (first->rule > second->rule) - (first->rule < second->rule);
}

static json_t *describe_ranked(const struct ranked_rule *item)
{
	const struct rule *rule = item->rule;
	json_t *object = describe_rule(rule);
	json_object_update_new(object, json_pack("{si sI sI}", "node", rule->node, "evaluated",
						 (json_int_t)item->activity.evaluated, "matched",
						 (json_int_t)item->activity.matched));
	return object;
}

bool command_rules(struct call *call)
{
	size_t wanted;
	if (!command_take_count(call, &wanted))
		return false;
	if (call->argc)
		return error_set(call->error, "'%s' is not a count", call->argv[0]);
	const struct rule_list *list = team_rules(call->run->workers);
	struct ranked_rule *ranking = heap_zalloc(list->count, sizeof *ranking);
	for (size_t i = 0, kept = 0; i < list->count; i++)
		if (list->rules[i].part == PART_MAIN && list->rules[i].only_in != ONLY_IN_CANDIDATE)
			ranking[kept++] = (struct ranked_rule){ &list->rules[i],
								team_rule_activity(call->run->workers, i) };
	qsort(ranking, list->loaded, sizeof *ranking, busiest_first);
	call->result = json_array();
	for (size_t i = 0; i < min_u64(list->loaded, wanted); i++)
		json_array_append_new(call->result, describe_ranked(&ranking[i]));
	free(ranking);
	return true;
}

bool command_failed_rules(struct call *call)
{
	const struct rule_list *list = ruleset_rules(call->run->ruleset);
	call->result = json_array();
	for (size_t i = 0; i < list->refused; i++) {
		const struct rule_refusal *refusal = &list->refusals[i];
		json_array_append_new(call->result, json_pack("{si so sI sI so}", "tenant_id", 0, "filename",
							      command_text(refusal->file), "line",
							      (json_int_t)refusal->line, "signature_id",
							      (json_int_t)refusal->sid, "error",
							      command_text(refusal->reason)));
	}
	return true;
}
