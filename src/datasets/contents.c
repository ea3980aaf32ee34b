#include "datasets/contents.h"

#include <limits.h>
#include <stdlib.h>

#include "base/heap.h"

enum { WORD_BITS = 64, IPV4_BITS = 32, BLOCK_BITS = 24, BLOCK_MAP_BYTES = (1 << BLOCK_BITS) / CHAR_BIT };

struct contents *contents_create(enum set_type type, size_t max_entries, size_t max_bytes)
{
	struct contents *contents = heap_zalloc(1, sizeof *contents);
	contents->type = type;
	if (set_type_is_address(type))
		contents->ipv4_blocks = table_memory_take(BLOCK_MAP_BYTES);
	table_init(&contents->table, max_entries, max_bytes);
	return contents;
}

void contents_destroy(struct contents *contents)
{
	if (!contents)
		return;
	if (contents->ipv4_blocks)
		table_memory_release((void *)contents->ipv4_blocks, BLOCK_MAP_BYTES);
	table_fini(&contents->table);
	free(contents);
}

static uint32_t block_of(const uint8_t *address)
{
	return load_be32(address) >> (IPV4_BITS - BLOCK_BITS);
}

static void note_prefix(struct contents *contents, struct span key)
{
	const unsigned length = key.data[key.len - 1];
	if (length == (key.len - 1) * CHAR_BIT)
		return;
	if (key.len > IPV4_ADDRESS_BYTES + 1) {
		contents->ipv6_lengths[length / WORD_BITS] |= BIT(length % WORD_BITS);
		return;
	}
	contents->ipv4_lengths |= BIT(length);
	const uint32_t first = block_of(key.data),
		       count = length < BLOCK_BITS ? 1U << (BLOCK_BITS - length) : 1;
	const uint64_t bits = count < WORD_BITS ? (BIT(count) - 1) << first % WORD_BITS : UINT64_MAX;
	for (uint32_t block = first; block < first + count; block += WORD_BITS)
		contents->ipv4_blocks[block / WORD_BITS] |= bits;
}

enum put contents_put(struct contents *contents, const struct item *item)
{
	const enum put result = table_put(&contents->table, item);
	if (result == PUT_ADDED && contents->ipv4_blocks)
		note_prefix(contents, item->key);
	return result;
}

/* Of a name that is too long to be a domain, enough is kept to find any parent, with the dot before it. */
static struct span domain_key(struct span name, struct key_room *room)
{
	name.len -= name.len && name.data[name.len - 1] == '.';
	span_take(&name, name.len - min_u64(name.len, sizeof room->bytes));
	for (size_t i = 0; i < name.len; i++)
		room->bytes[i] = ascii_lower(name.data[i]);
	return (struct span){ room->bytes, name.len };
}

bool contents_key(enum set_type type, struct span bytes, struct key_room *room, struct span *key)
{
	if (type == SET_DOMAIN) {
		*key = domain_key(bytes, room);
		return key->len;
	}
	if (!set_type_is_address(type)) {
		*key = bytes;
		return type == SET_STRING ? bytes.len <= MAX_ENTRY_KEY
					  : bytes.len == set_type_digest_len(type);
	}
	bytes = address_unmapped(bytes);
	if (bytes.len != IPV4_ADDRESS_BYTES && (bytes.len != IPV6_ADDRESS_BYTES || type == SET_IPV4))
		return false;
	*key = address_key(bytes, (unsigned)bytes.len * CHAR_BIT, room->bytes);
	return true;
}

/* `lengths` has a bit for each length to try, counted from `base`. */
static const struct set_entry *find_prefix(const struct contents *contents, struct span address,
					   uint64_t lengths, unsigned base)
{
	const struct set_entry *entry = NULL;
	while (lengths && !entry) {
		const unsigned longest = WORD_BITS - 1 - (unsigned)__builtin_clzll(lengths);
		uint8_t room[MAX_ADDRESS_KEY];
		entry = table_find(&contents->table, address_key(address, base + longest, room));
		lengths &= ~BIT(longest);
	}
	return entry;
}

static const struct set_entry *find_network(const struct contents *contents, struct span address)
{
	if (address.len == IPV6_ADDRESS_BYTES) {
		const struct set_entry *entry =
			find_prefix(contents, address, contents->ipv6_lengths[1], WORD_BITS);
		return entry ? entry : find_prefix(contents, address, contents->ipv6_lengths[0], 0);
	}
	const uint32_t block = block_of(address.data);
	const uint64_t lengths = contents->ipv4_lengths;
	return lengths && contents->ipv4_blocks[block / WORD_BITS] & BIT(block % WORD_BITS)
		       ? find_prefix(contents, address, lengths, 0)
		       : NULL;
}

static const struct set_entry *find_parent(const struct contents *contents, struct span name)
{
	const struct set_entry *entry = NULL;
	for (const uint8_t *dot; !entry && (dot = memchr(name.data, '.', name.len));) {
		span_take(&name, (size_t)(dot + 1 - name.data));
		entry = table_find(&contents->table, name);
	}
	return entry;
}

const struct set_entry *contents_find(const struct contents *contents, struct span bytes, bool is_exact)
{
	struct key_room room;
	struct span key;
	if (!contents_key(contents->type, bytes, &room, &key))
		return NULL;
	const struct set_entry *entry = table_find(&contents->table, key);
	if (entry || is_exact)
		return entry;
	if (contents->type == SET_DOMAIN)
		return find_parent(contents, key);
	return contents->ipv4_blocks ? find_network(contents, (struct span){ key.data, key.len - 1 }) : NULL;
}

struct contents *contents_copy(const struct contents *contents, size_t more_entries, size_t more_bytes)
{
	size_t cursor = 0;
	for (struct set_entry *entry; (entry = table_next(&contents->table, &cursor));) {
		entry->was_copied = entry->is_present;
		more_entries += entry->was_copied;
		more_bytes += entry->was_copied ? table_item_bytes(entry->key_len, entry->context_len) : 0;
	}
	struct contents *copy = contents_create(contents->type, more_entries, more_bytes);
	cursor = 0;
	for (const struct set_entry *entry; (entry = table_next(&contents->table, &cursor));) {
		const struct item item = entry_item(entry);
		if (entry->was_copied)
			contents_put(copy, &item);
	}
	return copy;
}

void contents_catch_up(struct contents *copy, const struct contents *original)
{
	size_t cursor = 0;
	for (const struct set_entry *entry; (entry = table_next(&original->table, &cursor));) {
		const struct item item = entry_item(entry);
		if (entry->is_present && !entry->was_copied)
			contents_put(copy, &item);
		else if (!entry->is_present && entry->was_copied)
			table_remove(&copy->table, item.key);
	}
}

void contents_put_growing(struct contents **contents, const struct item *item)
{
	while (contents_put(*contents, item) == PUT_FULL) {
		const struct table *table = &(*contents)->table;
		struct contents *larger =
			contents_copy(*contents, table->max_entries,
				      table->max_bytes + table_item_bytes(item->key.len, item->context.len));
		contents_destroy(*contents);
		*contents = larger;
	}
}
