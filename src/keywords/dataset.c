/* `dataset` and `datarep`: whether a whole buffer is in a set. */
#include "keywords/set_use.h"

#define SET_COMMANDS "isset isnotset set unset"
enum set_command { SET_HAS, SET_LACKS, SET_ADD, SET_REMOVE, SET_REPUTATION };

struct set_test {
	struct set_use use;
	enum set_command command;
	bool is_exact;
	struct range reputation;
	enum address_side side; /* if the buffer is ip.src or ip.dst */
};

/* As in Suricata, `set` does not match once the set is full. */
static bool can_add(const struct contents *contents, struct span bytes, const struct match *match)
{
	struct key_room room;
	struct span key;
	if (!contents_key(contents->type, bytes, &room, &key))
		return false;
	if (table_has_room(&contents->table, 1, table_item_bytes(key.len, 0)))
		return true;
	COUNT(match->worker->counters, dataset_full);
	return false;
}

static bool holds(const struct set_test *test, struct span bytes, const struct match *match)
{
	const struct contents *contents = dataset_contents(test->use.set);
	struct set_hit *hit = set_use_hit(&test->use, match);
	hit->bytes = bytes;
	hit->entry = contents_find(contents, bytes, test->is_exact);
	switch (test->command) {
	case SET_LACKS:
		return !hit->entry;
	case SET_ADD:
		return !hit->entry && can_add(contents, bytes, match);
	case SET_REPUTATION:
		return hit->entry && range_has(&test->reputation, hit->entry->reputation);
	default:
		return hit->entry;
	}
}

static bool buffer_test(const void *data, struct run *run)
{
	const struct set_test *test = data;
	if (!run_holds_so_far(run))
		return false;
	/* A body whose start is out of view is longer than any entry. */
	if (run->view->base) {
		set_use_hit(&test->use, run->match)->entry = NULL;
		return test->command == SET_LACKS;
	}
	return holds(test, run_bytes(run, 0, run_end(run)), run->match) || run_starved(run);
}

static bool address_test(const void *data, const struct match *match)
{
	const struct set_test *test = data;
	const address_t address = test->side == SIDE_SOURCE ? match->source : match->destination;
	return holds(test, set_hit_address(set_use_hit(&test->use, match), address), match);
}

/* The set changes only once the whole rule has matched. */
static bool change(const void *data, struct match *match)
{
	const struct set_test *test = data;
	struct contents *contents = dataset_contents(test->use.set);
	struct set_hit *hit = set_use_hit(&test->use, match);
	struct key_room room;
	struct item item = { 0 };
	contents_key(contents->type, hit->bytes, &room, &item.key);
	if (test->command == SET_REMOVE) {
		table_remove(&contents->table, item.key);
	} else {
		contents_put(contents, &item);
		hit->entry = table_find(&contents->table, item.key);
	}
	return false;
}

static struct dataset *set_parse(struct builder *builder, struct set_test *test, const char *name,
				 char *options)
{
	struct catalog *catalog = &builder->shared->storage->catalog;
	const struct set_origin origin = { catalog->settings, builder->rule->file, builder->pool };
	struct set_definition definition = definition_begin(name ? name : "", catalog->settings);
	const char *context_key = definition.name;
	for (char *option; (option = syntax_next(&options, ","));) {
		if (syntax_is(option, "exact"))
			test->is_exact = true;
		else if (span_starts_nocase(span_of(option), SPAN("context_key ")))
			context_key = syntax_argument(option);
		else if (*option && !definition_read(&definition, option, &origin, builder->error))
			return NULL;
	}
	struct dataset *set = catalog_declare(catalog, &definition, builder->error);
	return set && set_use_add(builder, &test->use, set, context_key) ? set : NULL;
}

static bool test_add(struct builder *builder, struct set_test *test)
{
	const struct source *source = builder->selected;
	if (source->buffer.source == SOURCE_PAYLOAD && !source->buffer.transforms)
		return REFUSE(builder, "it must follow a sticky buffer, such as dns.query or ip.dst");
	if (source->side && !source->buffer.transforms &&
	    set_type_is_address(test->use.set->definition.type)) {
		test->side = source->side;
		builder_address_check(builder, address_test, test);
	} else {
		builder_option(builder, buffer_test, test, OPTION_FROM_START | OPTION_END_SENSITIVE);
	}
	return true;
}

static bool dataset_parse(struct builder *builder, char *value)
{
	struct set_test *test = BUILDER_NEW(builder, struct set_test);
	const int command = syntax_choice(syntax_trim(strsep(&value, ",")), SET_COMMANDS);
	if (command < 0)
		return REFUSE(builder, "it must begin with one of " SET_COMMANDS);
	test->command = (enum set_command)command;
	const char *name = syntax_next(&value, ",");
	struct dataset *set = set_parse(builder, test, name, value);
	if (!set)
		return false;
	if (command == SET_ADD || command == SET_REMOVE) {
		test->is_exact = true;
		set->is_written = true;
		/* Otherwise it is in use, and the main thread will see to it. */
		if (set != catalog_find(builder->shared->storage->catalog.previous, name))
			dataset_tend(set, NULL);
		builder_effect(builder, change, test);
	}
	return test_add(builder, test);
}

static bool datarep_parse(struct builder *builder, char *value)
{
	struct set_test *test = BUILDER_NEW(builder, struct set_test);
	const char *name = syntax_next(&value, ","), *sign = syntax_next(&value, ","),
		   *bound = syntax_next(&value, ",");
	int64_t number;
	if (!bound)
		return REFUSE(builder, "expected a set, a comparison and a number, as in `bad, >, 200`");
	test->command = SET_REPUTATION;
	if (!syntax_number(bound, 0, UINT16_MAX, &number, builder->error) ||
	    !range_compare(sign, (uint64_t)number, &test->reputation, builder->error) ||
	    !set_parse(builder, test, name, value))
		return false;
	test->use.shows_reputation = true;
	return test_add(builder, test);
}

const struct keyword dataset_keywords[] = {
	{ "dataset", IN_SURICATA, TAKES_VALUE, dataset_parse,
	  "whether the whole buffer is in a [set](feeds.md); or adds it, or removes it" },
	{ "datarep", IN_SURICATA, TAKES_VALUE, datarep_parse, "the number that a set has for the buffer" },
	{ 0 },
};
