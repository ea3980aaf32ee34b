#include "datasets/dataset.h"

#include <pthread.h>

#include "test.h"

enum { THREADS = 4, KEYS = 50000 };

static struct span key_of(const uint32_t *number)
{
	return (struct span){ (const uint8_t *)number, sizeof *number };
}

struct adder {
	pthread_t thread;
	struct table *table;
	size_t added;
};

static void *add_all(void *argument)
{
	struct adder *adder = argument;
	for (uint32_t i = 0; i < KEYS; i++)
		adder->added += table_put(adder->table, &(struct item){ key_of(&i) }) == PUT_ADDED;
	return NULL;
}

static void each_key_is_new_to_one_thread_only(void **state)
{
	struct table table;
	struct adder adders[THREADS];
	size_t added = 0;
	table_init(&table, (size_t)THREADS * KEYS, table_item_bytes(sizeof(uint32_t), 0) * THREADS * KEYS);
	for (unsigned i = 0; i < THREADS; i++) {
		adders[i] = (struct adder){ .table = &table };
		assert_int_equal(pthread_create(&adders[i].thread, NULL, add_all, &adders[i]), 0);
	}
	for (unsigned i = 0; i < THREADS; i++) {
		pthread_join(adders[i].thread, NULL);
		added += adders[i].added;
	}
	assert_int_equal(added, KEYS);
	assert_int_equal(table.count, KEYS);
	for (uint32_t i = 0; i < 2 * KEYS; i++)
		assert_int_equal(table_find(&table, key_of(&i)) != NULL, i < KEYS);
	table_fini(&table);
}

/* Stands for workers that still use the old contents while the main thread copies them. */
static void change_meanwhile(void *old)
{
	const uint32_t kept = 0, late = 1;
	assert_true(table_remove(old, key_of(&kept)));
	assert_int_equal(table_put(old, &(struct item){ key_of(&late) }), PUT_ADDED);
}

static void removed_entries_give_their_room_back(void **state)
{
	struct set_definition definition = definition_begin("seen", &settings_default);
	definition.memcap = 64 * KIB;
	struct dataset *set = dataset_create(&definition, stderr, &(struct error){ 0 });
	set->is_written = true;
	dataset_tend(set, NULL);

	struct table *table = &set->contents->table;
	uint32_t count = 0;
	while (table_put(table, &(struct item){ key_of(&count) }) == PUT_ADDED)
		count++;
	assert_in_range(count, 500, 2000);
	for (uint32_t i = 1; i < count; i++)
		assert_true(table_remove(table, key_of(&i)));
	assert_int_equal(table_put(table, &(struct item){ key_of(&count) }), PUT_FULL);

	dataset_tend(set, &(struct set_readers){ change_meanwhile, table });
	table = &set->contents->table;
	assert_null(table_find(table, key_of(&(uint32_t){ 0 })));
	assert_non_null(table_find(table, key_of(&(uint32_t){ 1 })));
	assert_int_equal(table_put(table, &(struct item){ key_of(&count) }), PUT_ADDED);
	assert_int_equal(table->count, 2);
	dataset_release(set);
}

static bool has_prefix(const uint8_t *address, const uint8_t *network, unsigned bits)
{
	for (unsigned bit = 0; bit < bits; bit++)
		if ((address[bit / 8] ^ network[bit / 8]) & 0x80 >> bit % 8)
			return false;
	return true;
}

/* Near to one another, so that prefixes nest. */
static void draw_address(uint64_t *seed, uint8_t *address, size_t len)
{
	memset(address, 0x5a, len);
	for (unsigned flips = random_below(seed, 4); flips--;)
		address[random_below(seed, (uint32_t)len)] ^= 1 << random_below(seed, 8);
}

static void the_longest_prefix_is_found(void **state)
{
	enum { PREFIXES = 20, ROUNDS = 40, LOOKUPS = 500 };
	uint64_t seed = 1;
	for (unsigned round = 0; round < ROUNDS; round++) {
		const size_t len = round % 2 ? IPV4_ADDRESS_BYTES : IPV6_ADDRESS_BYTES;
		struct contents *contents = contents_create(SET_IP, 1, 1);
		uint8_t networks[PREFIXES][IPV6_ADDRESS_BYTES], address[IPV6_ADDRESS_BYTES],
			room[MAX_ADDRESS_KEY];
		int bits[PREFIXES];
		for (unsigned i = 0; i < PREFIXES; i++) {
			draw_address(&seed, networks[i], len);
			bits[i] = (int)random_below(&seed, (uint32_t)len * 8 + 1);
			contents_put_growing(&contents,
					     &(struct item){ address_key((struct span){ networks[i], len },
									 bits[i], room) });
		}
		for (unsigned lookup = 0; lookup < LOOKUPS; lookup++) {
			int longest = -1;
			draw_address(&seed, address, len);
			for (unsigned i = 0; i < PREFIXES; i++)
				if (bits[i] > longest && has_prefix(address, networks[i], bits[i]))
					longest = bits[i];
			const struct set_entry *entry =
				contents_find(contents, (struct span){ address, len }, false);
			assert_int_equal(entry ? entry->bytes[len] : -1, longest);
		}
		contents_destroy(contents);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_key_is_new_to_one_thread_only),
		cmocka_unit_test(removed_entries_give_their_room_back),
		cmocka_unit_test(the_longest_prefix_is_found),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
