#include "keywords/table.h"

#include "keywords/builder.h"

#define FAMILY(keywords, title) extern const struct keyword keywords[];
#include "keywords/families.def"
#undef FAMILY

enum { MAX_KEYWORD_BYTES = 64 };

static const char *const dialect_names[DIALECTS] = { "Suricata", "Snort 2", "Snort 3" };

static const struct keyword left_out[] = {
	{ "lua luajit luaxform", IN_ALL, .help = "weir runs no Lua" },
	{ "so soid", IN_ALL, .help = "weir loads no shared-object rules" },
	{ "cvs", IN_ALL, .help = "weir has no CVS checker" },
	{ "config", IN_SURICATA, .help = "rules do not change what weir logs or tracks" },
	{ "frame app-layer-state", IN_SURICATA,
	  .help = "weir offers a protocol's fields, and not its parser's frames or states" },
	{ "flowvar pktvar", IN_SURICATA, .help = "weir keeps no captured text" },
	{ 0 },
};

static const struct family {
	const char *title;
	const struct keyword *keywords;
} families[] = {
#define FAMILY(keywords, title) { title, keywords },
#include "keywords/families.def"
#undef FAMILY
	{ "Left out on purpose", left_out },
};

static struct meaning *meaning_add(struct dictionary *index, struct pool *pool, struct span name,
				   enum dialect dialect)
{
	void **slot = dictionary_slot(index, name);
	if (!*slot)
		*slot = POOL_NEW(pool, struct meaning);
	struct meaning *meaning = *slot;
	meaning->dialects |= 1 << dialect;
	return meaning;
}

static const char *field_keywords(const struct field *field, enum dialect dialect)
{
	if (field->keywords[dialect])
		return field->keywords[dialect];
	return dialect == DIALECT_SURICATA ? field->name : "";
}

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

static void field_add(struct dictionary *index, struct pool *pool, unsigned id, const struct field *field)
{
	for (int dialect = 0; dialect < DIALECTS; dialect++) {
		for (struct span names = span_of(field_keywords(field, dialect)); names.len;)
			meaning_add(index, pool, span_word(&names), dialect)->field[dialect] = id + 1;
		for (struct span names = span_of(or_empty(field->modifiers[dialect])); names.len;)
			meaning_add(index, pool, span_word(&names), dialect)->modifier[dialect] = id + 1;
	}
}

static void keyword_add(struct dictionary *index, struct pool *pool, const struct keyword *keyword)
{
	for (int dialect = 0; dialect < DIALECTS; dialect++)
		for (struct span names = span_of(keyword->names);
		     names.len && keyword->dialects & 1 << dialect;)
			meaning_add(index, pool, span_word(&names), dialect)->keyword[dialect] = keyword;
}

void keywords_index(struct dictionary *index, struct pool *pool)
{
	for (size_t i = 0; i < COUNT_OF(families); i++)
		for (const struct keyword *keyword = families[i].keywords; keyword->names; keyword++)
			keyword_add(index, pool, keyword);
	for (unsigned id = 0; id < field_count(); id++)
		for (unsigned service = 1; service < protocol_count; service++)
			if (field_index(id, service) >= 0)
				field_add(index, pool, id,
					  &protocols[service]->fields[field_index(id, service)]);
}

const struct meaning *keywords_find(const struct dictionary *index, struct span name)
{
	uint8_t lower[MAX_KEYWORD_BYTES];
	if (name.len > sizeof lower)
		return NULL;
	for (size_t i = 0; i < name.len; i++)
		lower[i] = ascii_lower(name.data[i]);
	return dictionary_get(index, (struct span){ lower, name.len });
}

static bool meaning_parse(struct builder *builder, const struct meaning *meaning, char *value)
{
	enum dialect dialect = builder->rule->dialect;
	const struct keyword *keyword = meaning->keyword[dialect];
	if (!(meaning->dialects & 1 << dialect))
		return REFUSE(builder, "this is a keyword of %s, but the file is read as %s; see --dialect",
			      dialect_names[__builtin_ctz(meaning->dialects)], dialect_names[dialect]);
	if (!keyword && !meaning->modifier[dialect])
		return field_keyword_parse(builder, meaning->field[dialect] - 1, value);
	builder->is_unsupported = keyword && !keyword->parse;
	if (builder->is_unsupported)
		return REFUSE(builder, "left out on purpose: %s", keyword->help);
	if (*value && (!keyword || keyword->takes == TAKES_NOTHING))
		return REFUSE(builder, "it takes no value");
	if (!keyword)
		return field_modifier_parse(builder, meaning->modifier[dialect] - 1);
	if (!*value && keyword->takes == TAKES_VALUE)
		return REFUSE(builder, "it needs a value");
	builder->keyword = keyword;
	return keyword->parse(builder, value);
}

bool keyword_parse(struct builder *builder, struct span name, struct span value)
{
	const struct meaning *meaning = keywords_find(&builder->shared->keywords, name);
	const unsigned drafts_before = builder->draft_count;

	name.len = min_u64(name.len, MAX_KEYWORD_BYTES);
	if (!meaning)
		return REFUSE(builder, "unknown keyword `%.*s`", SPAN_ARGS(name));
	builder->field_direction = 0;
	if (span_equal_nocase(name, SPAN("http.response_body")) ||
	    span_equal_nocase(name, SPAN("http_server_body")))
		field_narrow_to_response(builder);
	builder->variables_read = 0;
	if (!meaning_parse(builder, meaning, builder_scratch(builder, value)))
		return error_prefix(builder->error, "%.*s: ", SPAN_ARGS(name));

	/* A modifier adds no option: the variables that it reads are its content's. */
	struct draft *reader =
		builder->draft_count > drafts_before ? &builder->drafts[drafts_before] : builder->content;

	if (reader)
		reader->variables_read |= builder->variables_read;
	return true;
}

static void names_print(FILE *out, const char *names, const char *before, const char *after)
{
	for (struct span rest = span_of(names); rest.len;) {
		struct span name = span_word(&rest);
		fprintf(out, " %s`%.*s`%s", before, SPAN_ARGS(name), after);
	}
}

static void table_begin(FILE *out, const char *before, const char *title)
{
	fprintf(out, "\n### %s%s\n\n|", before, title);
	for (int dialect = 0; dialect < DIALECTS; dialect++)
		fprintf(out, " %s |", dialect_names[dialect]);
	fputs(" Meaning |\n|---|---|---|---|\n", out);
}

static void field_print(FILE *out, const struct field *field)
{
	for (int dialect = 0; dialect < DIALECTS; dialect++) {
		fputc('|', out);
		names_print(out, field_keywords(field, dialect), "", "");
		names_print(out, or_empty(field->modifiers[dialect]), "[", "]");
		for (const char *flag = or_empty(field->pcre_flags[dialect]); *flag; flag++)
			fprintf(out, " `/%c`", *flag);
		fputc(' ', out);
	}
	fprintf(out, "| %s |\n", or_empty(field->help));
}

static void keyword_print(FILE *out, const struct keyword *keyword)
{
	for (int dialect = 0; dialect < DIALECTS; dialect++) {
		fputc('|', out);
		names_print(out, keyword->dialects & 1 << dialect ? keyword->names : "", "", "");
		fputc(' ', out);
	}
	fprintf(out, "| %s |\n", keyword->help);
}

void keywords_print(FILE *out)
{
	fputs("A keyword in [brackets] follows its content. `/U` is a flag of `pcre`.\n", out);
	for (size_t i = 0; i < COUNT_OF(families); i++) {
		table_begin(out, "", families[i].title);
		for (const struct keyword *keyword = families[i].keywords; keyword->names; keyword++)
			keyword_print(out, keyword);
	}
	for (unsigned service = 1; service < protocol_count; service++) {
		const struct protocol *protocol = protocols[service];
		if (protocol->field_count)
			table_begin(out, "Protocol ", protocol->name);
		for (unsigned i = 0; i < protocol->field_count; i++)
			if (*field_keywords(&protocol->fields[i], DIALECT_SURICATA) ||
			    protocol->fields[i].help)
				field_print(out, &protocol->fields[i]);
	}
}
