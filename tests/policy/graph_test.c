/* Editing a graph, printing it, and its list filters. */
#include "base/heap.h"
#include "policy/circuit.h"
#include "policy/graph.h"

static const char graph[] =
	"policy:\n"
	"  initial:\n"
	"    - {id: 1}\n"
	"    - {id: drop, filter: \"port 53\", priority: high}\n"
	"  nodes:\n"
	"    - {id: 1, filter: {sources: [10.0.0.0/8, \"!10.1.0.0/16\"]}, match: drop, mismatch: 2}\n"
	"    - {id: 2, filter: {protocol: udp, ports: 69}, match: drop, mismatch: 3}\n"
	"    - {id: 3, rules: [a.rules], vars: {HOME_NET: any}, match: 4, mismatch: 4}\n"
	"    - {id: 4, filter: {ports: 23}, match: drop, mismatch: out}\n";

static int parse(void **state)
{
	*state = circuit_parse(graph);
	return 0;
}

static int destroy(void **state)
{
	policy_destroy(*state);
	return 0;
}

static void prints_what_it_reads(void **state)
{
	char *text;
	size_t len;
	FILE *out = heap_stream(&text, &len);
	policy_print(*state, NULL, out);
	fclose(out);
	assert_string_equal(text, graph);
	free(text);
}

static void refuses_an_edit_that_breaks_the_graph(void **state)
{
	struct error error;
	assert_null(policy_set_node(*state, "{id: 4, filter: tcp, match: 2, mismatch: out}", &error));
	assert_string_equal(error.text, "entry:1: node 4 leads back to node 2, which makes a cycle");
	assert_null(policy_remove_node(*state, 4, &error));
	assert_string_equal(error.text, "test.yaml:8: it leads to node 4, which is not defined");
	assert_null(policy_set_initial(*state, 0, "{id: 9}", &error));
	assert_null(policy_set_initial(*state, 3, "{id: 1}", &error));
	assert_null(policy_set_initial(*state, 2, NULL, &error));
	assert_null(policy_set_node(*state, "{id: 4", &error));
	assert_null(policy_set_node(*state, "", &error));
	prints_what_it_reads(state);
}

static void needs_new_rules_only_when_a_stream_node_changes(void **state)
{
	static const struct {
		const char *entry;
		bool is_same;
	} edits[] = {
		{ "{id: 3, rules: [a.rules], vars: {HOME_NET: any}, match: drop, mismatch: 4}", true },
		{ "{id: 5, rate: {limit: 9}, match: drop, mismatch: out}", true },
		{ "{id: 3, rules: [a.rules], match: 4, mismatch: 4}", false },
		{ "{id: 3, filter: tcp, match: 4, mismatch: 4}", false },
		{ "{id: 5, fields: {http.uri: 9}, match: drop, mismatch: out}", false },
	};
	for (size_t i = 0; i < COUNT_OF(edits); i++) {
		struct error error;
		struct policy *edited = policy_set_node(*state, edits[i].entry, &error);
		assert_non_null(edited);
		assert_int_equal(policy_same_rules(*state, edited), edits[i].is_same);
		policy_destroy(edited);
	}
}

static void lists_only_the_drops_that_every_packet_meets_first(void **state)
{
	const struct header_lists *drops[4];
	assert_int_equal(policy_leading_drops(*state, drops, COUNT_OF(drops)), 2);
	assert_int_equal(drops[0]->sources->count, 2);
	assert_int_equal(drops[1]->ports->ranges[0].first, 69);

	struct error error;
	struct policy *branching = policy_set_initial(*state, 0, "{filter: tcp, id: 1}", &error);
	assert_int_equal(policy_leading_drops(branching, drops, COUNT_OF(drops)), 0);
	policy_destroy(branching);
}

static void finds_the_same_in_a_long_list_as_a_plain_search(void **state)
{
	enum { PREFIXES = 3000, PROBES = 20000 };
	uint32_t firsts[PREFIXES], lasts[PREFIXES];
	uint64_t seed = 1;
	char *entry;
	size_t len;
	FILE *out = heap_stream(&entry, &len);
	fputs("{id: 1, match: drop, mismatch: out, filter: {sources: ['2001:db8::/32'", out);
	for (unsigned i = 0; i < PREFIXES; i++) {
		unsigned host_bits = random_below(&seed, 21);
		uint32_t first = firsts[i] = (uint32_t)random_next(&seed) >> host_bits << host_bits;
		lasts[i] = first + (uint32_t)BIT(host_bits) - 1;
		fprintf(out, ", %u.%u.%u.%u/%u", first >> 24, (uint8_t)(first >> 16), (uint8_t)(first >> 8),
			(uint8_t)first, 32 - host_bits);
	}
	fputs("]}}", out);
	fclose(out);
	struct policy *policy = policy_set_node(*state, entry, &(struct error){ 0 });
	assert_non_null(policy);
	for (unsigned probe = 0; probe < PROBES; probe++) {
		const uint32_t edges[] = { firsts[probe % PREFIXES], lasts[probe % PREFIXES], 0 };
		uint32_t address = edges[random_below(&seed, COUNT_OF(edges))] + random_below(&seed, 3) - 1;
		bool is_listed = false;
		for (unsigned i = 0; i < PREFIXES; i++)
			is_listed |= address >= firsts[i] && address <= lasts[i];
		struct packet packet = shot_packet((struct shot){ .source = address });
		assert_int_equal(filter_kind.test(policy->nodes[1], &(struct visit){ .packet = &packet }),
				 is_listed);
		free(packet.data);
	}
	policy_destroy(policy);
	free(entry);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(prints_what_it_reads),
		cmocka_unit_test(refuses_an_edit_that_breaks_the_graph),
		cmocka_unit_test(needs_new_rules_only_when_a_stream_node_changes),
		cmocka_unit_test(lists_only_the_drops_that_every_packet_meets_first),
		cmocka_unit_test(finds_the_same_in_a_long_list_as_a_plain_search),
	};
	return cmocka_run_group_tests(tests, parse, destroy);
}
