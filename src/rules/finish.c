/* From all that was read to the list that runs: the policy is applied, and rules and buffers are numbered. */
#include <stdlib.h>

#include "base/heap.h"
#include "rules/loader.h"

enum { LOCAL_SID_FIRST = 1000000 };

/* Marks the files that the policy speaks of. */
static void policy_files(const struct rule_loader *loader, struct dictionary *files)
{
	for (size_t i = loader->first_entry; i < loader->entry_count; i++) {
		struct entry *entry = loader->entries[i];
		if (entry->has_rule && entry->action)
			*dictionary_slot(files, span_of(entry->rule.file)) = entry;
	}
}

/* A policy lists the Snort rules that are on. It cannot know of a site's own files, so those stay on. */
static bool is_on(const struct rule_loader *loader, const struct entry *entry, const struct dictionary *files)
{
	const struct rule *rule = &entry->rule;
	if (entry->policy_switch != SWITCH_UNSET)
		return entry->policy_switch == SWITCH_ON;
	if (entry->own_switch != SWITCH_UNSET)
		return entry->own_switch == SWITCH_ON;
	if (!loader->has_policy)
		return true;
	bool is_talos = rule->sid < LOCAL_SID_FIRST && rule->dialect != DIALECT_SURICATA;
	return !is_talos && !dictionary_get(files, span_of(rule->file));
}

void loader_apply_states(struct rule_loader *loader)
{
	struct dictionary files = { 0 };
	policy_files(loader, &files);
	for (; loader->first_entry < loader->entry_count; loader->first_entry++) {
		struct entry *entry = loader->entries[loader->first_entry];
		entry->is_on = entry->has_rule && is_on(loader, entry, &files);
	}
	loader->has_policy = false;
	dictionary_clear(&files);
}

static void buffers_list(struct rule_list *list, const struct rule *rule)
{
	for (unsigned i = 0; i < rule->program->chain_count; i++) {
		struct source *source = (struct source *)rule->program->chains[i].source;
		if (source->is_listed)
			continue;
		source->is_listed = true;
		source->buffer.id = list->buffer_count;
		list->buffers = heap_grow(list->buffers, list->buffer_count, sizeof(struct buffer *));
		list->buffers[list->buffer_count++] = &source->buffer;
	}
}

static void rule_list_add(struct rule_list *list, const struct entry *entry, const struct rule *part)
{
	struct rule *rule = &list->rules[list->count++];

	*rule = *part;
	rule->flags |= entry->rule.flags & RULE_NO_ALERT;
	if (entry->action && rule->part != PART_REQUEST) {
		rule->action = entry->action->action;
		rule->flags = (rule->flags & ~ACTION_FLAGS) | entry->action->flags;
	}
	buffers_list(list, rule);
}

static void digest_finish(struct rule_loader *loader, struct rule_list *list)
{
	uint8_t digest[RULE_DIGEST_CHARS / 2];
	EVP_DigestFinal(loader->digest, digest, NULL);
	for (size_t i = 0; i < sizeof digest; i++)
		snprintf(list->digest + 2 * i, sizeof "ff", "%02x", digest[i]);
}

struct rule_list *rule_loader_finish(struct rule_loader *loader)
{
	struct rule_list *list = heap_zalloc(1, sizeof *list);
	loader_apply_states(loader);
	tuning_apply(loader);
	size_t room = loader->entry_count;
	for (size_t i = 0; i < loader->entry_count; i++)
		room += loader->entries[i]->second != NULL;
	POOL_ARRAY(&loader->shared.storage->pool, list->rules, room);
	list->refused = loader->refused;
	list->unsupported = loader->unsupported;
	list->refusals = loader->refusals;
	loader->refusals = NULL;
	list->files = loader->files;
	list->file_count = loader->file_count;
	loader->files = NULL;
	list->copy = (struct span){ loader->copy.bytes, loader->copy.len };
	loader->copy.bytes = NULL;
	digest_finish(loader, list);
	for (size_t i = 0; i < loader->entry_count; i++) {
		const struct entry *entry = loader->entries[i];
		if (!entry->has_rule)
			continue;
		if (!entry->is_on) {
			loader_note_off(loader, &entry->rule,
					entry->is_tuned_off
						? "turned off by rules.disable"
						: "turned off by a states file or by its own options");
			continue;
		}
		list->loaded++;
		rule_list_add(list, entry, &entry->rule);
		if (entry->second)
			rule_list_add(list, entry, entry->second);
	}
	rules_order(list->rules, list->count, &loader->tuning);
	list->disabled = loader->disabled;
	list->turned_off = loader->turned_off;
	loader->turned_off = NULL;
	list->storage = loader->shared.storage;
	list->catalog = &list->storage->catalog;
	loader->shared.storage = NULL;
	rule_loader_destroy(loader);
	return list;
}
