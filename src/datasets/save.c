#include "datasets/save.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_MODE = 0750, FILE_MODE = 0640 };

static void write_entries(const struct contents *contents, FILE *file)
{
	size_t cursor = 0;
	for (const struct set_entry *entry; (entry = table_next(&contents->table, &cursor));) {
		struct span key = entry_item(entry).key;
		if (!entry->is_present || !key.len || (contents->type == SET_DOMAIN && !domain_is_plain(key)))
			continue;
		entry_print(contents->type, key, false, file);
		if (entry->reputation)
			fprintf(file, ",%u", entry->reputation);
		fputc('\n', file);
	}
}

bool dataset_save(struct dataset *set, struct error *error)
{
	const char *path = set->definition.save;
	char draft[PATH_MAX + sizeof ".XXXXXX"];
	if (!*path)
		return true;
	snprintf(draft, sizeof draft, "%s", path);
	mkdir(dirname(draft), FOLDER_MODE);
	snprintf(draft, sizeof draft, "%s.XXXXXX", path);
	const int descriptor = mkostemp(draft, O_CLOEXEC);
	FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
	if (!file)
		return error_set(error, "cannot save %s: %m", path);
	write_entries(set->contents, file);
	const bool good = (fflush(file) == 0 && !ferror(file) && fchmod(descriptor, FILE_MODE) == 0 &&
			   fsync(descriptor) == 0 && rename(draft, path) == 0) ||
			  error_set(error, "cannot save %s: %m", path);
	fclose(file);
	if (!good)
		unlink(draft);
	return good;
}
