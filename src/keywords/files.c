/* `filemd5` and its kin, which look a file's digest up in a list, and `filestore`. */
#include "keywords/set_use.h"
#include "protocol/file.h"

struct digest_test {
	struct set_use use;
	bool is_negated;
};

static bool digest_test(const void *data, struct run *run)
{
	const struct digest_test *test = data;
	struct span digest = run_bytes(run, 0, run_end(run));
	const unsigned state = digest.data[--digest.len];
	const bool is_whole = state & DIGEST_OF_WHOLE;
	const bool drops = run->rule->action == ACTION_DROP || run->rule->action == ACTION_REJECT;
	/* Only a rule that would withhold the last bytes has a use for the digest of those so far. */
	const bool tests_early = drops && !test->is_negated;
	if (tests_early && state & DIGEST_GIVEN_BEFORE && run->rule->buffer_count == 1)
		return false; /* nothing has changed since */
	struct set_hit *hit = set_use_hit(&test->use, run->match);
	if (is_whole || tests_early) {
		hit->entry = contents_find(dataset_contents(test->use.set), digest, true);
		if (!hit->entry == test->is_negated)
			return true;
	}
	run->wants_more |= !is_whole;
	return false;
}

/* The list is a dataset that is named as its file is, so weirctl can replace it. */
static bool digest_parse(struct builder *builder, char *value)
{
	struct catalog *catalog = &builder->shared->storage->catalog;
	struct digest_test *test = BUILDER_NEW(builder, struct digest_test);
	test->is_negated = syntax_negated(&value);
	const char *path = syntax_unquote(value);
	const size_t len = strlen(path);
	struct set_definition definition =
		definition_begin(path + len - min_u64(len, MAX_SET_NAME), catalog->settings);
	definition.has_type = true;
	definition.type = *(const enum set_type *)builder->keyword->data;
	const struct set_origin origin = { catalog->settings, builder->rule->file, builder->pool };
	if (!catalog_find(catalog, definition.name) &&
	    !definition_load_from(&definition, path, &origin, builder->error))
		return false;
	char field[sizeof "file.sha256"];
	snprintf(field, sizeof field, "file.%s", set_type_name(definition.type));
	const struct source *source = field_source_named(builder, field);
	struct dataset *set = source ? catalog_declare(catalog, &definition, builder->error) : NULL;
	if (!set || !set_use_add(builder, &test->use, set, definition.name))
		return false;
	builder_option_in(builder, builder_chain(builder, source), digest_test, test, 0);
	return true;
}

struct store {
	const struct buffer *buffer;
	uint8_t directions;
};

static bool keep_file(const void *data, struct match *match)
{
	const struct store *store = data;
	struct view view;
	if (store->directions & 1U << match->direction && match->view(match, store->buffer, 0, &view))
		*(bool *)view.bytes.data = true;
	return false;
}

static bool store_parse(struct builder *builder, char *value)
{
	struct store *store = BUILDER_NEW(builder, struct store);
	const char *direction = *value ? syntax_next(&value, ",") : "both", *scope = syntax_next(&value, ",");
	store->directions = syntax_is(direction, "request to_server")	 ? ON_TO_SERVER
			    : syntax_is(direction, "response to_client") ? ON_TO_CLIENT
									 : ON_BOTH;
	if ((store->directions == ON_BOTH && !syntax_is(direction, "both")) ||
	    (scope && !syntax_is(scope, "file tx ssn flow")))
		return REFUSE(builder, "it takes request, response or both, and then file, tx or flow");
	const struct source *source = field_source_named(builder, "file.store");
	if (!source)
		return false;
	store->buffer = &source->buffer;
	builder_chain(builder, source);
	builder_effect(builder, keep_file, store);
	return true;
}

const struct keyword file_keywords[] = {
	{ "filemd5", IN_SURICATA, TAKES_VALUE, digest_parse,
	  "a file's MD5 is in a [list](feeds.md#files-by-their-hash), or with `!` is not",
	  &(const enum set_type){ SET_MD5 } },
	{ "filesha1", IN_SURICATA, TAKES_VALUE, digest_parse,
	  "a file's SHA-1 is in a list, or with `!` is not", &(const enum set_type){ SET_SHA1 } },
	{ "filesha256", IN_SURICATA, TAKES_VALUE, digest_parse,
	  "a file's SHA-256 is in a list, or with `!` is not", &(const enum set_type){ SET_SHA256 } },
	{ "filestore", IN_SURICATA, TAKES_EITHER, store_parse,
	  "keeps the file that the rule matches, with `file-store.enabled`; a scope of `tx` or `flow` keeps "
	  "no others" },
	{ 0 },
};
