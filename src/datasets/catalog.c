#include "datasets/catalog.h"

#include <stdlib.h>

#include "base/heap.h"
#include "base/syntax.h"

enum { MAX_SETS = 4096 };

struct dataset *catalog_find(const struct catalog *catalog, const char *name)
{
	for (size_t i = 0; catalog && i < catalog->count; i++)
		if (strcmp(catalog->sets[i]->definition.name, name) == 0)
			return catalog->sets[i];
	return NULL;
}

static struct dataset *load(const struct catalog *catalog, const struct set_definition *definition,
			    struct error *error)
{
	char *lines;
	size_t len;
	FILE *report = heap_stream(&lines, &len);
	struct dataset *set = dataset_create(definition, report, error);
	fclose(report);
	for (char *rest = lines; set && catalog->report && *rest;)
		catalog->report(catalog->user, strsep(&rest, "\n"));
	free(lines);
	return set;
}

struct dataset *catalog_declare(struct catalog *catalog, const struct set_definition *definition,
				struct error *error)
{
	struct dataset *set = catalog_find(catalog, definition->name);
	if (set)
		return definition_agrees(&set->definition, definition, error) ? set : NULL;
	if (!definition_check(definition, error) ||
	    (catalog->count == MAX_SETS && !error_set(error, "there are more than %d sets", MAX_SETS)))
		return NULL;
	set = catalog_find(catalog->previous, definition->name);
	set = set && definition_equals(&set->definition, definition) ? dataset_share(set)
								     : load(catalog, definition, error);
	if (set) {
		catalog->sets = heap_grow(catalog->sets, catalog->count, sizeof(struct dataset *));
		catalog->sets[catalog->count++] = set;
	}
	return set;
}

static bool define(struct catalog *catalog, char *words, struct pool *pool, struct error *error)
{
	const struct set_origin origin = { catalog->settings, NULL, pool };
	struct set_definition definition =
		definition_begin(syntax_trim(strsep(&words, ",")), catalog->settings);
	bool good = true;
	for (char *option; good && (option = syntax_next(&words, ","));)
		good = definition_read(&definition, option, &origin, error);
	return (good && catalog_declare(catalog, &definition, error)) ||
	       error_prefix(error, "dataset %s: ", definition.name);
}

bool catalog_configure(struct catalog *catalog, struct error *error)
{
	struct pool pool = { 0 };
	char *rest = pool_string(&pool, catalog->settings->datasets_define);
	bool good = true;
	for (char *words; good && (words = syntax_next(&rest, ";\n"));)
		good = !*words || define(catalog, words, &pool, error);
	pool_free(&pool);
	return good;
}

const struct geoip *catalog_geoip(struct catalog *catalog, struct error *error)
{
	const char *path = catalog->settings->geoip_database;
	if (!*path)
		error_set(error, "it needs the setting `geoip-database`");
	else if (!catalog->geoip)
		catalog->geoip = geoip_open(path, error);
	return catalog->geoip;
}

void catalog_fini(struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->count; i++)
		dataset_release(catalog->sets[i]);
	free(catalog->sets);
	geoip_close(catalog->geoip);
}
