/* A card matches a value under a mask, so ranges are cut into prefixes, and lists are multiplied out. */
#include "offload/filters.h"

#include <netinet/in.h>

#include "base/heap.h"

/* The lists of a filter, in the order in which they narrow a match. */
enum step { SOURCES, DESTINATIONS, ADDRESSES, SOURCE_PORTS, DESTINATION_PORTS, PORTS, STEPS };
enum { ENDS_A_KIND = 3, EITHER_END = 2 };

struct expansion {
	const struct address_set *addresses[ENDS_A_KIND];
	const struct port_set *ports[ENDS_A_KIND];
	struct match_list *list;
};

static void expand(const struct expansion *expansion, enum step step, struct offload_match match);

/* Two prefixes either nest, and the longer one stands, or have nothing in common. */
static void narrow(const struct expansion *expansion, enum step step, unsigned end, address_t value,
		   address_t mask, struct offload_match match)
{
	if (step < SOURCE_PORTS) {
		if ((match.address[end] ^ value) & match.address_mask[end] & mask)
			return;
		match.address[end] |= value;
		match.address_mask[end] |= mask;
	} else {
		if ((match.port[end] ^ value) & match.port_mask[end] & mask)
			return;
		match.port[end] |= (uint16_t)value;
		match.port_mask[end] |= (uint16_t)mask;
	}
	expand(expansion, step + 1, match);
}

static void expand_range(const struct expansion *expansion, enum step step, address_t first, address_t last,
			 const struct offload_match *match)
{
	while (first <= last) {
		address_t free_bits = (first & -first) - 1;
		while (free_bits > last - first)
			free_bits >>= 1;
		for (unsigned end = 0; end < 2; end++)
			if (step % ENDS_A_KIND == end || step % ENDS_A_KIND == EITHER_END)
				narrow(expansion, step, end, first, ~free_bits, *match);
		if (first + free_bits == last)
			return;
		first += free_bits + 1;
	}
}

static void expand_addresses(const struct expansion *expansion, enum step step, struct address_range range,
			     const struct offload_match *match)
{
	const address_t v4_last = ADDRESS_V4_BASE | UINT32_MAX;
	if (match->ip_version == 4)
		expand_range(expansion, step, range.first > ADDRESS_V4_BASE ? range.first : ADDRESS_V4_BASE,
			     range.last < v4_last ? range.last : v4_last, match);
	else if (range.first < ADDRESS_V4_BASE || range.last > v4_last)
		expand_range(expansion, step, range.first, range.last, match);
}

static void expand(const struct expansion *expansion, enum step step, struct offload_match match)
{
	struct match_list *list = expansion->list;
	if (step == STEPS) {
		if (list->count < list->most)
			*APPEND(list->items, list->count) = match;
		return;
	}
	const struct address_set *addresses = step < SOURCE_PORTS ? expansion->addresses[step] : NULL;
	const struct port_set *ports = step < SOURCE_PORTS ? NULL : expansion->ports[step - SOURCE_PORTS];
	if (!addresses && !ports)
		expand(expansion, step + 1, match);
	for (size_t i = 0; addresses && i < addresses->count && list->count < list->most; i++)
		expand_addresses(expansion, step, addresses->ranges[i], &match);
	for (size_t i = 0; ports && i < ports->count && list->count < list->most; i++)
		expand_range(expansion, step, ports->ranges[i].first, ports->ranges[i].last, &match);
}

void filters_expand(const struct header_lists *filter, struct match_list *list)
{
	static const uint8_t versions[] = { 4, 6 }, transports[] = { IPPROTO_TCP, IPPROTO_UDP };
	const struct expansion expansion = { { filter->sources, filter->destinations, filter->addresses },
					     { filter->source_ports, filter->destination_ports,
					       filter->ports },
					     list };
	bool has_ports = filter->source_ports || filter->destination_ports || filter->ports;
	if (filter->vlans)
		return;
	for (size_t i = 0; i < COUNT_OF(versions); i++) {
		if (!has_ports && filter->ip_proto < 0) {
			expand(&expansion, SOURCES, (struct offload_match){ .ip_version = versions[i] });
			continue;
		}
		for (size_t j = 0; j < COUNT_OF(transports); j++)
			if (filter->ip_proto < 0 || filter->ip_proto == transports[j])
				expand(&expansion, SOURCES,
				       (struct offload_match){ .ip_version = versions[i],
							       .ip_proto = transports[j] });
	}
}
