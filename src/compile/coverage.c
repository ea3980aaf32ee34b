#include "compile/coverage.h"

#include <netinet/in.h>
#include <stdlib.h>

#include "base/heap.h"
#include "keywords/program.h"

/* They are searched one by one, and mostly under overload. Past this, addresses and then ports are left out.
 */
enum { MAX_HEADERS = 256 };
enum { STATE_BITS = 1 << 16 };

/* With no padding, so that memcmp() can compare two. */
struct covered {
	const struct address_set *addresses[2];
	const struct port_set *ports[2];
	uint64_t services;
	int32_t ip_proto;
	uint16_t depth;
	uint16_t needs_service;
};

static bool can_drop(const struct rule *rule)
{
	return rule->action == ACTION_DROP || rule->action == ACTION_REJECT ||
	       rule->flags & RULE_RATE_FILTERED;
}

static bool writes_any(const struct rule *rule, const uint8_t *is_read)
{
	const struct rule_program *program = rule->program;
	for (unsigned i = 0; i < program->state_use_count; i++)
		if (program->state_uses[i].writes && is_read[program->state_uses[i].id % STATE_BITS])
			return true;
	return false;
}

/* A drop rule is only as good as the rules that set the flowbits it tests, and theirs in turn. */
static void mark_enforcing(struct rule_list *list)
{
	uint8_t *is_read = heap_zalloc(STATE_BITS, 1);
	for (bool has_grown = true; has_grown;) {
		has_grown = false;
		/* Writers come before their readers, so going backwards settles most chains in one round. */
		for (size_t id = list->count; id--;) {
			struct rule *rule = &list->rules[id];
			if (rule->flags & RULE_ENFORCES || rule->only_in == ONLY_IN_CANDIDATE ||
			    !(can_drop(rule) || writes_any(rule, is_read)))
				continue;
			rule->flags |= RULE_ENFORCES;
			for (unsigned i = 0; i < rule->program->state_use_count; i++) {
				const struct state_use *use = &rule->program->state_uses[i];
				has_grown |= !use->writes && !is_read[use->id % STATE_BITS];
				is_read[use->id % STATE_BITS] |= !use->writes;
			}
		}
	}
	free(is_read);
}

enum coverage_depth coverage_of_rule(const struct rule *rule)
{
	bool needs_service = rule->services && !(rule->flags & RULE_SERVICE_OR_PORTS);
	if (!(rule->flags & RULE_ENFORCES))
		return COVERS_NOTHING;
	if (rule->flags & (RULE_FIELDS | RULE_SERVICE_ONLY) ||
	    (needs_service && !(rule->flags & RULE_PAYLOAD)))
		return COVERS_FIELDS;
	return rule->flags & RULE_PAYLOAD ? COVERS_PAYLOAD : COVERS_HEADERS;
}

static int deepest_first(const void *left, const void *right)
{
	const struct covered *a = left, *b = right;
	return a->depth != b->depth ? b->depth - a->depth : memcmp(a, b, sizeof *a);
}

static void keep_distinct(struct coverage *coverage)
{
	size_t kept = 0;
	qsort(coverage->items, coverage->count, sizeof *coverage->items, deepest_first);
	for (size_t i = 0; i < coverage->count; i++)
		if (!kept || deepest_first(&coverage->items[kept - 1], &coverage->items[i]))
			coverage->items[kept++] = coverage->items[i];
	coverage->count = kept;
}

void coverage_build(struct coverage *coverage, struct pool *pool, struct rule_list *list)
{
	mark_enforcing(list);
	coverage->items = heap_zalloc(list->count + 1, sizeof *coverage->items);
	for (size_t id = 0; id < list->count; id++) {
		const struct rule *rule = &list->rules[id];
		if (rule->flags & RULE_ENFORCES)
			coverage->items[coverage->count++] = (struct covered){
				{ rule->sources, rule->destinations },
				{ rule->source_ports, rule->destination_ports },
				rule->services,
				rule->ip_proto,
				coverage_of_rule(rule),
				rule->services && !(rule->flags & RULE_SERVICE_OR_PORTS),
			};
	}
	keep_distinct(coverage);
	for (unsigned round = 0; round < 2 && coverage->count > MAX_HEADERS; round++) {
		for (struct covered *each = coverage->items; each < coverage->items + coverage->count;
		     each++) {
			each->addresses[0] = each->addresses[1] = NULL;
			if (round)
				each->ports[0] = each->ports[1] = NULL;
		}
		keep_distinct(coverage);
	}
	struct covered *built = coverage->items;
	coverage->items = POOL_COPY(pool, built, coverage->count);
	free(built);
}

static bool may_have_service(const struct flow *flow, uint64_t services)
{
	if (flow->flags & FLOW_PROBED)
		return services & BIT(flow->service);
	unsigned transport = flow->ip_proto == IPPROTO_TCP   ? ON_TCP
			     : flow->ip_proto == IPPROTO_UDP ? ON_UDP
							     : 0;
	return protocol_transports(services) & transport;
}

static bool fits(const struct covered *header, const struct flow *flow)
{
	int ip_proto = flow->ip_proto == IPPROTO_ICMPV6 && header->ip_proto == IPPROTO_ICMP ? IPPROTO_ICMP
											    : flow->ip_proto;
	if (header->ip_proto >= 0 && header->ip_proto != ip_proto)
		return false;
	bool by_service = header->services && may_have_service(flow, header->services);
	if (header->needs_service && !by_service)
		return false;
	for (unsigned from = 0; from < 2; from++)
		if (((by_service && !header->needs_service) ||
		     (port_set_has(header->ports[0], flow->port[from]) &&
		      port_set_has(header->ports[1], flow->port[!from]))) &&
		    address_set_has(header->addresses[0], flow->address[from]) &&
		    address_set_has(header->addresses[1], flow->address[!from]))
			return true;
	return false;
}

enum coverage_depth coverage_of(const struct coverage *coverage, const struct flow *flow)
{
	for (size_t i = 0; i < coverage->count; i++)
		if (fits(&coverage->items[i], flow))
			return coverage->items[i].depth;
	return COVERS_NOTHING;
}
