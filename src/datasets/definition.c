#include "datasets/definition.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/syntax.h"

struct set_definition definition_begin(const char *name, const struct settings *settings)
{
	return (struct set_definition){ name,
					.load = "",
					.save = "",
					.value_key = "",
					.array_key = "",
					.memcap = settings->datasets_memcap };
}

static bool climbs(const char *path)
{
	for (const char *at = path; (at = strstr(at, "..")); at++)
		if ((at == path || at[-1] == '/') && (!at[2] || at[2] == '/'))
			return true;
	return false;
}

/* `folder` may end in a slash. */
static bool lies_in(const char *path, struct span folder)
{
	folder.len -= folder.len && folder.data[folder.len - 1] == '/';
	return folder.len && span_starts(span_of(path), folder) && path[folder.len] == '/';
}

/* Rules come from strangers, so they name only files beside themselves or in the data folder. */
static bool resolve(const char *name, bool writes, const struct set_origin *origin, const char **path,
		    struct error *error)
{
	const struct settings *settings = origin->settings;
	const char *rule_file = origin->rule_file ? origin->rule_file : "";
	const struct span beside = { (const uint8_t *)rule_file, (size_t)(basename(rule_file) - rule_file) };
	const bool stays = !climbs(name) && (*name != '/' || lies_in(name, span_of(settings->data_folder)) ||
					     (!writes && lies_in(name, beside)));
	if (origin->rule_file && writes && !settings->datasets_write)
		return error_set(error, "datasets.rules.allow-write does not let rules write files");
	if (origin->rule_file && !stays && !settings->datasets_any_path)
		return error_set(
			error,
			"%s is outside the data folder, %s; see datasets.rules.allow-absolute-filenames",
			name, settings->data_folder);
	char near[PATH_MAX], in_folder[PATH_MAX];
	if (snprintf(near, sizeof near, "%.*s%s", SPAN_ARGS(beside), name) >= PATH_MAX ||
	    snprintf(in_folder, sizeof in_folder, "%s/%s", settings->data_folder, name) >= PATH_MAX)
		return error_set(error, "the path is too long");
	const bool is_near = !writes && (access(near, F_OK) == 0 || access(in_folder, F_OK) != 0);
	*path = pool_string(origin->pool, *name == '/' ? name : is_near ? near : in_folder);
	return true;
}

bool definition_load_from(struct set_definition *definition, const char *path,
			  const struct set_origin *origin, struct error *error)
{
	return resolve(path, false, origin, &definition->load, error);
}

static bool read_size(const char *text, uint64_t *size, struct error *error)
{
	static const char *const units[] = { "b", "k kb kib", "m mb mib", "g gb gib" };
	char *unit;
	*size = min_u64(strtoull(text, &unit, 10), GIB);
	const bool has_digits = unit != text;
	unit += strspn(unit, " ");
	for (size_t power = 0; has_digits && power < COUNT_OF(units);
	     power++, *size = min_u64(*size * KIB, GIB))
		if (!*unit || syntax_is(unit, units[power]))
			return true;
	return error_set(error, "'%s' is not a size, such as 10mb", text);
}

static bool read_choice(const char *word, const char *choices, unsigned *choice, struct error *error)
{
	const int index = syntax_choice(word, choices);
	*choice = index < 0 ? 0 : (unsigned)index;
	return index >= 0 || error_set(error, "'%s' is not one of %s", word, choices);
}

bool definition_read(struct set_definition *definition, char *option, const struct set_origin *origin,
		     struct error *error)
{
	enum { TYPE, FORMAT, LOAD, SAVE, STATE, MEMCAP, HASHSIZE, VALUE_KEY, ARRAY_KEY, REMOVE_KEY };
	const char *value = syntax_unquote(syntax_argument(option));
	const int which = syntax_choice(
		option, "type format load save state memcap hashsize value_key array_key remove_key");
	if (which < 0)
		return error_set(error, "there is no option `%s`", option);
	if (!*value != (which == REMOVE_KEY))
		return error_set(error, *value ? "`%s` takes no value" : "`%s` needs a value", option);
	if ((*definition->load && (which == LOAD || which == STATE)) ||
	    (*definition->save && (which == SAVE || which == STATE)))
		return error_set(error, "give `state`, or at most one `load` and one `save`");
	switch (which) {
	case TYPE:
		definition->has_type = true;
		return read_choice(value, SET_TYPE_NAMES, &definition->type, error);
	case FORMAT:
		return read_choice(value, SET_FORMAT_NAMES, &definition->format, error);
	case LOAD:
		return definition_load_from(definition, value, origin, error);
	case SAVE:
		return resolve(value, true, origin, &definition->save, error);
	case STATE:
		return resolve(value, true, origin, &definition->save, error) &&
		       (definition->load = definition->save);
	case MEMCAP:
		return read_size(value, &definition->memcap, error);
	case VALUE_KEY:
		definition->value_key = value;
		return true;
	case ARRAY_KEY:
		definition->array_key = value;
		return true;
	default: /* tables size themselves, so `hashsize` means nothing */
		definition->removes_key |= which == REMOVE_KEY;
		return true;
	}
}

bool definition_check(const struct set_definition *definition, struct error *error)
{
	const bool is_json = definition->format == FORMAT_JSON || definition->format == FORMAT_NDJSON;
	if (strlen(definition->name) > MAX_SET_NAME || strpbrk(definition->name, BLANKS) ||
	    !*definition->name)
		return error_set(error, "a set's name is one word of at most %d bytes", MAX_SET_NAME);
	if (!definition->has_type)
		return error_set(error, "the set `%s` needs a `type` where it is first named",
				 definition->name);
	if (is_json && (!*definition->value_key || *definition->save))
		return error_set(error, "a set in JSON needs a `value_key`, and cannot be saved");
	return definition->format != FORMAT_TEXT || definition->type != SET_STRING || !*definition->save ||
	       error_set(
		       error,
		       "strings from the wire may hold line ends, so they cannot be saved as `format text`");
}

static bool adds_nothing(const char *first, const char *later)
{
	return !*later || strcmp(first, later) == 0;
}

bool definition_agrees(const struct set_definition *first, const struct set_definition *later,
		       struct error *error)
{
	if (later->has_type && later->type != first->type)
		return error_set(error, "the set `%s` already has the type %s", first->name,
				 set_type_name(first->type));
	return (adds_nothing(first->load, later->load) && adds_nothing(first->save, later->save) &&
		adds_nothing(first->value_key, later->value_key) &&
		adds_nothing(first->array_key, later->array_key)) ||
	       error_set(error, "the set `%s` was first named with other files or keys", first->name);
}

bool definition_equals(const struct set_definition *a, const struct set_definition *b)
{
	struct error unread;
	return definition_agrees(a, b, &unread) && definition_agrees(b, a, &unread) &&
	       a->format == b->format && a->removes_key == b->removes_key && a->category == b->category;
}

struct set_definition definition_copy(const struct set_definition *definition, struct pool *pool)
{
	struct set_definition copy = *definition;
	const char **texts[] = { &copy.name, &copy.load, &copy.save, &copy.value_key, &copy.array_key };
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		*texts[i] = pool_string(pool, *texts[i]);
	return copy;
}
