/* Filters made of lists, which are written as in a rule's header, or kept in a file with one item a line. */
#include <limits.h>
#include <netinet/in.h>

#include "base/heap.h"
#include "base/syntax.h"
#include "policy/filter.h"
#include "rules/sets.h"
#include "rules/text.h"

enum { SOURCES, DESTINATIONS, ADDRESSES, ADDRESS_LISTS };
enum { SOURCE_PORTS, DESTINATION_PORTS, PORTS, VLANS, PORT_LISTS };

static const char *const address_keys[ADDRESS_LISTS] = { "sources", "destinations", "addresses" };
static const char *const port_keys[PORT_LISTS] = { "source-ports", "destination-ports", "ports", "vlans" };

/* A long list is indexed by IPv4 /16, which leaves a range or two to search. */
enum { BLOCK_BITS = 16, BLOCKS = 1 << BLOCK_BITS, INDEXED_FROM = 256 };

struct address_list {
	struct address_set set; /* empty for any */
	uint32_t *blocks;	/* for each block and one more, the first range that does not end before it */
};

struct lists {
	struct header_lists sets;
	struct address_list addresses[ADDRESS_LISTS];
	struct port_set ports[PORT_LISTS];
	size_t file_items;
};

/* One list being read. */
struct reading {
	struct document *document;
	struct sets sets;
	bool is_ports;
	size_t file_items;		     /* with an item, in all files so far */
	const struct address_set *addresses; /* the result: one of these, or neither for any */
	const struct port_set *ports;
};

static bool evaluate(struct reading *reading, const char *text)
{
	struct error *error = reading->document->error;
	if (strchr(text, '$'))
		return error_set(error, "a filter cannot use variables");
	return reading->is_ports ? sets_ports(&reading->sets, span_of(text), &reading->ports, error)
				 : sets_addresses(&reading->sets, span_of(text), &reading->addresses, error);
}

static bool read_lines(struct reading *reading, const char *path, char *rest, FILE *items)
{
	for (unsigned number = 1; rest; number++) {
		char *line = strsep(&rest, "\n");
		line[strcspn(line, "#;")] = '\0';
		const char *item = syntax_trim(line);
		if (*item && !evaluate(reading, item))
			return error_prefix(reading->document->error, "%s:%u: ", path, number);
		reading->file_items += *item != '\0';
		fprintf(items, "%s,", item);
	}
	return true;
}

static bool evaluate_file(struct reading *reading, const char *name)
{
	char path[PATH_MAX], *items;
	document_path(reading->document, name, path);
	struct error *error = reading->document->error;
	size_t len, items_len;
	char *text = text_read(path, &len, error);
	if (!text)
		return error_prefix(error, "cannot read ");
	FILE *out = heap_stream(&items, &items_len);
	bool good = text_clean_lines(path, text, len, error) && read_lines(reading, path, text, out);
	fclose(out);
	free(text);
	good = good && (evaluate(reading, items) || error_prefix(error, "%s: ", path));
	free(items);
	return good;
}

static bool read_list(struct reading *reading, yaml_node_t *value)
{
	struct document *document = reading->document;
	const yaml_node_t *file = document_member(document, value, "file");
	const char *name =
		file && document_has_only(document, value, "file") ? document_text(document, file) : NULL;
	char *items = file ? NULL : document_join(document, value);
	if (!name && !items)
		return false;
	bool good = name ? evaluate_file(reading, name) : evaluate(reading, items);
	free(items);
	return good || document_refuse(document, value, "%s", document->error->text);
}

static void index_blocks(struct address_list *list)
{
	list->blocks = heap_zalloc(BLOCKS + 1, sizeof *list->blocks);
	uint32_t range = 0;
	for (uint64_t block = 0; block <= BLOCKS; block++) {
		while (range + 1 < list->set.count &&
		       list->set.ranges[range].last < ADDRESS_V4_BASE + (block << BLOCK_BITS))
			range++;
		list->blocks[block] = range;
	}
}

static const struct address_set *keep_addresses(struct address_list *list, const struct address_set *set)
{
	if (!set)
		return NULL;
	list->set =
		(struct address_set){ set->count, heap_copy(set->ranges, set->count * sizeof *set->ranges) };
	if (set->count >= INDEXED_FROM)
		index_blocks(list);
	return &list->set;
}

static const struct port_set *keep_ports(struct port_set *kept, const struct port_set *set)
{
	if (!set)
		return NULL;
	*kept = (struct port_set){ set->count, heap_copy(set->ranges, set->count * sizeof *set->ranges) };
	return kept;
}

static bool read_sets(struct lists *lists, struct reading *reading, const yaml_node_t *mapping)
{
	struct header_lists *sets = &lists->sets;
	const struct address_set **addresses[] = { &sets->sources, &sets->destinations, &sets->addresses };
	const struct port_set **ports[] = { &sets->source_ports, &sets->destination_ports, &sets->ports,
					    &sets->vlans };
	for (size_t i = 0; i < ADDRESS_LISTS; i++) {
		yaml_node_t *value = document_member(reading->document, mapping, address_keys[i]);
		if (value && !read_list(reading, value))
			return false;
		*addresses[i] = value ? keep_addresses(&lists->addresses[i], reading->addresses) : NULL;
	}
	reading->is_ports = true;
	for (size_t i = 0; i < PORT_LISTS; i++) {
		yaml_node_t *value = document_member(reading->document, mapping, port_keys[i]);
		if (value && !read_list(reading, value))
			return false;
		*ports[i] = value ? keep_ports(&lists->ports[i], reading->ports) : NULL;
	}
	return true;
}

static bool read_protocol(struct lists *lists, struct document *document, const yaml_node_t *mapping)
{
	static const int numbers[] = { -1,	     IPPROTO_TCP,  IPPROTO_UDP,
				       IPPROTO_SCTP, IPPROTO_ICMP, IPPROTO_ICMPV6 };
	int choice = 0;
	if (!document_choice(document, document_member(document, mapping, "protocol"),
			     "any tcp udp sctp icmp icmp6", &choice))
		return false;
	lists->sets.ip_proto = numbers[choice];
	return true;
}

struct lists *lists_read(struct document *document, const yaml_node_t *value)
{
	struct lists *lists = heap_zalloc(1, sizeof *lists);
	struct pool pool = { 0 };
	struct reading reading = { document, { .pool = &pool } };
	bool good = document_has_only(document, value,
				      "sources destinations addresses source-ports destination-ports ports "
				      "vlans protocol") &&
		    read_protocol(lists, document, value) && read_sets(lists, &reading, value);
	lists->file_items = reading.file_items;
	sets_fini(&reading.sets);
	pool_free(&pool);
	if (good)
		return lists;
	lists_destroy(lists);
	return NULL;
}

void lists_destroy(struct lists *lists)
{
	for (size_t i = 0; lists && i < ADDRESS_LISTS; i++) {
		free(lists->addresses[i].set.ranges);
		free(lists->addresses[i].blocks);
	}
	for (size_t i = 0; lists && i < PORT_LISTS; i++)
		free(lists->ports[i].ranges);
	free(lists);
}

const struct header_lists *lists_sets(const struct lists *lists)
{
	return &lists->sets;
}

size_t lists_file_items(const struct lists *lists)
{
	return lists->file_items;
}

#define SAME_SET(a, b)                                                                                       \
	((a).count == (b).count &&                                                                           \
	 (!(a).count || !memcmp((a).ranges, (b).ranges, (a).count * sizeof *(a).ranges)))

bool lists_equal(const struct lists *a, const struct lists *b)
{
	bool same = a->sets.ip_proto == b->sets.ip_proto;
	for (size_t i = 0; i < ADDRESS_LISTS; i++)
		same &= SAME_SET(a->addresses[i].set, b->addresses[i].set);
	for (size_t i = 0; i < PORT_LISTS; i++)
		same &= SAME_SET(a->ports[i], b->ports[i]);
	return same;
}

static bool list_has(const struct address_list *list, address_t address)
{
	if (!list->blocks || address >> 32 != ADDRESS_V4_BASE >> 32)
		return address_set_has(&list->set, address);
	const uint32_t *block = &list->blocks[(uint32_t)address >> BLOCK_BITS];
	return address_set_has(&(struct address_set){ block[1] - block[0] + 1, list->set.ranges + block[0] },
			       address);
}

static bool addresses_fit(const struct lists *lists, const struct packet *packet)
{
	const struct header_lists *sets = &lists->sets;
	const struct address_list *list = lists->addresses;
	return (!sets->sources || list_has(&list[SOURCES], packet_source(packet))) &&
	       (!sets->destinations || list_has(&list[DESTINATIONS], packet_destination(packet))) &&
	       (!sets->addresses || list_has(&list[ADDRESSES], packet_source(packet)) ||
		list_has(&list[ADDRESSES], packet_destination(packet)));
}

static bool has_ports(const struct packet *packet)
{
	return packet->flags & PACKET_TRANSPORT && packet->ip_proto != IPPROTO_ICMP &&
	       packet->ip_proto != IPPROTO_ICMPV6;
}

static bool ports_fit(const struct header_lists *sets, const struct packet *packet)
{
	if (!sets->source_ports && !sets->destination_ports && !sets->ports)
		return true;
	return has_ports(packet) && port_set_has(sets->source_ports, packet->source_port) &&
	       port_set_has(sets->destination_ports, packet->destination_port) &&
	       (port_set_has(sets->ports, packet->source_port) ||
		port_set_has(sets->ports, packet->destination_port));
}

static bool vlans_fit(const struct port_set *vlans, const struct packet *packet)
{
	return !vlans || port_set_has(vlans, packet->vlan[0]) ||
	       (packet->vlan[1] && port_set_has(vlans, packet->vlan[1]));
}

bool lists_fit(const struct lists *lists, const struct packet *packet)
{
	const struct header_lists *sets = &lists->sets;
	return (sets->ip_proto < 0 || sets->ip_proto == packet->ip_proto) && vlans_fit(sets->vlans, packet) &&
	       ports_fit(sets, packet) && addresses_fit(lists, packet);
}
