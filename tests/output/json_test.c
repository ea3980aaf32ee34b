#include "base/json.h"

#include <jansson.h>

#include "test.h"

enum { TRIALS = 20000, MAX_BYTES = 28 };

/* jansson is the judge: it takes whatever is written, and gives back unchanged what was UTF-8. */
static void test_any_bytes_give_a_valid_string(void **state)
{
	static const uint8_t edges[] = { 0,    '\n', '"',  '\\', 'a',  0x7f, 0x80, 0x8f, 0x90, 0x9f,
					 0xa0, 0xbf, 0xc1, 0xc2, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5 };
	uint64_t seed = 1;
	for (unsigned trial = 0; trial < TRIALS; trial++) {
		size_t len = 1 + random_below(&seed, trial % 2 ? MAX_BYTES : 4);
		uint8_t *bytes = malloc(len);
		for (size_t i = 0; i < len; i++)
			bytes[i] = trial % 4 == 1 && random_below(&seed, 10)
					   ? 'a'
					   : edges[random_below(&seed, sizeof edges)];
		struct text text = { 0 };
		json_put_bytes(&text, NULL, (struct span){ bytes, len });

		json_t *parsed = json_loadb(text.data, text.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
		json_t *original = json_stringn((const char *)bytes, len);
		assert_non_null(parsed);
		assert_true(!original || json_equal(parsed, original));
		assert_null(memchr(text.data, '\n', text.len));
		json_decref(parsed);
		json_decref(original);
		text_fini(&text);
		free(bytes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_any_bytes_give_a_valid_string),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
