/* Keywords that come from the protocols' field tables. */
#include <stdio.h>

#include "keywords/builder.h"

enum { MAX_PARAMETER_BYTES = 200 };

struct field_test {
	_Alignas(max_align_t) uint8_t argument[FIELD_ARGUMENT_SIZE];
	bool (*test)(const void *argument, struct span value);
};

uint64_t services_named(char *name)
{
	for (char *at = name; *at; at++)
		*at = (char)ascii_lower(*at);
	return protocol_named(name);
}

static const struct field *row_in(unsigned id, unsigned service)
{
	int index = field_index(id, service);
	return index < 0 ? NULL : &protocols[service]->fields[index];
}

const struct source *field_source(struct builder *builder, unsigned id, const char *parameter)
{
	const char *name = field_row(id)->name;
	char key[2 * MAX_PARAMETER_BYTES];
	if (parameter && strlen(parameter) > MAX_PARAMETER_BYTES) {
		REFUSE(builder, "its value is longer than %d bytes", MAX_PARAMETER_BYTES);
		return NULL;
	}
	if (parameter)
		snprintf(key, sizeof key, "%s:%s", name, parameter);
	struct source model = { { .source = SOURCE_FIELD, .field = id, .parameter = parameter, .name = name },
				.key = parameter ? key : name };
	for (uint64_t services = field_services(id); services; services &= services - 1) {
		enum field_kind kind = row_in(id, __builtin_ctzll(services))->kind;
		model.is_list |= kind == FIELD_LIST;
		model.is_stream |= kind == FIELD_STREAM;
	}
	builder->field_services &= field_services(id);
	const unsigned directions = field_directions(id) & (builder->field_direction ?: ON_BOTH);

	if (builder->second_part != PART_REQUEST) {
		builder->rule->directions &= directions;
		return builder_source(builder, &model);
	}
	model.direction = directions == ON_BOTH && field_row(id)->is_repeated ? ON_TO_SERVER : directions;
	if (model.direction != ON_TO_SERVER && model.direction != ON_TO_CLIENT) {
		REFUSE(builder, "in a `=>` rule it needs a direction that has it, as in `%s:to_client`",
		       name);
		return NULL;
	}
	snprintf(key, sizeof key, "%s:%s=>%u", name, parameter ?: "", model.direction);
	model.key = key;
	return builder_source(builder, &model);
}

const struct source *field_source_named(struct builder *builder, const char *name)
{
	for (unsigned id = 0; id < field_count(); id++)
		if (!strcmp(field_row(id)->name, name))
			return field_source(builder, id, NULL);
	REFUSE(builder, "no protocol offers %s", name);
	return NULL;
}

bool field_select_named(struct builder *builder, const char *name)
{
	const struct source *source = field_source_named(builder, name);
	if (source)
		builder_select(builder, source);
	return source;
}

const struct source *field_uri(struct builder *builder, bool is_raw)
{
	if (builder->rule->dialect == DIALECT_SURICATA)
		return field_source_named(builder, is_raw ? "http.uri.raw" : "http.uri");
	return field_source_named(builder, is_raw ? "snort.http_raw_uri" : "snort.http_uri");
}

void field_narrow_to_response(struct builder *builder)
{
	builder->field_services &= protocol_named("http");
	builder->field_direction = ON_TO_CLIENT;
	if (builder->second_part != PART_REQUEST)
		builder->rule->directions &= ON_TO_CLIENT;
}

/* A response repeats its request's start line for Snort's rules. One that names no direction means the
 * request. */
void field_directions_settle(struct rule *rule)
{
	bool reads_request = false;
	for (size_t i = 0; i < rule->buffer_count; i++) {
		const char *name = rule->buffers[i]->name;
		if (syntax_is(name, "file.data snort.file_data"))
			return;
		reads_request |= syntax_is(
			name, "snort.http_method snort.http_uri snort.http_raw_uri snort.http_raw_request");
	}
	if (reads_request && rule->directions == ON_BOTH)
		rule->directions = ON_TO_SERVER;
}

void field_repeats_settle(struct rule *rule)
{
	for (size_t i = 0; i < rule->buffer_count; i++)
		if (rule->buffers[i]->source == SOURCE_FIELD &&
		    !field_row(rule->buffers[i]->field)->is_repeated)
			return;
	if (rule->flags & RULE_FIELDS && rule->directions == ON_BOTH)
		rule->directions = ON_TO_SERVER;
}

void field_payload_settle(struct builder *builder)
{
	if (builder->field_services & ~protocol_named("http"))
		return;
	const char *body =
		builder->rule->directions == ON_TO_CLIENT ? "snort.file_data" : "snort.http_client_body";
	for (const struct draft *draft = builder->drafts; draft < builder->drafts + builder->draft_count;
	     draft++)
		if (builder->chains[draft->chain].source->buffer.source == SOURCE_PAYLOAD)
			builder->chains[draft->chain].source = field_source_named(builder, body);
}

int field_of_pcre_flag(enum dialect dialect, char flag)
{
	for (unsigned id = 0; id < field_count(); id++) {
		for (uint64_t services = field_services(id); services; services &= services - 1) {
			const char *flags = row_in(id, __builtin_ctzll(services))->pcre_flags[dialect];
			if (flags && strchr(flags, flag))
				return (int)id;
		}
	}
	return -1;
}

static bool number_test(const void *range, struct run *run)
{
	struct span numbers = run->view->bytes;

	for (const uint8_t *number; (number = span_take(&numbers, sizeof(uint64_t)));)
		if (range_has(range, load_le64(number)))
			return true;
	return false;
}

/* For an option that names its field itself, and leaves the sticky buffer alone. */
static bool option_add(struct builder *builder, unsigned id, option_fn *test, void *data)
{
	const struct source *source = field_source(builder, id, NULL);

	return source && builder_option_in(builder, builder_chain(builder, source), test, data, 0);
}

static bool number_parse(struct builder *builder, unsigned id, char *value)
{
	struct range *range = BUILDER_NEW(builder, struct range);
	if (!range_parse_named(value, builder->rule->dialect, field_row(id)->names, range, builder->error))
		return false;
	return option_add(builder, id, number_test, range);
}

static bool own_test(const void *data, struct run *run)
{
	const struct field_test *test = data;
	return test->test(test->argument, run->view->bytes);
}

/* Protocols may share a keyword but not its values, as with app-layer-event. The rule is for those that take
 * it. */
static bool own_syntax_parse(struct builder *builder, unsigned id, const char *value)
{
	struct field_test *test = BUILDER_NEW(builder, struct field_test);
	uint64_t takers = 0;
	for (uint64_t services = field_services(id); services; services &= services - 1) {
		unsigned service = __builtin_ctzll(services);
		const struct field *row = row_in(id, service);
		struct field_test tried = { .test = row->test };
		if (!row->parse(value, builder->rule->dialect, tried.argument, builder->error))
			continue;
		if (!takers)
			*test = tried;
		if (tried.test == test->test &&
		    !memcmp(tried.argument, test->argument, sizeof tried.argument))
			takers |= BIT(service);
	}
	if (!takers)
		return false;
	builder->field_services &= takers;
	return option_add(builder, id, own_test, test);
}

static bool sticky_parse(struct builder *builder, unsigned id, const char *parameter)
{
	const struct field *row = field_row(id);
	struct field_test unused = { 0 };
	if (parameter && !row->takes_parameter)
		return REFUSE(builder, "it takes no value, so `%.40s` cannot be honoured", parameter);
	if (parameter && row->parse &&
	    !row->parse(parameter, builder->rule->dialect, unused.argument, builder->error))
		return false;
	const struct source *source = field_source(builder, id, parameter);
	if (source)
		builder_select(builder, source);
	return source;
}

bool field_keyword_parse(struct builder *builder, unsigned id, char *value)
{
	const size_t len = strcspn(value, "," BLANKS);
	const struct span first = { (const uint8_t *)value, len };

	if (builder->rule->dialect == DIALECT_SURICATA && span_is_among(first, "to_server to_client")) {
		builder->field_direction = span_is_among(first, "to_server") ? ON_TO_SERVER : ON_TO_CLIENT;
		value += len + strspn(value + len, "," BLANKS);
	}
	switch (field_row(id)->kind) {
	case FIELD_NUMBER:
		return number_parse(builder, id, value);
	case FIELD_TEST:
		return own_syntax_parse(builder, id, value);
	default:
		return sticky_parse(builder, id, *value ? value : NULL);
	}
}

bool field_modifier_parse(struct builder *builder, unsigned id)
{
	if (!builder->content)
		return REFUSE(builder,
			      "no content comes before it; if this is a Snort 3 rule, see --dialect");

	const struct source *source = field_source(builder, id, NULL);

	if (source)
		builder->content->chain = builder_chain(builder, source);
	return source;
}
