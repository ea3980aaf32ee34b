#include "keywords/absent.h"

#include <stdio.h>

enum { MAX_KEY_BYTES = 4096 };

/* An absent buffer satisfies its chain before any option runs. So this sees only one that is there. */
static bool present_test(const void *is_allowed, struct run *run)
{
	return *(const bool *)is_allowed;
}

const struct source *absent_source(struct builder *builder, const struct source *source)
{
	struct source model = *source;
	char key[MAX_KEY_BYTES + sizeof ";absent"];

	snprintf(key, sizeof key, "%s;absent", model.key);
	model.key = key;
	model.buffer.may_be_absent = true;
	return builder_source(builder, &model);
}

static bool select_absent(struct builder *builder, const struct source *source, bool or_else)
{
	builder->selected = absent_source(builder, source);
	return builder_option(builder, present_test, POOL_COPY(builder->pool, &or_else, 1), OPTION_LEAVES);
}

static bool absent_parse(struct builder *builder, char *value)
{
	const struct source *source = builder->selected;
	const bool or_else = *value;

	if (or_else && !syntax_is(value, "or_else"))
		return REFUSE(builder, "it takes only `or_else`");
	if (source->buffer.source != SOURCE_FIELD || builder->chain != NO_CHAIN)
		return REFUSE(builder,
			      "it must come straight after the sticky keyword of a protocol's buffer");
	if (!source->is_stream)
		return select_absent(builder, source, or_else);
	if (strcmp(source->buffer.name, "file.data") != 0)
		return REFUSE(builder, "of the buffers that arrive in pieces, it can test only file.data");
	if (or_else && builder->second_part != PART_MAIN)
		return REFUSE(builder, "`or_else` on file.data does not go with another, or with `=>`");
	/* Rules on a file wait for its bytes, so a message without one is known by its having no size. */
	if (or_else) {
		builder->second_part = PART_NO_FILE;
		if (builder->rule->part == PART_MAIN)
			return true;
	}
	builder->field_direction = source->direction;
	source = field_source_named(builder, "filesize");
	return source && select_absent(builder, source, false);
}

const struct keyword absent_keywords[] = {
	{ "absent", IN_SURICATA, TAKES_EITHER, absent_parse,
	  "the message lacks the buffer; with `or_else`, or the options after it hold" },
	{ 0 },
};
