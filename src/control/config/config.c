#include "control/config/config.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/bytes.h"
#include "base/heap.h"
#include "control/config/suricata/tree.h"

enum kind { KIND_NUMBER, KIND_SIZE, KIND_FLAG, KIND_CHOICE, KIND_TEXT };

struct setting {
	const char *key, *help;
	enum kind kind;
	size_t offset;
	uint64_t least, most;
	const char *choices;
};

static const struct setting table[] = {
#define AT(member) offsetof(struct settings, member)
#define NUMBER(member, key, preset, least, most, help) { key, help, KIND_NUMBER, AT(member), least, most },
#define SIZE(member, key, preset, least, most, help) { key, help, KIND_SIZE, AT(member), least, most },
#define FLAG(member, key, preset, help) { key, help, KIND_FLAG, AT(member) },
#define CHOICE(member, key, list, help) { key, help, KIND_CHOICE, AT(member), .choices = (list) },
#define TEXT(member, key, preset, help) { key, help, KIND_TEXT, AT(member) },
#include "base/all_settings.def"
#undef AT
};

static const char variable_prefix[] = "vars.", rule_files_key[] = "rule-files";

void config_init(struct config *config)
{
	*config = (struct config){ .settings = settings_default,
				   .is_given = heap_zalloc(COUNT_OF(table), sizeof(bool)),
				   .suricata = tree_create() };
}

void config_fini(struct config *config)
{
	for (size_t i = 0; i < config->string_count; i++)
		free(config->strings[i]);
	free(config->strings);
	free(config->variables);
	free(config->rule_files);
	free(config->is_given);
	if (config->suricata)
		tree_destroy(config->suricata);
}

const char *config_keep(struct config *config, const char *text)
{
	return *APPEND(config->strings, config->string_count) = heap_string(text);
}

static char key_letter(char letter)
{
	return letter == '_' ? '-' : (char)ascii_lower((uint8_t)letter);
}

/* Letter case does not matter, nor which of - and _ joins two words. */
static bool same_key(const char *a, const char *b)
{
	for (; key_letter(*a) == key_letter(*b); a++, b++)
		if (!*a)
			return true;
	return false;
}

static const struct setting *find(const char *key)
{
	for (size_t i = 0; i < COUNT_OF(table); i++)
		if (same_key(table[i].key, key))
			return &table[i];
	return NULL;
}

/* The name in vars.NAME, vars.address-groups.NAME or vars.port-groups.NAME; else NULL. */
static const char *variable_name(const char *key)
{
	static const char *const prefixes[] = { "vars.address-groups.", "vars.port-groups.",
						variable_prefix };
	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		size_t len = strlen(prefixes[i]);
		if (strncasecmp(key, prefixes[i], len) == 0)
			return key[len] && !strpbrk(key + len, ".-") ? key + len : NULL;
	}
	return NULL;
}

bool config_knows(const char *key)
{
	return find(key) || variable_name(key) || same_key(key, rule_files_key);
}

void config_key_normalise(const char *key, char *normal)
{
	const char *name = variable_name(key);
	for (; *key; key++)
		*normal++ = (char)(name && key >= name ? *key : key_letter(*key));
	*normal = '\0';
}

/* The index of `word` among words separated by |, or -1. */
static int word_index(const char *words, const char *word)
{
	for (int index = 0;; index++) {
		size_t len = strcspn(words, "|");
		if (len == strlen(word) && strncasecmp(words, word, len) == 0)
			return index;
		if (!words[len])
			return -1;
		words += len + 1;
	}
}

static bool parse_number(const struct setting *setting, const char *text, uint64_t *number,
			 struct error *error)
{
	static const char *const units[] = { "|b", "k|kb|kib", "m|mb|mib", "g|gb|gib" };
	char *unit;
	errno = 0;
	uint64_t value = strtoull(text, &unit, strncasecmp(text, "0x", 2) ? 10 : 16);
	bool valid = isdigit((unsigned char)*text) && !errno;
	unit += strspn(unit, " ");
	size_t power = 0;
	while (power < COUNT_OF(units) && word_index(units[power], unit) < 0)
		power++;
	valid &= setting->kind == KIND_SIZE ? power < COUNT_OF(units) : !*unit;
	for (; valid && power; power--)
		valid = !__builtin_mul_overflow(value, KIB, &value);
	if (!valid || value < setting->least || value > setting->most)
		return error_set(error, "'%s' is not a %s from %" PRIu64 " to %" PRIu64, text,
				 setting->kind == KIND_SIZE ? "size (as in 64kb)" : "whole number",
				 setting->least, setting->most);
	*number = value;
	return true;
}

static bool parse_flag(const char *text, bool *flag, struct error *error)
{
	*flag = word_index("yes|true|on|1", text) >= 0;
	return *flag || word_index("no|false|off|0", text) >= 0 ||
	       error_set(error, "'%s' is neither yes nor no", text);
}

static bool parse_choice(const struct setting *setting, const char *text, unsigned *choice,
			 struct error *error)
{
	int index = word_index(setting->choices, text);
	if (index < 0)
		return error_set(error, "'%s' is not one of %s", text, setting->choices);
	*choice = (unsigned)index;
	return true;
}

static bool assign(struct config *config, const struct setting *setting, const char *text,
		   struct error *error)
{
	void *member = (char *)&config->settings + setting->offset;
	switch (setting->kind) {
	case KIND_FLAG:
		return parse_flag(text, member, error);
	case KIND_CHOICE:
		return parse_choice(setting, text, member, error);
	case KIND_TEXT:
		*(const char **)member = config_keep(config, text);
		return true;
	default:
		return parse_number(setting, text, member, error);
	}
}

bool config_set(struct config *config, const char *key, const char *value, const char *origin,
		struct error *error)
{
	const struct setting *setting = find(key);
	if (setting) {
		config->is_given[setting - table] = true;
		return assign(config, setting, value, error) || error_prefix(error, "%s: %s: ", origin, key);
	}
	if (variable_name(key))
		*APPEND(config->variables, config->variable_count) =
			(struct variable){ config_keep(config, variable_name(key)),
					   config_keep(config, value), config_keep(config, origin) };
	else if (same_key(key, rule_files_key))
		*APPEND(config->rule_files, config->rule_file_count) = config_keep(config, value);
	else
		return error_set(error, "%s: unknown setting '%s'; --list-settings shows them all", origin,
				 key);
	return true;
}

bool config_imply(struct config *config, const char *key, const char *value, struct error *error)
{
	return assign(config, find(key), value, error);
}

bool config_is_given(const struct config *config, const char *key)
{
	return config->is_given[find(key) - table];
}

const char *config_variable(const struct config *config, const char *name)
{
	for (size_t i = config->variable_count; i--;)
		if (strcmp(config->variables[i].name, name) == 0)
			return config->variables[i].value;
	return NULL;
}

void config_set_policy(struct config *config, const char *path, struct span text, const char *tables)
{
	char *copy = *APPEND(config->strings, config->string_count) = heap_copy(text.data, text.len);
	config->policy_path = config_keep(config, path);
	config->policy_text = (struct span){ (const uint8_t *)copy, text.len };
	config->policy_tables = config_keep(config, tables);
}

static void print_size(uint64_t bytes, FILE *out)
{
	static const char *const units[] = { "", "kb", "mb", "gb" };
	size_t power = 0;
	for (; bytes && bytes % KIB == 0 && power + 1 < COUNT_OF(units); power++)
		bytes /= KIB;
	fprintf(out, "%" PRIu64 "%s", bytes, units[power]);
}

static void print_choice(const char *choices, unsigned index, FILE *out)
{
	for (; index; index--)
		choices += strcspn(choices, "|") + 1;
	fprintf(out, "%.*s", (int)strcspn(choices, "|"), choices);
}

static void print_value(const struct settings *settings, const struct setting *setting, FILE *out)
{
	const void *member = (const char *)settings + setting->offset;
	switch (setting->kind) {
	case KIND_NUMBER:
		fprintf(out, "%" PRIu64, *(const uint64_t *)member);
		break;
	case KIND_SIZE:
		print_size(*(const uint64_t *)member, out);
		break;
	case KIND_FLAG:
		fputs(*(const bool *)member ? "yes" : "no", out);
		break;
	case KIND_CHOICE:
		print_choice(setting->choices, *(const unsigned *)member, out);
		break;
	case KIND_TEXT:
		fputs(*(const char *const *)member ? *(const char *const *)member : "", out);
		break;
	}
}

static void print_range(const struct setting *setting, FILE *out)
{
	if (setting->kind == KIND_NUMBER) {
		fprintf(out, " (%" PRIu64 " to %" PRIu64 ")", setting->least, setting->most);
		return;
	}
	fputs(" (", out);
	print_size(setting->least, out);
	fputs(" to ", out);
	print_size(setting->most, out);
	fputc(')', out);
}

static char *value_text(const struct config *config, const struct setting *setting)
{
	char *text;
	size_t len;
	FILE *out = heap_stream(&text, &len);
	print_value(&config->settings, setting, out);
	fclose(out);
	return text;
}

size_t config_differences(const struct config *a, const struct config *b, bool (*counts)(const char *key),
			  config_difference_fn *report, void *user)
{
	size_t count = 0;
	for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++) {
		char *first = value_text(a, setting), *second = value_text(b, setting);
		bool differs = counts(setting->key) && strcmp(first, second) != 0;
		count += differs;
		if (differs && report)
			report(user, setting->key, first, second);
		free(first);
		free(second);
	}
	return count;
}

bool config_has_same_variables(const struct config *a, const struct config *b)
{
	bool same = a->variable_count == b->variable_count;
	for (size_t i = 0; same && i < a->variable_count; i++)
		same = strcmp(a->variables[i].name, b->variables[i].name) == 0 &&
		       strcmp(a->variables[i].value, b->variables[i].value) == 0;
	return same;
}

void config_print(const struct config *config, FILE *out)
{
	for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++) {
		fprintf(out, "%s = ", setting->key);
		print_value(&config->settings, setting, out);
		fprintf(out, "\n    %s", setting->help);
		if (setting->choices)
			fprintf(out, " (%s)", setting->choices);
		else if (setting->most)
			print_range(setting, out);
		fputc('\n', out);
	}
}
