#include "protocol/record/record.h"

#include "base/json.h"
#include "test.h"

static uint64_t room[MAX_RECORD_BYTES / sizeof(uint64_t)];

static struct record record_of(size_t size)
{
	return (struct record){ (uint8_t *)room, .room = size, .options = BIT(1) };
}

static void assert_json(const struct record *record, uint32_t on, const char *expected)
{
	struct text text = { 0 };
	assert_true(record_write(&text, record_span(record), &(struct record_options){ on }));
	text_add(&text, "", 1);
	for (char *quote = text.data; (quote = strchr(quote, '"'));)
		*quote = '\'';
	assert_string_equal(text.data, expected);
	text_fini(&text);
}

static void test_dotted_keys_become_objects_and_arrays(void **state)
{
	struct record record = record_of(sizeof room);
	record_text(&record, "a.ja3.hash", SPAN("x"));
	record_text(&record, "a.ja3s.hash", SPAN(""));
	record_text(&record, "a.absent", (struct span){ 0 });
	record_number(&record, "a.list[]", 1);
	record_number(&record, "a.list[]", 2);
	record_value(&record, "a.lists[]", SPAN("\x0a\0\0\1"), as_address);
	for (unsigned i = 0; i < 2; i++) {
		record_open(&record, "objects[]");
		record_bool(&record, "b.c", i);
		record_close(&record);
	}
	record_value(&record, "mac", SPAN("\x01\xab"), as_colon_hex);
	assert_json(&record, 0,
		    "'a':{'ja3':{'hash':'x'},'ja3s':{'hash':''},'list':[1,2],'lists':['10.0.0.1']},"
		    "'objects':[{'b':{'c':false}},{'b':{'c':true}}],'mac':'01:ab'");
}

static void test_each_log_gets_what_its_options_ask_for(void **state)
{
	struct record record = record_of(sizeof room);
	record_number(&record, "a.always", 1);
	assert_false(record_if(&record, 0));
	assert_true(record_if(&record, 1));
	record_open(&record, "a.more");
	record_number(&record, "n", 2);
	record_close(&record);
	record_close(&record);
	record_number(&record, "a.last", 3);
	assert_json(&record, 0, "'a':{'always':1,'last':3}");
	assert_json(&record, BIT(1), "'a':{'always':1,'more':{'n':2},'last':3}");
}

static bool write_second_part(struct text *out, const struct span *parts,
			      const struct record_options *options)
{
	json_put_bytes(out, "second", parts[1]);
	return !options->on;
}

static void test_a_deferred_writer_gets_its_parts_and_may_decline(void **state)
{
	struct record record = record_of(sizeof room);
	record_number(&record, "a.b", 1);
	record_defer(&record, write_second_part, (struct span[]){ SPAN("one"), SPAN("two") }, 2);
	assert_json(&record, 0, "'a':{'b':1},'second':'two'");
	struct text text = { 0 };
	assert_false(record_write(&text, record_span(&record), &(struct record_options){ 1 }));
	text_fini(&text);
}

static void test_a_full_record_is_still_whole_json(void **state)
{
	struct record record = record_of(100);
	record_open(&record, "a.list[]");
	record_number(&record, "n", 1);
	record_text(&record, "long", SPAN("there is no room for this value"));
	record_number(&record, "later", 2);
	record_close(&record);
	assert_true(record.len <= 100);
	assert_json(&record, 0, "'a':{'list':[{'n':1}]}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_dotted_keys_become_objects_and_arrays),
		cmocka_unit_test(test_each_log_gets_what_its_options_ask_for),
		cmocka_unit_test(test_a_deferred_writer_gets_its_parts_and_may_decline),
		cmocka_unit_test(test_a_full_record_is_still_whole_json),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
