#include "control/promotion.h"

#include <errno.h>
#include <limits.h>
#include <openssl/sha.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/log.h"
#include "base/saved.h"
#include "rules/load.h"

/* The file is this line, the SHA-256 of the rest, and one SAVED_PROMOTION record. */
static const char magic[] = "weir promoted rules 1\n";
enum { AT_DIGEST = sizeof magic - 1, AT_RECORD = AT_DIGEST + PROMOTION_DIGEST_BYTES };

static bool find_path(const struct options *options, const char *suffix, char path[PATH_MAX])
{
	const struct settings *settings = &options->config.settings;
	settings_log_path(settings, settings->promoted_file, suffix, path);
	return *settings->promoted_file && options->port_count && !options->config.policy_path;
}

static struct span read_whole(FILE *file)
{
	struct stat status;
	if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode))
		return (struct span){ 0 };
	uint8_t *bytes = heap_zalloc((size_t)status.st_size + 1, 1);
	return (struct span){ bytes, fread(bytes, 1, (size_t)status.st_size, file) };
}

static bool parse(struct span file, struct promotion *promotion)
{
	uint8_t digest[PROMOTION_DIGEST_BYTES];
	struct span records = span_from(file, AT_RECORD), fields;
	uint64_t kind;
	if (!records.len || memcmp(file.data, magic, AT_DIGEST) != 0 ||
	    memcmp(SHA256(records.data, records.len, digest), file.data + AT_DIGEST, sizeof digest) != 0 ||
	    !saved_record(&records, &kind, &fields) || kind != SAVED_PROMOTION)
		return false;
	const struct span configured = saved_bytes(&fields);
	promotion->in_force = saved_bytes(&fields);
	promotion->previous = saved_bytes(&fields);
	if (configured.len != sizeof promotion->configured)
		return false;
	memcpy(promotion->configured, configured.data, configured.len);
	return true;
}

bool promotion_read(const struct options *options, struct promotion *promotion)
{
	char path[PATH_MAX];
	if (!find_path(options, "", path))
		return false;
	FILE *stream = fopen(path, "rbe");
	if (!stream) {
		if (errno != ENOENT)
			log_line("state.promoted: ignoring %s: %m", path);
		return false;
	}
	const struct span file = read_whole(stream);
	fclose(stream);
	promotion->file = (uint8_t *)file.data;
	if (parse(file, promotion))
		return true;
	log_line("state.promoted: ignoring %s, which is damaged or of another version", path);
	return false;
}

/* False if they cannot be read, which is no reason to give up the promoted rules. */
static bool digest_configured(const struct options *options, const struct rule_list *datasets,
			      uint8_t digest[PROMOTION_DIGEST_BYTES])
{
	struct rule_list *list =
		load_rule_list(options, &(struct rule_source){ .in_force = datasets, .is_quiet = true },
			       &(struct error){ 0 });
	const bool is_read = list && list->count;
	if (is_read)
		SHA256(list->copy.data, list->copy.len, digest);
	rule_list_destroy(list);
	return is_read;
}

static bool write_whole(const char *path, struct span records)
{
	uint8_t digest[PROMOTION_DIGEST_BYTES];
	FILE *file = fopen(path, "wbe");
	if (!file)
		return false;
	fputs(magic, file);
	fwrite(SHA256(records.data, records.len, digest), sizeof digest, 1, file);
	fwrite(records.data, records.len, 1, file);
	const bool is_written = fflush(file) == 0 && !ferror(file) && fsync(fileno(file)) == 0;
	return fclose(file) == 0 && is_written;
}

bool promotion_write(const struct options *options, struct span in_force, struct span previous,
		     const struct rule_list *datasets, struct error *error)
{
	char path[PATH_MAX], draft[PATH_MAX];
	uint8_t configured[PROMOTION_DIGEST_BYTES] = { 0 };
	if (!find_path(options, "", path) || !find_path(options, ".new", draft))
		return error_set(error, "state.promoted is empty, so the change would not outlast a restart");
	digest_configured(options, datasets, configured);
	struct saver saver = { 0 };
	save_begin(&saver, SAVED_PROMOTION);
	save_bytes(&saver, (struct span){ configured, sizeof configured });
	save_bytes(&saver, in_force);
	save_bytes(&saver, previous);
	save_end(&saver);
	const bool good =
		(write_whole(draft, (struct span){ saver.bytes, saver.len }) && rename(draft, path) == 0) ||
		error_set(error, "state.promoted: cannot write %s: %m", path);
	unlink(draft);
	free(saver.bytes);
	return good;
}

bool promotion_choose(const struct options *options, struct promotion *promotion, struct rule_source *source)
{
	uint8_t configured[PROMOTION_DIGEST_BYTES];
	if (!promotion_read(options, promotion))
		return false;
	if (digest_configured(options, source->in_force, configured) &&
	    memcmp(configured, promotion->configured, sizeof configured) != 0) {
		log_line(
			"the rule files have changed since the last promote or rollback, and take its place");
		return false;
	}
	log_line("loading the rules of the last promote or rollback, since the rule files have not changed");
	source->copy = promotion->in_force;
	return true;
}

void promotion_end(const struct options *options)
{
	char path[PATH_MAX];
	struct promotion promotion = { 0 };
	/* One that cannot be read may be a later version's. */
	if (promotion_read(options, &promotion) && find_path(options, "", path))
		unlink(path);
	promotion_fini(&promotion);
}

void promotion_fini(struct promotion *promotion)
{
	free(promotion->file);
}
