/* Sorts the rules into filters, by where their fast patterns can be met. */
#include "compile/compile.h"

#include <stdlib.h>

#include "base/heap.h"
#include "compile/compiler.h"
#include "rules/load.h"

enum { HTTP_PORT = 80 };

/* The rules of each filter and group, before they are built. */
struct sorting {
	struct rule_ids any[TRANSPORTS][2];
	struct rule_ids by_service[MAX_PROTOCOLS][2];
	struct rule_ids (*by_buffer)[2];
	struct rule_ids by_port, replacers;
};

static void add(struct rule_ids *ids, uint32_t id)
{
	*APPEND(ids->items, ids->count) = id;
}

static void add_by_direction(struct rule_ids ids[2], const struct rule *rule, uint32_t id)
{
	for (unsigned direction = 0; direction < 2; direction++)
		if (rule->directions & 1U << direction)
			add(&ids[direction], id);
}

/* Enters a rule with a weak fast pattern only where its header can fit, if that is narrower than everywhere.
 */
static bool sort_narrowly(const struct compiler *compiler, struct sorting *sorting, const struct rule *rule,
			  uint32_t id)
{
	/* Most bytes are HTTP, where a pass of its own would cost more than a place in the common one. */
	bool meets_http = rule->services
				  ? rule->services & compiler->ruleset->http_services
				  : rule->ip_proto == IPPROTO_TCP &&
					    port_set_has(rule->source_ports, HTTP_PORT) && rule->source_ports;
	if (meets_http && rule->directions & ON_TO_CLIENT &&
	    compiler->fast_patterns[id].kind == FAST_PATTERN_FLOATING)
		return false;
	if (!rule_needs_service(rule)) {
		if (!port_groups_suit(rule))
			return false;
		add(&sorting->by_port, id);
	}
	for (uint64_t services = rule->services; services; services &= services - 1)
		add_by_direction(sorting->by_service[__builtin_ctzll(services)], rule, id);
	return true;
}

/* A rule that needs a service meets only the transports that carry it. */
static bool meets_transport(const struct rule *rule, enum transport transport)
{
	static const unsigned bits[TRANSPORTS] = { [TRANSPORT_TCP] = ON_TCP, [TRANSPORT_UDP] = ON_UDP };
	int ip_proto = rule->ip_proto < 0 ? rule->only_ip_proto : rule->ip_proto;
	return (ip_proto < 0 || transport_of(ip_proto) == transport) &&
	       (!rule_needs_service(rule) || protocol_transports(rule->services) & bits[transport]);
}

static void sort_rule(struct compiler *compiler, struct sorting *sorting, uint32_t id)
{
	struct ruleset *ruleset = compiler->ruleset;
	const struct rule *rule = &ruleset->list->rules[id];
	const struct fast_pattern *fast_pattern = &compiler->fast_patterns[id];
	if (rule->packet_event) {
		*APPEND(ruleset->event_rules, ruleset->event_rule_count) =
			(struct event_rule){ id, rule->packet_event };
		ruleset->audits |= rule->audits;
	} else if (rule->flags & RULE_ADDRESSES_ONLY && ruleset->unfiltered) {
		*APPEND(ruleset->addresses.broad, ruleset->addresses.broad_count) =
			(struct broad_rule){ id, -1 };
	} else if (rule->flags & RULE_ADDRESSES_ONLY) {
		address_index_add(&ruleset->addresses, rule, id);
	} else if (fast_pattern->buffer) {
		add_by_direction(sorting->by_buffer[fast_pattern->buffer->id], rule, id);
	} else if (rule->flags & RULE_REPLACES) {
		add(&sorting->replacers, id);
	} else if (ruleset->unfiltered || !fast_pattern->weak ||
		   !sort_narrowly(compiler, sorting, rule, id)) {
		for (enum transport transport = 0; transport < TRANSPORTS; transport++)
			if (ruleset->unfiltered || meets_transport(rule, transport))
				add_by_direction(sorting->any[transport], rule, id);
	}
}

/* Returns the fields that it reads. */
static uint64_t plan_rule(struct service_rules *plan, const struct rule *rule,
			  const struct settings *settings)
{
	uint64_t wanted = 0;
	for (size_t i = 0; i < rule->buffer_count; i++) {
		int field = (int)plan->field_of[rule->buffers[i]->id];
		if (field < 0)
			continue;
		wanted |= BIT(field);
		if (rule->action == ACTION_PASS && rule->directions & ON_TO_SERVER &&
		    rule->only_in != ONLY_IN_CANDIDATE)
			plan->passing |= BIT(field);
		if (plan->bodies & BIT(field))
			plan->body_window =
				max_u64(plan->body_window, rule_window(rule, settings->body_window));
	}
	return wanted;
}

static int longest_first(const void *left, const void *right)
{
	return (int)(*(const struct rule *const *)right)->span -
	       (int)(*(const struct rule *const *)left)->span;
}

static void list_long_rules(struct ruleset *ruleset, const struct settings *settings)
{
	const struct rule_list *list = ruleset->list;
	POOL_ARRAY(&ruleset->pool, ruleset->long_rules, list->count);
	for (const struct rule *rule = list->rules; rule < list->rules + list->count; rule++)
		if (rule->span > settings->stream_window &&
		    (rule->flags & (RULE_PAYLOAD | RULE_PACKET)) == RULE_PAYLOAD &&
		    meets_transport(rule, TRANSPORT_TCP))
			ruleset->long_rules[ruleset->long_rule_count++] = rule;
	qsort(ruleset->long_rules, ruleset->long_rule_count, sizeof(const struct rule *), longest_first);
}

static void plan_service(struct ruleset *ruleset, unsigned service, const struct settings *settings)
{
	const struct rule_list *list = ruleset->list;
	struct service_rules *plan = &ruleset->services[service];
	plan->body_window = settings->body_window;
	POOL_ARRAY(&ruleset->pool, plan->field_of, list->buffer_count);
	for (size_t id = 0; id < list->buffer_count; id++) {
		const struct buffer *buffer = list->buffers[id];
		int field = buffer->source == SOURCE_FIELD ? field_index(buffer->field, service) : -1;
		plan->field_of[id] = (int8_t)field;
		if (field < 0)
			continue;
		plan->bodies |= buffer_is_stream(buffer) ? BIT(field) : 0;
		plan->has_bodies |= buffer_is_stream(buffer);
		plan->lists |= protocols[service]->fields[field].kind == FIELD_LIST ? BIT(field) : 0;
	}
	for (const struct rule *rule = list->rules; rule < list->rules + list->count; rule++) {
		const uint64_t wanted = rule->services & BIT(service) ? plan_rule(plan, rule, settings) : 0;
		ruleset->wanted[service] |= wanted;
		ruleset->wanted_in_force[service] |= rule->only_in == ONLY_IN_CANDIDATE ? 0 : wanted;
	}
	ruleset->wanted_but_bodies[service] = ruleset->wanted[service] & ~plan->bodies;
}

static void build_direction(struct compiler *compiler, const struct sorting *sorting,
			    enum direction direction)
{
	struct ruleset *ruleset = compiler->ruleset;
	const struct rule_list *list = ruleset->list;
	/* Most body bytes are raw TCP bytes too, so one matcher serves both. */
	struct draft *shared = heap_zalloc(list->buffer_count + 1, sizeof *shared);
	size_t sharing = 1;
	for (size_t id = 0; id < list->buffer_count; id++) {
		struct draft draft = { &ruleset->by_buffer[id][direction],
				       sorting->by_buffer[id][direction] };
		if (buffer_is_stream(list->buffers[id]))
			shared[sharing++] = draft;
		else
			filters_build(compiler, &draft, 1);
	}
	struct rule_ids tcp = sorting->any[TRANSPORT_TCP][direction];
	tcp.items = heap_copy(tcp.items, tcp.count * sizeof *tcp.items);
	group_build(compiler, &ruleset->with_bodies[direction], tcp, shared, sharing);
	for (enum transport transport = 0; transport < TRANSPORTS; transport++)
		group_build(compiler, &ruleset->any[transport][direction], sorting->any[transport][direction],
			    NULL, 0);
	free(shared);
	for (unsigned service = 0; service < protocol_count; service++)
		group_build(compiler, &ruleset->by_service[service][direction],
			    sorting->by_service[service][direction], NULL, 0);
}

static bool filter_is_empty(const struct filter *filter)
{
	return !filter->floating && !filter->anchored && !filter->always.count && !filter->by_flowbit.count;
}

static void plan_filters(struct ruleset *ruleset, struct service_rules *plan, enum direction direction)
{
	size_t count = 0;
	for (int field = 0; field < MAX_PROTOCOL_FIELDS; field++) {
		for (size_t id = 0; id < ruleset->list->buffer_count; id++) {
			const struct filter *filter = &ruleset->by_buffer[id][direction];
			if (plan->field_of[id] != field || filter_is_empty(filter))
				continue;
			*APPEND(plan->filters[direction], count) =
				(struct field_filter){ *filter, ruleset->list->buffers[id] };
			plan->filtered[direction] |= BIT(field);
		}
		plan->first_filter[direction][field + 1] = (uint32_t)count;
	}
	POOL_ADOPT(&ruleset->pool, plan->filters[direction], count);
}

/* Whether some rule lets by the flags of a usual TCP segment, or of a packet that has none. */
static bool meets_usual_flags(const struct prechecks *prechecks)
{
	static const uint8_t usual[] = { TCP_ACK, TCP_ACK | TCP_PSH, 0 };
	for (uint32_t i = 0; i < prechecks->count; i++)
		for (size_t k = 0; k < COUNT_OF(usual); k++)
			if ((usual[k] & prechecks->items[i].tcp_flags_mask) == prechecks->items[i].tcp_flags)
				return true;
	return false;
}

/* Returns PART_PACKET if it left that out for some group, whose rules are all for unusual flags. */
static unsigned note_parts(uint8_t (*parts)[2], struct group (*groups)[2], size_t count)
{
	unsigned left_out = 0;
	for (size_t i = 0; i < count; i++) {
		for (unsigned direction = 0; direction < 2; direction++) {
			const struct group *group = &groups[i][direction];
			bool is_usual = meets_usual_flags(&group->packet.always) ||
					meets_usual_flags(&group->packet.by_flowbit);
			parts[i][direction] = (is_usual ? PART_PACKET : 0) |
					      (filter_is_empty(&group->payload) ? 0 : PART_PAYLOAD);
			left_out |= is_usual || filter_is_empty(&group->packet) ? 0 : PART_PACKET;
		}
	}
	return left_out;
}

static uint64_t snort_services(void)
{
	static const char *const names[] = { "http",	    "ssl",	"ssh",	  "dns",
					     "sip",	    "smtp",	"imap",	  "pop3",
					     "ftp",	    "ftp-data", "telnet", "dcerpc",
					     "netbios-ssn", "sunrpc",	"modbus", "dnp3" };
	uint64_t services = 0;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		services |= protocol_named(names[i]);
	return services;
}

static uint16_t next_generation(void)
{
	static unsigned compiled;
	return (uint16_t)(1 + __atomic_fetch_add(&compiled, 1, __ATOMIC_RELAXED) % UINT16_MAX);
}

static void keep_choices(struct ruleset *ruleset, const struct ruleset *old)
{
	const uint32_t *new_ids = ruleset_rule_map(ruleset, old->generation)->new_ids;
	for (size_t id = 0; id < old->list->count; id++)
		if (new_ids[id] != NO_RULE)
			ruleset->chosen[new_ids[id]] = old->chosen[id];
}

struct ruleset *ruleset_compile(struct rule_list *list, const struct settings *settings, struct error *error)
{
	return ruleset_compile_after(list, NULL, false, settings, error);
}

struct ruleset *ruleset_compile_after(struct rule_list *list, const struct ruleset *old, bool has_same_rules,
				      const struct settings *settings, struct error *error)
{
	static const enum mspm_kernel kernels[] = { MSPM_FASTEST, MSPM_FASTEST, MSPM_PORTABLE, MSPM_HYPERSCAN,
						    MSPM_PORTABLE };
	struct ruleset *ruleset = heap_zalloc(1, sizeof *ruleset);
	*ruleset = (struct ruleset){
		.list = list,
		.rules = list->rules,
		.chosen = heap_zalloc(list->count, sizeof *ruleset->chosen),
		.generation = next_generation(),
		.unfiltered = settings->matcher == MATCHER_NONE,
		.snort_services = snort_services(),
		.http_services = protocol_named("http1"),
	};
	POOL_ARRAY(&ruleset->pool, ruleset->by_service, protocol_count);
	POOL_ARRAY(&ruleset->pool, ruleset->by_buffer, list->buffer_count);
	POOL_ARRAY(&ruleset->pool, ruleset->quiet_literals, list->count);
	POOL_ARRAY(&ruleset->pool, ruleset->services, protocol_count);
	coverage_build(&ruleset->coverage, &ruleset->pool, list);
	list_long_rules(ruleset, settings);
	if (old) {
		ruleset_map_from(ruleset, old, has_same_rules);
		keep_choices(ruleset, old);
	}
	struct compiler compiler = { ruleset,
				     fast_patterns_choose(list, ruleset->unfiltered, ruleset->chosen),
				     kernels[settings->matcher], error };
	struct sorting sorting = { .by_buffer = heap_zalloc(list->buffer_count, sizeof *sorting.by_buffer) };
	for (uint32_t id = 0; id < list->count; id++) {
		const struct rule *rule = &list->rules[id];
		if (!(rule->flags & RULE_FIELDS) && rule_has_verdict(rule))
			ruleset->verdicts_read |= rule->may_read;
		sort_rule(&compiler, &sorting, id);
		if (!ruleset->unfiltered)
			ruleset->quiet_literals[id] =
				quiet_literals_of(&compiler.fast_patterns[id], &list->rules[id]);
	}

	address_index_finish(&ruleset->pool, &ruleset->addresses);
	build_direction(&compiler, &sorting, TO_SERVER);
	build_direction(&compiler, &sorting, TO_CLIENT);
	for (unsigned service = 1; service < protocol_count; service++) {
		plan_service(ruleset, service, settings);
		plan_filters(ruleset, &ruleset->services[service], TO_SERVER);
		plan_filters(ruleset, &ruleset->services[service], TO_CLIENT);
	}
	port_groups_build(&compiler, sorting.by_port);
	POOL_ARRAY(&ruleset->pool, ruleset->port_parts, ruleset->port_group_count);
	unsigned by_port = note_parts(ruleset->port_parts, ruleset->by_port, ruleset->port_group_count);
	ruleset->unusual_parts = note_parts(ruleset->any_parts, ruleset->any, TRANSPORTS) |
				 note_parts(ruleset->service_parts, ruleset->by_service, protocol_count)
					 << 2 * GROUP_SERVICE |
				 by_port << 2 * GROUP_CLIENT_PORT | by_port << 2 * GROUP_SERVER_PORT;
	POOL_ADOPT(&ruleset->pool, ruleset->event_rules, ruleset->event_rule_count);
	ruleset->has_replacers = sorting.replacers.count;
	filters_build(&compiler, &(struct draft){ &ruleset->replacers, sorting.replacers }, 1);

	free(sorting.by_buffer);
	free(compiler.fast_patterns);
	if (!compiler.failed)
		return ruleset;
	ruleset_destroy(ruleset);
	return NULL;
}

void ruleset_destroy(struct ruleset *ruleset)
{
	if (!ruleset)
		return;
	for (size_t i = 0; i < ruleset->matcher_count; i++)
		mspm_fini(ruleset->matchers[i]);
	for (size_t age = 0; age < MAX_RULE_MAPS; age++)
		free(ruleset->rule_maps[age].new_ids);
	rule_list_destroy(ruleset->list);
	pool_free(&ruleset->pool);
	free(ruleset->matchers);
	free(ruleset->chosen);
	free(ruleset);
}

const struct rule_list *ruleset_rules(const struct ruleset *ruleset)
{
	return ruleset->list;
}
