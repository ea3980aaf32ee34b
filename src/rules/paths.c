/* Files and folders of rules. */
#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/heap.h"
#include "rules/loader.h"
#include "rules/text.h"

enum { MAX_INCLUDE_DEPTH = 16, MAX_QUOTED_BYTES = 40 };

/* What lines other than rules begin with, in the files that a snort.conf includes. */
#define DIRECTIVES                                                                                           \
	"var ipvar portvar include config preprocessor output suppress threshold event_filter rate_filter "  \
	"#begin"

static bool path_fail(struct error *error, const char *path)
{
	return error_set(error, "%s: %s", path, strerror(errno));
}

static char *read_copied(const struct rule_loader *loader, const char *path, size_t *len)
{
	const struct span *copied = dictionary_get(&loader->copied, span_of(path));
	if (!copied)
		return NULL;
	*len = copied->len;
	char *text = heap_zalloc(*len + 1, 1);
	return *len ? memcpy(text, copied->data, *len) : text;
}

char *loader_read_file(struct rule_loader *loader, const char *path, size_t *len, struct error *error)
{
	char *text = read_copied(loader, path, len);
	if (!text)
		text = text_read(path, len, error);
	if (!text)
		return NULL;
	EVP_DigestUpdate(loader->digest, text, *len);
	*APPEND(loader->files, loader->file_count) =
		(struct rule_file){ pool_string(&loader->shared.storage->pool, path), *len };
	return text;
}

static bool classifications_read(struct rule_loader *loader, const char *path, struct error *error)
{
	size_t len;
	char *text = loader_read_file(loader, path, &len, error);
	if (!text)
		return false;
	struct reader *reader = reader_create((struct span){ (const uint8_t *)text, len });
	bool ok = true;
	for (const struct statement *statement; ok && (statement = reader_next(reader));)
		ok = loader_directive(loader, path, statement, error) ||
		     error_prefix(error, "%s:%u: ", path, statement->line);
	reader_destroy(reader);
	free(text);
	return ok;
}

bool rule_loader_classifications(struct rule_loader *loader, const char *path, struct error *error)
{
	loader->has_own_classes = true;
	return classifications_read(loader, path, error);
}

/* A folder may hold both a file and another that includes it. */
static bool is_first_visit(struct rule_loader *loader, const char *path)
{
	char real[PATH_MAX];
	void **seen = dictionary_slot(&loader->paths_read, span_of(realpath(path, real) ? real : path));
	bool is_first = !*seen;
	*seen = loader;
	return is_first;
}

static char *path_join(const char *folder, const char *name)
{
	size_t size = strlen(folder) + strlen(name) + sizeof "/";
	char *path = heap_zalloc(1, size);
	snprintf(path, size, "%s/%s", folder, name);
	return path;
}

static char *path_beside(const char *file, const char *name)
{
	char *copy = heap_string(file);
	char *path = name[0] == '/' ? heap_string(name) : path_join(dirname(copy), name);
	free(copy);
	return path;
}

static void classifications_beside(struct rule_loader *loader, const char *file)
{
	char *path = path_beside(file, "classification.config");
	struct error error;
	if (!loader->has_own_classes && !access(path, F_OK) && is_first_visit(loader, path) &&
	    !classifications_read(loader, path, &error))
		loader_report(loader, "%s", error.text);
	free(path);
}

/* False for a file in which no line is even an attempt at a rule, such as a web server's error page. */
static bool kind_check(const char *path, struct span text, struct error *error)
{
	struct reader *reader = reader_create(text);
	bool fits = true;
	const struct statement *statement = reader_next(reader);
	if (statement)
		fits = error_set(error, "%s:%u: this is no rule file: it begins with `%.*s`", path,
				 statement->line, (int)min_u64(statement->text.len, MAX_QUOTED_BYTES),
				 (const char *)statement->text.data);
	for (; !fits && statement; statement = reader_next(reader)) {
		struct span rest = statement->text, first = span_word(&rest);
		fits = action_named(first) || statement_value(statement, "sid").data ||
		       span_is_among(first, DIRECTIVES);
	}
	reader_destroy(reader);
	return fits;
}

static void copy_file(struct rule_loader *loader, const char *path, struct span text)
{
	save_begin(&loader->copy, SAVED_RULE_FILE);
	save_bytes(&loader->copy, span_of(path));
	save_bytes(&loader->copy, text);
	save_number(&loader->copy, loader->include_depth);
	save_end(&loader->copy);
}

static bool file_load(struct rule_loader *loader, const char *path, struct error *error)
{
	size_t len;
	char *bytes = loader_read_file(loader, path, &len, error);
	if (!bytes)
		return false;
	struct span text = { (const uint8_t *)bytes, len };
	loader->files[loader->file_count - 1].is_for_rules = true;
	if (loader->keeps_copy)
		copy_file(loader, path, text);
	classifications_beside(loader, path);
	tuning_uncomment(loader, path, bytes, len);
	bool ok = text_check_not_snort(path, text, error) && kind_check(path, text, error);
	if (ok && is_first_visit(loader, path))
		rule_loader_text(loader, path, text);
	free(bytes);
	if (loader->has_lost_file)
		*error = loader->lost_file;
	return ok && !loader->has_lost_file;
}

/* Snort's own examples say `include $RULE_PATH/local.rules`. */
static char *include_path(const struct rule_loader *loader, const char *from, const char *path)
{
	const char *slash = strchr(path, '/');
	const char *folder = NULL;
	if (path[0] == '$' && slash)
		folder = sets_variable_value(&loader->sets,
					     (struct span){ (const uint8_t *)path + 1, slash - path - 1 });
	char *expanded = folder ? path_join(folder, slash + 1) : heap_string(path);
	char *full = path_beside(from, expanded);
	free(expanded);
	return full;
}

bool loader_include(struct rule_loader *loader, const char *from, const char *path, struct error *error)
{
	if (loader->include_depth == MAX_INCLUDE_DEPTH)
		return error_set(error, "includes nest more than %d deep", MAX_INCLUDE_DEPTH);
	char *full = include_path(loader, from, path);
	loader->include_depth++;
	bool ok = file_load(loader, full, error);
	loader->include_depth--;
	free(full);
	if (!ok && !loader->has_lost_file) {
		error_set(&loader->lost_file, "%s: include: %s", from, error->text);
		loader->has_lost_file = true;
	}
	return ok;
}

static bool has_extension(const struct dirent *entry, const char *extension)
{
	const char *dot = strrchr(entry->d_name, '.');
	return dot && entry->d_name[0] != '.' && syntax_is(dot + 1, extension);
}

static int is_loadable(const struct dirent *entry)
{
	return has_extension(entry, "rules states");
}

/* Talos ships a states file for each policy in one folder. They are alternatives, so the user must pick. */
static bool folder_load(struct rule_loader *loader, const char *folder, struct error *error)
{
	struct dirent **entries;
	int count = scandir(folder, &entries, is_loadable, alphasort);
	if (count < 0)
		return path_fail(error, folder);
	int policies = 0;
	for (int i = 0; i < count; i++)
		policies += has_extension(entries[i], "states");
	if (policies > 1)
		loader_report(loader, "%s: it holds %d states files, so none is read; name the one you want",
			      folder, policies);
	bool ok = count || error_set(error, "%s: the folder holds no .rules file", folder);
	for (int i = 0; i < count; i++) {
		char *path = path_join(folder, entries[i]->d_name);
		if (ok && (policies == 1 || has_extension(entries[i], "rules")))
			ok = file_load(loader, path, error);
		free(path);
		free(entries[i]);
	}
	free(entries);
	return ok;
}

bool rule_loader_path(struct rule_loader *loader, const char *path, struct error *error)
{
	struct stat status;
	if (stat(path, &status))
		return path_fail(error, path);
	return S_ISDIR(status.st_mode) ? folder_load(loader, path, error) : file_load(loader, path, error);
}

void rule_loader_keep_copy(struct rule_loader *loader)
{
	loader->keeps_copy = true;
}

/* Files keep their names, so messages and the lists that rules name beside them are as before. */
bool rule_loader_copy(struct rule_loader *loader, struct span copy, struct error *error)
{
	const char **named = NULL;
	size_t count = 0;
	uint64_t kind;
	for (struct span fields; saved_record(&copy, &kind, &fields);) {
		const struct span path = saved_bytes(&fields);
		struct span text = saved_bytes(&fields);
		char name[PATH_MAX];
		snprintf(name, sizeof name, "%.*s", (int)path.len, path.len ? (const char *)path.data : "");
		*dictionary_slot(&loader->copied, path) = POOL_COPY(&loader->pool, &text, 1);
		if (!saved_number(&fields))
			*APPEND(named, count) = pool_string(&loader->pool, name);
	}
	bool ok = true;
	for (size_t i = 0; ok && i < count; i++)
		ok = file_load(loader, named[i], error);
	dictionary_clear(&loader->copied);
	free(named);
	return ok;
}
