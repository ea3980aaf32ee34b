#include "control/config/suricata/report.h"

#include <ctype.h>

#include "base/heap.h"
#include "base/syntax.h"
#include "control/config/suricata/keys.h"

struct ignored_key {
	const struct key *key;
	char *path;
	const char *reason; /* NULL once it is printed */
};

struct ignored_keys {
	struct ignored_key *items;
	size_t count;
};

/* `- nfs:` in a list asks for something although it has no value, unlike an empty section elsewhere. */
static bool says_something(const struct key *key)
{
	return key->value || (!key->child_count && key->parent->name && isdigit((uint8_t)*key->parent->name));
}

// NOLINTNEXTLINE(misc-no-recursion): the tree's depth is bounded
static void gather(const struct config *config, struct key *section, struct ignored_keys *found)
{
	for (size_t i = 0; i < section->child_count; i++) {
		struct key *key = section->children[i];
		char *path = key_path(key);
		const char *reason = suricata_why_ignored(path);
		if (config_knows(path) || key->has_effect || !says_something(key))
			free(path);
		else
			*APPEND(found->items, found->count) =
				(struct ignored_key){ key, path,
						      reason ? reason : "weir does not know them" };
		/* What is switched off is so in weir too, and nothing within it matters to either. */
		const struct key *enabled = key_find(key, "enabled");
		if (!enabled || !enabled->value || !syntax_is(enabled->value, "no false off 0"))
			gather(config, key, found);
	}
}

static void release(struct ignored_keys *found)
{
	for (size_t i = 0; i < found->count; i++)
		free(found->items[i].path);
	free(found->items);
}

size_t suricata_count_ignored(const struct config *config)
{
	struct ignored_keys found = { 0 };
	gather(config, config->suricata, &found);
	release(&found);
	return found.count;
}

static void print_group(struct ignored_key *first, const struct ignored_key *end, FILE *out)
{
	const char *reason = first->reason;
	fprintf(out, "These keys have no effect, because %s:\n", reason);
	for (struct ignored_key *item = first; item < end; item++) {
		if (item->reason != reason)
			continue;
		const char *value = item->key->value;
		fprintf(out, "  %s: %s%s%s\n", item->key->origin, item->path, value ? " = " : "",
			value ? value : "");
		item->reason = NULL;
	}
}

void suricata_print_ignored(const struct config *config, FILE *out)
{
	struct ignored_keys found = { 0 };
	gather(config, config->suricata, &found);
	for (size_t i = 0; i < found.count; i++)
		if (found.items[i].reason)
			print_group(&found.items[i], found.items + found.count, out);
	release(&found);
}
