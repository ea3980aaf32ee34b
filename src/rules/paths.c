/* Files and folders of rules. */
#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rules/loader.h"
#include "weir/heap.h"

enum { INCLUDE_DEPTH_MOST = 16, FILE_BYTES_MOST = 1 << 30, READ_BYTES = 1 << 20 };

static bool path_fail(struct error *error, const char *path)
{
	return error_set(error, "%s: %s", path, strerror(errno));
}

/* Reads to the end rather than by size, so that a pipe will do. The caller frees the result; NULL on failure.
 */
static char *file_read(struct rule_loader *loader, const char *path, size_t *len, struct error *error)
{
	FILE *file = fopen(path, "re");
	if (!file) {
		path_fail(error, path);
		return NULL;
	}
	char *text = NULL;
	size_t blocks = 0;
	for (*len = 0; *len == blocks * READ_BYTES && *len < FILE_BYTES_MOST; blocks++) {
		text = heap_grow(text, blocks, READ_BYTES);
		*len += fread(text + *len, 1, READ_BYTES, file);
	}
	bool ok = !ferror(file) || path_fail(error, path);
	if (ok && *len >= FILE_BYTES_MOST)
		ok = error_set(error, "%s: the file is larger than 1 GiB", path);
	fclose(file);
	EVP_DigestUpdate(loader->digest, text, *len);
	if (ok)
		return text;
	free(text);
	return NULL;
}

static bool classifications_read(struct rule_loader *loader, const char *path, struct error *error)
{
	size_t len;
	char *text = file_read(loader, path, &len, error);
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

bool loader_read_whole(struct rule_loader *loader, const char *path, struct span *text, struct error *error)
{
	size_t len;
	char *bytes = file_read(loader, path, &len, error);
	if (!bytes)
		return false;
	*text = (struct span){ pool_copy(&loader->pool, bytes, len), len };
	free(bytes);
	return true;
}

/* A folder may hold both a file and another that includes it. */
static bool is_first_visit(struct rule_loader *loader, const char *path)
{
	char real[PATH_MAX];
	if (!realpath(path, real))
		return true;
	void **seen = dictionary_slot(&loader->paths_read, span_of(real));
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

static bool file_load(struct rule_loader *loader, const char *path, struct error *error)
{
	size_t len;
	char *text = file_read(loader, path, &len, error);
	if (!text)
		return false;
	classifications_beside(loader, path);
	tuning_uncomment(loader, path, text, len);
	if (is_first_visit(loader, path))
		rule_loader_text(loader, path, (struct span){ (const uint8_t *)text, len });
	free(text);
	return true;
}

/* Snort's own examples say `include $RULE_PATH/local.rules`. */
static char *include_path(const struct rule_loader *loader, const char *from, const char *path)
{
	const char *slash = strchr(path, '/');
	const char *folder = NULL;
	if (path[0] == '$' && slash)
		folder = sets_variable_value(&loader->shared.sets,
					     (struct span){ (const uint8_t *)path + 1, slash - path - 1 });
	char *expanded = folder ? path_join(folder, slash + 1) : heap_string(path);
	char *full = path_beside(from, expanded);
	free(expanded);
	return full;
}

bool loader_include(struct rule_loader *loader, const char *from, const char *path, struct error *error)
{
	if (loader->include_depth == INCLUDE_DEPTH_MOST)
		return error_set(error, "includes nest more than %d deep", INCLUDE_DEPTH_MOST);
	char *full = include_path(loader, from, path);
	loader->include_depth++;
	bool ok = file_load(loader, full, error);
	loader->include_depth--;
	free(full);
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
