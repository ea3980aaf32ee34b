#include "datasets/reputation.h"

#include <limits.h>
#include <stdlib.h>

#include "base/heap.h"
#include "base/syntax.h"

static bool find_category(const char *path, const char *name, unsigned *category, struct error *error)
{
	FILE *file = fopen(path, "re");
	if (!file)
		return error_set(error, "reputation-categories-file: cannot read '%s': %m", path);
	char line[LINE_MAX];
	bool is_found = false;
	while (!is_found && fgets(line, sizeof line, file)) {
		char *rest = line + strspn(line, "\xef\xbb\xbf");
		const char *number = syntax_next(&rest, ","), *short_name = syntax_next(&rest, ",");
		int64_t id = 0;
		is_found = short_name && strcmp(short_name, name) == 0 &&
			   syntax_number(number, 0, UINT16_MAX, &id, error);
		*category = (unsigned)id;
	}
	fclose(file);
	return is_found || error_set(error, "%s has no category `%s`", path, name);
}

static const char *list_files(const struct settings *settings, struct pool *pool)
{
	char *paths, *rest = pool_string(pool, settings->reputation_files);
	size_t len;
	FILE *out = heap_stream(&paths, &len);
	for (const char *name; (name = syntax_next(&rest, "[,]"));) {
		const bool is_in_folder = *settings->reputation_folder && *name != '/';
		if (*name)
			fprintf(out, "%s%s%s%s", ftell(out) ? "\n" : "",
				is_in_folder ? settings->reputation_folder : "", is_in_folder ? "/" : "",
				name);
	}
	fclose(out);
	return pool_adopt(pool, paths, len + 1);
}

bool reputation_define(const struct settings *settings, const char *category, struct pool *pool,
		       struct set_definition *definition, struct error *error)
{
	char name[NAME_MAX];
	snprintf(name, sizeof name, "iprep:%s", category);
	*definition = definition_begin(pool_string(pool, name), settings);
	definition->has_type = true;
	definition->type = SET_IP;
	definition->format = FORMAT_REPUTATION;
	definition->load = list_files(settings, pool);
	if (!*definition->load || !*settings->reputation_categories)
		return error_set(error,
				 "it needs the settings `reputation-files` and `reputation-categories-file`");
	return find_category(settings->reputation_categories, category, &definition->category, error);
}
