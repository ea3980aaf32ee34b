#include "offload/fake_nic.h"

#include <netinet/in.h>
#include <pthread.h>
#include <unistd.h>

#include "test.h"

enum { MAX_RULES = 256, MAX_LAYERS = 6, MAX_HEADER = 40, ANY_PORT = -1 };

struct layer {
	enum rte_flow_item_type type;
	uint8_t spec[MAX_HEADER], mask[MAX_HEADER];
	bool is_whole; /* IPv6 without a fragment header */
};

struct rte_flow {
	bool is_used, is_counted, names_address;
	uint16_t owner;
	int port;
	struct rte_flow_attr attributes;
	struct layer layers[MAX_LAYERS];
	enum rte_flow_action_type fate;
	uint32_t target;
	struct rte_flow_action_age age;
	uint64_t hits, bytes, last_hit_us;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct nic_model model;
static struct nic_faults faults;
static struct rte_flow rules[MAX_RULES];
static bool is_bound[2];
_Atomic uint64_t nic_time_us;

#define EACH_RULE(rule) for (struct rte_flow * (rule) = rules; (rule) < rules + MAX_RULES; (rule)++)

static size_t header_len(enum rte_flow_item_type type)
{
	static const uint8_t lens[] = {
		[RTE_FLOW_ITEM_TYPE_ETH] = 14,	[RTE_FLOW_ITEM_TYPE_VLAN] = 4, [RTE_FLOW_ITEM_TYPE_IPV4] = 20,
		[RTE_FLOW_ITEM_TYPE_IPV6] = 40, [RTE_FLOW_ITEM_TYPE_TCP] = 20, [RTE_FLOW_ITEM_TYPE_UDP] = 8
	};
	return type < COUNT_OF(lens) ? lens[type] : 0;
}

static int read_items(struct rte_flow *rule, const struct rte_flow_item *item)
{
	if (item->type == RTE_FLOW_ITEM_TYPE_REPRESENTED_PORT)
		rule->port = ((const struct rte_flow_item_ethdev *)item++->spec)->port_id - NIC_FIRST_ID;
	else if (item->type == RTE_FLOW_ITEM_TYPE_PORT_ID)
		rule->port = (int)((const struct rte_flow_item_port_id *)item++->spec)->id - NIC_FIRST_ID;
	for (struct layer *layer = rule->layers; item->type != RTE_FLOW_ITEM_TYPE_END; item++, layer++) {
		layer->type = item->type;
		if (!header_len(item->type) || !item->spec != !item->mask)
			return EINVAL;
		if (!item->spec)
			continue;
		memcpy(layer->spec, item->spec, header_len(item->type));
		memcpy(layer->mask, item->mask, header_len(item->type));
		bool is_ipv6 = item->type == RTE_FLOW_ITEM_TYPE_IPV6;
		for (size_t at = 8; is_ipv6 && model.ignores_ipv6_prefixes && at < 40; at += 16)
			if (layer->mask[at + 15] != UINT8_MAX)
				memset(layer->mask + at, 0, 16);
		layer->is_whole = is_ipv6 && ((const struct rte_flow_item_ipv6 *)item->mask)->has_frag_ext;
		rule->names_address |= (is_ipv6 || item->type == RTE_FLOW_ITEM_TYPE_IPV4) && layer->mask[12];
		if (item->type == RTE_FLOW_ITEM_TYPE_TCP && layer->mask[13] && model.no_tcp_flags)
			return ENOTSUP;
	}
	return 0;
}

static bool takes_action(struct rte_flow *rule, const struct rte_flow_action *action)
{
	bool is_transfer = rule->attributes.transfer;
	rule->fate = action->type;
	switch (action->type) {
	case RTE_FLOW_ACTION_TYPE_COUNT:
		return rule->is_counted = !model.no_count;
	case RTE_FLOW_ACTION_TYPE_AGE:
		rule->age = *(const struct rte_flow_action_age *)action->conf;
		return !model.no_age && rule->attributes.group;
	case RTE_FLOW_ACTION_TYPE_JUMP:
		rule->target = ((const struct rte_flow_action_jump *)action->conf)->group;
		return !model.no_jump && rule->target > rule->attributes.group;
	case RTE_FLOW_ACTION_TYPE_QUEUE:
		rule->target = ((const struct rte_flow_action_queue *)action->conf)->index;
		return !is_transfer && (rule->target < NIC_HAIRPIN_QUEUE || is_bound[rule->port]);
	case RTE_FLOW_ACTION_TYPE_PORT_ID:
		rule->target = ((const struct rte_flow_action_port_id *)action->conf)->id;
		return model.forwards & BIT(is_transfer ? FATE_OLD_SWITCH : FATE_PORT);
	case RTE_FLOW_ACTION_TYPE_REPRESENTED_PORT:
		rule->target = ((const struct rte_flow_action_ethdev *)action->conf)->port_id;
		return is_transfer && model.forwards & BIT(FATE_SWITCH);
	default:
		return action->type == RTE_FLOW_ACTION_TYPE_DROP;
	}
}

static bool has_same_fields(const struct rte_flow *a, const struct rte_flow *b)
{
	for (unsigned i = 0; i < MAX_LAYERS; i++)
		if (a->layers[i].type != b->layers[i].type ||
		    memcmp(a->layers[i].mask, b->layers[i].mask, MAX_HEADER))
			return false;
	return true;
}

static int compile(struct rte_flow *rule, uint16_t id, const struct rte_flow_attr *attributes,
		   const struct rte_flow_item *items, const struct rte_flow_action *actions)
{
	*rule = (struct rte_flow){ .is_used = true,
				   .owner = id,
				   .port = attributes->transfer ? ANY_PORT : id - NIC_FIRST_ID,
				   .attributes = *attributes,
				   .last_hit_us = nic_time_us };
	if (attributes->transfer == attributes->ingress || attributes->transfer != (id == NIC_PROXY_ID))
		return EINVAL;
	for (; actions->type != RTE_FLOW_ACTION_TYPE_END; actions++)
		if (!takes_action(rule, actions))
			return ENOTSUP;
	int error = read_items(rule, items);
	EACH_RULE(other)
	if (model.like_ntnic && attributes->group && other->is_used && other->owner == id &&
	    other->attributes.group == attributes->group && !has_same_fields(rule, other))
		return EINVAL;
	return error;
}

static int validate(uint16_t id, const struct rte_flow_attr *attributes, const struct rte_flow_item *items,
		    const struct rte_flow_action *actions, struct rte_flow_error *error)
{
	struct rte_flow rule;
	return model.no_validate ? -ENOSYS : -compile(&rule, id, attributes, items, actions);
}

static unsigned count_rules(bool only_flows)
{
	unsigned count = 0;
	EACH_RULE(rule)
	count += rule->is_used && (rule->names_address || !only_flows);
	return count;
}

static struct nic_faults dawdle(void)
{
	pthread_mutex_lock(&lock);
	struct nic_faults now = faults;
	pthread_mutex_unlock(&lock);
	if (now.delay_us)
		usleep(now.delay_us);
	return now;
}

static struct rte_flow *create(uint16_t id, const struct rte_flow_attr *attributes,
			       const struct rte_flow_item *items, const struct rte_flow_action *actions,
			       struct rte_flow_error *error)
{
	struct nic_faults now = dawdle();
	struct rte_flow rule, *slot = rules;
	pthread_mutex_lock(&lock);
	int code = compile(&rule, id, attributes, items, actions);
	if (!code && now.refused_ports & BIT(rule.port))
		code = now.create_error;
	if (!code && rule.names_address && now.max_flow_rules && count_rules(true) >= now.max_flow_rules)
		code = ENOMEM;
	while (slot->is_used)
		slot++;
	if (!code)
		*slot = rule;
	pthread_mutex_unlock(&lock);
	rte_errno = code;
	return code ? NULL : slot;
}

static int destroy(uint16_t id, struct rte_flow *rule, struct rte_flow_error *error)
{
	int code = dawdle().destroy_error;
	pthread_mutex_lock(&lock);
	if (!rule->is_used || rule->owner != id)
		abort();
	rule->is_used = code;
	pthread_mutex_unlock(&lock);
	return -code;
}

static int flush(uint16_t id, struct rte_flow_error *error)
{
	pthread_mutex_lock(&lock);
	EACH_RULE(rule)
	rule->is_used &= rule->owner != id;
	pthread_mutex_unlock(&lock);
	return 0;
}

static int query(uint16_t id, struct rte_flow *rule, const struct rte_flow_action *action, void *data,
		 struct rte_flow_error *error)
{
	if (!rule->is_used || !rule->is_counted || (model.like_ntnic && rule->attributes.group))
		return -ENOTSUP;
	pthread_mutex_lock(&lock);
	*(struct rte_flow_query_count *)data = (struct rte_flow_query_count){
		.hits_set = 1, .bytes_set = 1, .hits = rule->hits, .bytes = rule->bytes
	};
	pthread_mutex_unlock(&lock);
	return 0;
}

static int get_aged(uint16_t id, void **contexts, uint32_t most, struct rte_flow_error *error)
{
	uint32_t count = 0;
	pthread_mutex_lock(&lock);
	EACH_RULE(rule)
	if (rule->is_used && rule->owner == id && rule->age.timeout && count < most &&
	    nic_time_us > rule->last_hit_us + rule->age.timeout * UINT64_C(1000000))
		contexts[count++] = rule->age.context;
	pthread_mutex_unlock(&lock);
	return (int)count;
}

static int pick_proxy(uint16_t id, uint16_t *proxy, struct rte_flow_error *error)
{
	*proxy = NIC_PROXY_ID;
	return 0;
}

static int bind_hairpin(uint16_t tx_id, uint16_t rx_id)
{
	is_bound[rx_id - NIC_FIRST_ID] = tx_id != rx_id;
	return 0;
}

static int unbind_hairpin(uint16_t tx_id, uint16_t rx_id)
{
	is_bound[rx_id - NIC_FIRST_ID] = false;
	return 0;
}

const struct flow_calls nic_calls = { validate, create,	    destroy,	  flush,	 query,
				      get_aged, pick_proxy, bind_hairpin, unbind_hairpin };

/* What follows a header. A first fragment has its transport header, as it does for many cards. */
static enum rte_flow_item_type next_type(enum rte_flow_item_type type, const uint8_t *header)
{
	if (type == RTE_FLOW_ITEM_TYPE_ETH || type == RTE_FLOW_ITEM_TYPE_VLAN) {
		uint16_t carried = load_be16(header + header_len(type) - 2);
		return carried == RTE_ETHER_TYPE_VLAN	? RTE_FLOW_ITEM_TYPE_VLAN
		       : carried == RTE_ETHER_TYPE_IPV4 ? RTE_FLOW_ITEM_TYPE_IPV4
							: RTE_FLOW_ITEM_TYPE_IPV6;
	}
	bool is_ipv4 = type == RTE_FLOW_ITEM_TYPE_IPV4;
	if (is_ipv4 ? load_be16(header + 6) & RTE_IPV4_HDR_OFFSET_MASK : type != RTE_FLOW_ITEM_TYPE_IPV6)
		return RTE_FLOW_ITEM_TYPE_END;
	return header[is_ipv4 ? 9 : 6] == IPPROTO_TCP ? RTE_FLOW_ITEM_TYPE_TCP : RTE_FLOW_ITEM_TYPE_UDP;
}

static bool matches(const struct rte_flow *rule, const uint8_t *at)
{
	enum rte_flow_item_type type = RTE_FLOW_ITEM_TYPE_ETH;
	for (const struct layer *layer = rule->layers; layer->type != RTE_FLOW_ITEM_TYPE_END; layer++) {
		for (; type == RTE_FLOW_ITEM_TYPE_VLAN && layer->type != type;
		     at += header_len(RTE_FLOW_ITEM_TYPE_VLAN))
			type = next_type(type, at);
		if (layer->type != type || (layer->is_whole && at[6] == IPPROTO_FRAGMENT))
			return false;
		for (size_t i = 0; i < header_len(type); i++)
			if ((at[i] ^ layer->spec[i]) & layer->mask[i])
				return false;
		type = next_type(type, at);
		at += header_len(layer->type);
	}
	return true;
}

/* The switch comes before a port's own rules. */
static unsigned precedence(const struct rte_flow *rule)
{
	return rule->attributes.transfer ? 0 : 1 + rule->attributes.priority;
}

static struct rte_flow *look_up(unsigned port, uint32_t group, struct span frame, bool may_jump)
{
	struct rte_flow *best = NULL;
	EACH_RULE(rule)
	if (rule->is_used && (rule->port == (int)port || rule->port == ANY_PORT) &&
	    rule->attributes.group == group && (may_jump || rule->fate != RTE_FLOW_ACTION_TYPE_JUMP) &&
	    matches(rule, frame.data) && (!best || precedence(rule) < precedence(best)))
		best = rule;
	return best;
}

static enum nic_fate steer(unsigned port, struct span frame)
{
	struct rte_flow *rule = look_up(port, 0, frame, true);
	if (!rule)
		return model.like_ntnic ? NIC_DROPPED : NIC_TO_HOST;
	if (rule->fate == RTE_FLOW_ACTION_TYPE_JUMP)
		rule = look_up(port, rule->target, frame, true);
	if (!rule && model.like_ntnic)
		rule = look_up(port, 0, frame, false);
	if (!rule)
		return NIC_DROPPED;
	rule->hits++;
	rule->bytes += frame.len;
	rule->last_hit_us = nic_time_us;
	if (rule->fate == RTE_FLOW_ACTION_TYPE_QUEUE)
		return rule->target == NIC_HAIRPIN_QUEUE ? NIC_FORWARDED : NIC_TO_HOST;
	bool reaches_peer =
		rule->fate != RTE_FLOW_ACTION_TYPE_DROP && rule->target == NIC_FIRST_ID + 1 - port;
	return reaches_peer ? NIC_FORWARDED : NIC_DROPPED;
}

#define LOCKED(type, expression)                                                                             \
	({                                                                                                   \
		pthread_mutex_lock(&lock);                                                                   \
		type result = (expression);                                                                  \
		pthread_mutex_unlock(&lock);                                                                 \
		result;                                                                                      \
	})

enum nic_fate nic_receive(unsigned port, struct span frame)
{
	return LOCKED(enum nic_fate, steer(port, frame));
}

unsigned nic_flow_rules(void)
{
	return LOCKED(unsigned, count_rules(true));
}

unsigned nic_rules(void)
{
	return LOCKED(unsigned, count_rules(false));
}

void nic_set_faults(struct nic_faults new_faults)
{
	pthread_mutex_lock(&lock);
	faults = new_faults;
	pthread_mutex_unlock(&lock);
}

void nic_reset(const struct nic_model *new_model)
{
	model = *new_model;
	faults = (struct nic_faults){ 0 };
	memset(rules, 0, sizeof rules);
	nic_time_us = port_clock_us();
}
