/*
 * Random graphs against a plain interpreter, which takes one packet at a time and has no ring and no engine.
 * Each packet must get the same verdict by the same path, and each flow must keep its order.
 */
#include "base/heap.h"
#include "policy/circuit.h"

enum { ROUNDS = 40, NODES = 12, ENTRIES = 3, FLOWS = 24, PACKETS = 400, MAX_PATH = NODES * NODES };
enum { OUT = 0, DROP = NODES + 1 };
enum { TRAITS = 4, FIRST_PORT = 7000, FIRST_TTL = 64, MARK_BYTES = 3, TEXT_BYTES = 256 };

/* Each kind looks for one trait: a bit of the TTL, the port, or a mark in the payload. */
enum kind { BY_TTL, BY_PORT, ALERT_RULE, DROP_RULE, KINDS };

struct model_node {
	enum kind kind;
	unsigned trait, next[2];
};

struct model_flow {
	unsigned members[NODES], member_count;
	uint32_t seq;
	bool is_blocked;
	const struct trip *last_done;
};

struct path {
	unsigned len;
	int steps[MAX_PATH]; /* ids; negative for a mismatch */
};

struct trip {
	struct model_flow *flow;
	struct shot shot;
	unsigned mark; /* a trait, or more for none */
	struct path expected, taken;
	bool should_drop, is_done;
};

struct model {
	uint64_t seed;
	struct circuit circuit;
	struct model_node nodes[NODES + 1], entries[ENTRIES];
	struct model_flow flows[FLOWS];
	struct trip trips[PACKETS];
};

static bool is_stream(const struct model_node *node)
{
	return node->kind >= ALERT_RULE;
}

static bool is_node(unsigned id)
{
	return id != OUT && id != DROP;
}

static bool matches(const struct model_node *node, const struct trip *trip)
{
	if (node->kind == BY_TTL)
		return trip->shot.ttl & BIT(node->trait);
	return node->kind == BY_PORT ? trip->shot.port == FIRST_PORT + node->trait
				     : trip->mark == node->trait;
}

/* Whether a stream node that the packet could come to from here would match it. */
// NOLINTNEXTLINE(misc-no-recursion): edges lead only to higher ids
static bool could_match(const struct model *model, const struct trip *trip, unsigned id)
{
	if (!is_node(id))
		return false;
	const struct model_node *node = &model->nodes[id];
	if (!is_stream(node))
		return could_match(model, trip, node->next[matches(node, trip)]);
	return matches(node, trip) || could_match(model, trip, node->next[0]) ||
	       could_match(model, trip, node->next[1]);
}

static bool has_passed(const struct path *path, unsigned id)
{
	for (unsigned i = 0; i < path->len; i++)
		if ((unsigned)abs(path->steps[i]) == id)
			return true;
	return false;
}

/* Where the packet really goes when an edge leads to `id`. */
static unsigned resolve(const struct model *model, const struct trip *trip, unsigned id)
{
	const struct settings *settings = &model->circuit.settings;
	if (is_node(id) && trip->expected.len >= settings->policy_passes)
		id = settings->uninspected == UNINSPECTED_DROP ? DROP : OUT;
	for (unsigned i = 0; id == OUT && i < trip->flow->member_count; i++)
		if (!has_passed(&trip->expected, trip->flow->members[i]))
			id = trip->flow->members[i];
	return id;
}

static void join(struct model_flow *flow, unsigned id)
{
	for (unsigned i = 0; i < flow->member_count; i++)
		if (flow->members[i] == id)
			return;
	flow->members[flow->member_count++] = id;
}

static unsigned first_node(const struct model *model, const struct trip *trip)
{
	for (unsigned i = 0; i < ENTRIES; i++)
		if (matches(&model->entries[i], trip))
			return model->entries[i].next[1];
	return OUT;
}

static void interpret(const struct model *model, struct trip *trip)
{
	struct model_flow *flow = trip->flow;
	bool is_in_stream = false, has_match = false;
	unsigned id = flow->is_blocked ? DROP : resolve(model, trip, first_node(model, trip));
	while (is_node(id)) {
		const struct model_node *node = &model->nodes[id];
		bool matched = matches(node, trip);
		if (is_stream(node))
			join(flow, id);
		is_in_stream |= is_stream(node);
		trip->expected.steps[trip->expected.len++] = matched ? (int)id : -(int)id;
		id = resolve(model, trip, matched && node->kind == DROP_RULE ? DROP : node->next[matched]);
	}
	for (unsigned i = 0; i < flow->member_count; i++)
		has_match |= could_match(model, trip, flow->members[i]);
	trip->should_drop = id == DROP;
	flow->is_blocked |= trip->should_drop && trip->shot.is_tcp && is_in_stream && has_match;
	/* The next segment takes the place of one that no stream node saw. */
	flow->seq += is_in_stream ? trip->shot.payload.len : 0;
}

static unsigned random_edge(struct model *model, unsigned from)
{
	if (from == NODES || !random_below(&model->seed, 6))
		return random_below(&model->seed, 4) ? OUT : DROP;
	return from + 1 + random_below(&model->seed, (uint32_t)min_u64(NODES - from, from ? 3 : NODES));
}

static void rewire(struct model *model, struct model_node *node, unsigned id)
{
	if (!is_stream(node)) {
		node->kind = random_below(&model->seed, ALERT_RULE);
		node->trait = random_below(&model->seed, TRAITS);
	}
	node->next[0] = random_edge(model, id);
	node->next[1] = random_edge(model, id);
}

static void print_edge(const char *key, unsigned id, FILE *out)
{
	if (is_node(id))
		fprintf(out, ", %s: %u", key, id);
	else
		fprintf(out, ", %s: %s", key, id == OUT ? "out" : "drop");
}

/* With no `id`, it is an initial entry. */
static void print_node(const struct model_node *node, unsigned id, FILE *out)
{
	if (node->kind == BY_TTL)
		fprintf(out, "{filter: 'ip[8] & %u != 0'", 1U << node->trait);
	else if (node->kind == BY_PORT)
		fprintf(out, "{filter: {destination-ports: %u}", FIRST_PORT + node->trait);
	else
		fprintf(out, "{rules: '%s ip any any -> any any (content:\"~%c~\"; sid:1;)'",
			node->kind == DROP_RULE ? "drop" : "alert", 'A' + node->trait);
	if (id) {
		print_edge("id", id, out);
		print_edge("mismatch", node->next[0], out);
	} else if (node->trait % 2) {
		fputs(", priority: high", out);
	}
	print_edge(id ? "match" : "id", node->next[1], out);
	fputc('}', out);
}

static void start_graph(struct model *model)
{
	char *yaml;
	size_t len;
	FILE *out = heap_stream(&yaml, &len);
	fputs("policy:\n initial:", out);
	for (unsigned i = 0; i < ENTRIES; i++) {
		rewire(model, &model->entries[i], 0);
		fputs("\n - ", out);
		print_node(&model->entries[i], 0, out);
	}
	fputs("\n nodes:", out);
	for (unsigned id = 1; id <= NODES; id++) {
		struct model_node *node = &model->nodes[id];
		node->kind =
			random_below(&model->seed, 8) ? random_below(&model->seed, DROP_RULE) : DROP_RULE;
		node->trait = random_below(&model->seed, TRAITS);
		rewire(model, node, id);
		fputs("\n - ", out);
		print_node(node, id, out);
	}
	fclose(out);
	circuit_start(&model->circuit, yaml);
	free(yaml);
}

static void edit_graph(struct model *model)
{
	unsigned id = random_below(&model->seed, NODES + 1), index = random_below(&model->seed, ENTRIES);
	struct model_node *node = id ? &model->nodes[id] : &model->entries[index];
	char entry[TEXT_BYTES];
	FILE *out = fmemopen(entry, sizeof entry, "w");
	rewire(model, node, id);
	print_node(node, id, out);
	fclose(out);
	struct error error;
	const struct policy *policy = model->circuit.policy;
	circuit_switch(&model->circuit, id ? policy_set_node(policy, entry, &error)
					   : policy_set_initial(policy, index, entry, &error));
}

static void on_pass(void *user, void *frame, unsigned node, bool matched)
{
	struct path *path = &((struct trip *)frame)->taken;
	assert_true(path->len < MAX_PATH);
	path->steps[path->len++] = matched ? (int)node : -(int)node;
}

static void on_done(void *user, void *frame, struct packet *packet)
{
	struct trip *trip = frame;
	assert_int_equal(trip->taken.len, trip->expected.len);
	assert_memory_equal(trip->taken.steps, trip->expected.steps, sizeof trip->taken.steps);
	assert_int_equal(packet->drop != DROP_none, trip->should_drop);
	assert_true(!trip->flow->last_done || trip->flow->last_done < trip);
	trip->flow->last_done = trip;
	trip->is_done = true;
	free(packet->data);
}

static struct packet plan_trip(struct model *model, struct trip *trip)
{
	static const char marks[] = "~A~~B~~C~~D~~-~";
	unsigned flow = random_below(&model->seed, 1 + random_below(&model->seed, FLOWS));
	trip->flow = &model->flows[flow];
	trip->mark =
		(unsigned)min_u64(random_below(&model->seed, flow % 3 ? 2 * TRAITS : 16 * TRAITS), TRAITS);
	trip->shot = (struct shot){ .source = flow + 1,
				    .seq = trip->flow->seq,
				    .port = FIRST_PORT + flow % TRAITS,
				    .ttl = FIRST_TTL + random_below(&model->seed, BIT(TRAITS)),
				    .is_tcp = flow % 3 == 0,
				    .payload = { (const uint8_t *)marks + (size_t)trip->mark * MARK_BYTES,
						 MARK_BYTES } };
	interpret(model, trip);
	return shot_packet(trip->shot);
}

static void play(struct model *model, bool edits)
{
	for (unsigned sent = 0; sent < PACKETS;) {
		struct packet packets[MAX_BURST];
		void *frames[MAX_BURST];
		unsigned count = (unsigned)min_u64(1 + random_below(&model->seed, MAX_BURST), PACKETS - sent);
		if (edits && !random_below(&model->seed, 3))
			edit_graph(model);
		for (unsigned i = 0; i < count; i++) {
			frames[i] = &model->trips[sent++];
			packets[i] = plan_trip(model, frames[i]);
		}
		walker_submit(model->circuit.walker, packets, frames, count);
		if (random_below(&model->seed, 2))
			walker_recirculate(model->circuit.walker, MAX_BURST);
	}
	circuit_stop(&model->circuit);
	for (unsigned i = 0; i < PACKETS; i++)
		assert_true(model->trips[i].is_done);
}

static void compare(uint64_t seed, unsigned max_ring, bool edits, struct counters *total)
{
	for (unsigned round = 0; round < ROUNDS; round++) {
		struct model *model = heap_zalloc(1, sizeof *model);
		struct settings *settings = &model->circuit.settings;
		model->seed = seed * ROUNDS + round;
		*settings = settings_default;
		settings->flow_capacity = KIB;
		settings->worker_memory = 16 * MIB;
		settings->policy_ring = 1 + random_below(&model->seed, max_ring);
		settings->policy_passes = round % 4 ? MAX_PATH : 1 + random_below(&model->seed, NODES / 2);
		settings->uninspected = random_below(&model->seed, 2) ? UNINSPECTED_PASS : UNINSPECTED_DROP;
		model->circuit.config = (struct walker_config){ .done = on_done, .trace = on_pass };
		start_graph(model);
		play(model, edits);
		for (enum counter id = 0; id < COUNTERS; id++)
			counter_add(total, id, model->circuit.counters.value[id]);
		free(model);
	}
	static const enum counter exercised[] = { COUNTER_policy_waited, COUNTER_policy_detours,
						  COUNTER_policy_over_budget, COUNTER_detect_alert };
	for (size_t i = 0; i < COUNT_OF(exercised); i++)
		assert_true(total->value[exercised[i]] > ROUNDS);
}

static void agrees_on_random_graphs(void **state)
{
	compare(1, PACKETS, false, &(struct counters){ 0 });
}

static void agrees_with_a_full_ring(void **state)
{
	struct counters total = { 0 };
	compare(2, 8, false, &total);
	assert_true(total.value[COUNTER_policy_ring_full] > ROUNDS * PACKETS / 8);
}

static void agrees_during_live_changes(void **state)
{
	compare(3, 2 * MAX_BURST, true, &(struct counters){ 0 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_on_random_graphs),
		cmocka_unit_test(agrees_with_a_full_ring),
		cmocka_unit_test(agrees_during_live_changes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
