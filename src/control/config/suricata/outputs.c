/* Each `eve-log` becomes words of `output.eve-logs`, which has the same names for types and options. */
#include "control/config/suricata/outputs.h"

#include <ctype.h>
#include <limits.h>

#include "base/heap.h"
#include "base/syntax.h"
#include "output/eve_log.h"

static void put_word(FILE *words, const char *name, const char *value)
{
	fprintf(words, "%s=\"", name);
	for (; *value; value++)
		fprintf(words, "%s%c", strchr("\"\\", *value) ? "\\" : "", *value);
	fputs("\" ", words);
}

static bool is_value_or_list(const struct key *key)
{
	return key->value || (key->child_count && isdigit((uint8_t)*key->children[0]->name));
}

/* `prefix` is empty for the log's own options, and else the type's name and a dot. */
// NOLINTNEXTLINE(misc-no-recursion): the tree's depth is bounded
static void put_options(FILE *words, const struct key *section, const char *prefix)
{
	for (size_t i = 0; i < section->child_count; i++) {
		struct key *key = section->children[i];
		char name[PATH_MAX];
		snprintf(name, sizeof name, "%s%s%s", prefix, key->name, is_value_or_list(key) ? "" : ".");
		if (!is_value_or_list(key)) {
			put_options(words, key, name);
		} else if (eve_log_knows(name)) {
			char *value = key_take_list(key);
			put_word(words, name, value);
			free(value);
		}
	}
}

static bool translate_stats(struct translation *translation, struct key *type)
{
	return translation_set(translation, type, "output.stats-interval", "8") &&
	       translation_copy(translation, translation->root, "stats.interval", "output.stats-interval");
}

/* An item of `types` is a name, or a name with its options. */
static bool translate_type(struct translation *translation, struct key *item, FILE *words)
{
	struct key *type = item->value ? item : key_child(item, 0);
	if (!type)
		return true;
	const char *name = item->value ? item->value : type->name;
	const bool is_stats = syntax_is(name, "stats");
	if (!eve_log_knows(name) || !key_take_flag(type, "enabled", true) ||
	    (is_stats && !key_take_flag(translation->root, "stats.enabled", true)))
		return true;
	char prefix[PATH_MAX];
	snprintf(prefix, sizeof prefix, "%s.", name);
	/* Whoever reads the alerts must also learn of a flow that weir blocked at a limit. */
	fprintf(words, "%s %s", name, syntax_is(name, "alert") ? "limit " : "");
	put_options(words, type, prefix);
	type->has_effect = true;
	return !is_stats || translate_stats(translation, type);
}

/* Writes the place of a log as weir's settings name it. */
static bool find_place(struct translation *translation, struct key *log, const char *usual_name,
		       char place[PATH_MAX])
{
	static const char *const prefixes[] = { "", "unix:", "unix-dgram:", "syslog" };
	enum { SYSLOG = 3 };
	const char *kind = key_take(log, "filetype"), *name = key_take(log, "filename");
	int index = syntax_choice(kind ? kind : "regular", "regular unix_stream unix_dgram syslog");
	if (index < 0)
		return translation_refuse(
			translation, key_find(log, "filetype"),
			"weir writes to regular, unix_stream, unix_dgram or syslog, and not to %s", kind);
	name = name ? name : usual_name;
	snprintf(place, PATH_MAX, "%s%s", prefixes[index], index == SYSLOG ? "" : name);
	/* weir always appends. */
	if (key_is_yes(key_find(log, "append"), false))
		key_take(log, "append");
	return true;
}

static bool translate_fast(struct translation *translation, struct key *log)
{
	char place[PATH_MAX] = "";
	return find_place(translation, log, "fast.log", place) &&
	       translation_set(translation, log, "output.fast-to", place) &&
	       translation_set(translation, log, "output.fast", "yes");
}

static bool translate_stats_log(struct translation *translation, struct key *log)
{
	char place[PATH_MAX] = "";
	return !key_take_flag(translation->root, "stats.enabled", true) ||
	       (find_place(translation, log, "stats.log", place) &&
		translation_set(translation, log, "output.stats-log", place) &&
		translate_stats(translation, log));
}

static bool translate_file_store(struct translation *translation, struct key *store)
{
	key_take(store, "version");
	return translation_set(translation, store, "file-store.enabled", "yes") &&
	       translation_copy(translation, store, "dir", "file-store.dir") &&
	       translation_copy(translation, store, "force-filestore", "file-store.force-filestore");
}

static bool translate_eve(struct translation *translation, struct key *log, FILE *words)
{
	char place[PATH_MAX] = "";
	if (!find_place(translation, log, "eve.json", place))
		return false;
	put_word(words, "to", place);
	put_options(words, log, "");
	struct key *types = key_find(log, "types");
	for (size_t i = 0; key_child(types, i); i++)
		if (!translate_type(translation, key_child(types, i), words))
			return false;
	return true;
}

bool outputs_translate(struct translation *translation, struct key *outputs)
{
	char *text;
	size_t len;
	FILE *words = heap_stream(&text, &len);
	bool good = true, decides_logs = false;
	for (size_t i = 0; good && i < outputs->child_count; i++) {
		struct key *eve = key_find(outputs->children[i], "eve-log");
		struct key *fast = key_find(outputs->children[i], "fast");
		struct key *stats = key_find(outputs->children[i], "stats");
		if (key_take_flag(eve, "enabled", false))
			good = translate_eve(translation, eve, words);
		if (key_take_flag(fast, "enabled", false))
			good = good && translate_fast(translation, fast);
		if (key_take_flag(stats, "enabled", false))
			good = good && translate_stats_log(translation, stats);
		struct key *store = key_find(outputs->children[i], "file-store");
		if (key_take_flag(store, "enabled", false))
			good = good && translate_file_store(translation, store);
		decides_logs |= eve || (fast && fast->has_effect);
	}
	fclose(words);
	/* Where Suricata would log alerts in no way that weir has, weir's own log stays, so that none is
	 * lost. */
	if (good && decides_logs && !config_is_given(translation->config, "output.eve-to"))
		good = translation_set(translation, outputs, "output.eve", "no");
	good = good && translation_set(translation, outputs, "output.eve-logs", text);
	free(text);
	return good;
}
